import {
  type Db,
  type Document,
  MongoBulkWriteError,
  MongoClient,
  type Collection as MongoCollection,
  MongoError,
  MongoNetworkError,
  MongoServerSelectionError,
  MongoWriteConcernError,
  ReadConcern,
} from "mongodb";
import type { Log } from "../../common/log.ts";
import { createBatcher } from "../batcher.ts";
import { type Collection, type Query, type Store, type StoredDocument, StoreUnavailableError } from "../store.ts";
import { toFilter } from "./filter.ts";
import { type SchemaWatch, watchSchema } from "./schema.ts";

const DUPLICATE_KEY = 11000;
/** The server's codes for a time-out, a shutdown, or a member that is no longer, or not yet, the primary. */
const PASSING_CODES = new Set([6, 7, 50, 64, 89, 91, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436]);

function translate(error: unknown): Error {
  // A failed bulk write hides what kind of failure it was.
  const cause =
    error instanceof MongoBulkWriteError && error.errorResponse instanceof Error ? error.errorResponse : error;
  const passing =
    cause instanceof MongoNetworkError ||
    cause instanceof MongoServerSelectionError ||
    cause instanceof MongoWriteConcernError ||
    (cause instanceof MongoError &&
      (PASSING_CODES.has(Number(cause.code)) || cause.hasErrorLabel("RetryableWriteError")));
  return passing ? new StoreUnavailableError(error) : (error as Error);
}

function rethrow(error: unknown): never {
  throw translate(error);
}

async function insertAll(collection: MongoCollection, documents: Document[]): Promise<(boolean | Error)[]> {
  try {
    await collection.insertMany(documents, { ordered: false });
    return documents.map(() => true);
  } catch (error) {
    // Only where the server answered for each document, and made the others durable, is any of them known to be in.
    if (!(error instanceof MongoBulkWriteError) || error.result.getWriteConcernError()) rethrow(error);
    const refusals = new Map(error.result.getWriteErrors().map((refusal) => [refusal.index, refusal]));
    if (error.insertedCount + refusals.size !== documents.length) rethrow(error);
    return documents.map((_, index) => {
      const refusal = refusals.get(index);
      if (!refusal || refusal.code === DUPLICATE_KEY) return !refusal;
      return PASSING_CODES.has(refusal.code) ? new StoreUnavailableError(error) : new Error(refusal.errmsg);
    });
  }
}

function projection<Stored>({ fields, without }: Query<Stored>): Document | undefined {
  if (fields) return Object.fromEntries(["_id", ...fields].map((field) => [field, 1]));
  return without && Object.fromEntries(without.map((field) => [field, 0]));
}

function updateOf(changes: object): Document {
  const update: Document = {};
  for (const [field, value] of Object.entries(changes)) {
    const operator = value === undefined ? "$unset" : "$set";
    update[operator] = { ...update[operator], [field]: value === undefined ? "" : value };
  }
  return update;
}

export class MongoStore implements Store {
  readonly exclusive = false;
  readonly client: MongoClient;
  readonly database: Db;
  readonly #inserters = new Map<string, (document: Document) => Promise<boolean>>();
  #schema: SchemaWatch | undefined;

  /** Connects on first use. `renamed` maps the port's name for a collection to the deployment's. */
  constructor(
    uri: string,
    databaseName: string,
    private readonly renamed: Readonly<Record<string, string>> = {},
  ) {
    this.client = new MongoClient(uri, {
      appName: "harness-engine",
      ignoreUndefined: true,
      promoteBuffers: true,
      serverSelectionTimeoutMS: 5000,
      socketTimeoutMS: 20_000,
    });
    // Set here, so that no connection string can weaken them: nothing is sent or read that an election could undo.
    this.database = this.client.db(databaseName, {
      writeConcern: { w: "majority", journal: true, wtimeoutMS: 10_000 },
      readConcern: new ReadConcern("majority"),
      readPreference: "primary",
    });
  }

  collection<Stored extends StoredDocument>(name: string): Collection<Stored> {
    const collection = this.database.collection(this.renamed[name] ?? name);
    const shared = !name.startsWith("harness_");
    const filter = (where: object): Document => toFilter(where, shared);
    const insert = this.#inserters.get(name) ?? createBatcher((batch: Document[]) => insertAll(collection, batch));
    this.#inserters.set(name, insert);

    async function find(query: Query<Stored>): Promise<Stored[]> {
      const { where, sort, skip, limit } = query;
      if (limit === 0) return [];
      const options = { sort: sort as Record<string, 1 | -1>, skip, limit, projection: projection(query) };
      // Without a batch size the server sends 101 documents and waits to be asked for more.
      const cursor = collection.find(filter(where), { ...options, batchSize: limit ? limit + 1 : 10_000 });
      const documents: Document[] = await cursor.toArray().catch(rethrow);
      if (shared) for (const document of documents) document._id = String(document._id);
      return documents as Stored[];
    }

    return {
      find,
      insert,
      get: async (id) => (await find({ where: { _id: id }, limit: 1 } as Query<Stored>))[0],
      count: async (where) => collection.countDocuments(filter(where)).catch(rethrow),
      put: async (document) => {
        await collection.replaceOne({ _id: document._id } as Document, document, { upsert: true }).catch(rethrow);
      },
      update: async (where, changes) => {
        // The driver retries a write to one document by itself, and the server sees that it is applied once.
        const method = typeof where._id === "string" ? "updateOne" : "updateMany";
        return (await collection[method](filter(where), updateOf(changes)).catch(rethrow)).matchedCount;
      },
      delete: async (where) => {
        const method = typeof where._id === "string" ? "deleteOne" : "deleteMany";
        return (await collection[method](filter(where)).catch(rethrow)).deletedCount;
      },
    };
  }

  async ping(): Promise<void> {
    await this.database.command({ ping: 1 }).catch(rethrow);
  }

  /** Makes this a serving replica's store. See `watchSchema`. */
  serve(migratedBeforeDeploy: boolean, log: Log): void {
    this.#schema = watchSchema(this.database, migratedBeforeDeploy, log);
  }

  async schemaFault(): Promise<string | undefined> {
    return this.#schema?.fault();
  }

  async close(): Promise<void> {
    await this.#schema?.close();
    await this.client.close();
  }
}

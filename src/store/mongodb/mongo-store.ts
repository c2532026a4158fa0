import {
  type Db,
  type Document,
  MongoBulkWriteError,
  MongoClient,
  type Collection as MongoCollection,
  ReadConcern,
  type Sort,
} from "mongodb";
import type { Log } from "../../common/log.ts";
import { createBatcher } from "../batcher.ts";
import {
  type Collection,
  type Query,
  type SchemaStatus,
  type Store,
  type StoredDocument,
  StoreUnavailableError,
  type Where,
} from "../store.ts";
import { ANSWER_MILLISECONDS, answered, isPassing } from "./faults.ts";
import { toFilter } from "./filter.ts";
import { readSchemaStatus, type SchemaWatch, watchSchema } from "./schema.ts";

const DUPLICATE_KEY = 11000;
const MAX_SORTED_IN_MEMORY = 200;

async function insertAll(collection: MongoCollection, documents: Document[]): Promise<(boolean | Error)[]> {
  try {
    await answered(collection.insertMany(documents, { ordered: false }));
    return documents.map(() => true);
  } catch (error) {
    // Only where the server answered for each document, and made the others durable, is any of them known to be in.
    if (!(error instanceof MongoBulkWriteError) || error.result.getWriteConcernError()) throw error;
    const refusals = new Map(error.result.getWriteErrors().map((refusal) => [refusal.index, refusal]));
    if (error.insertedCount + refusals.size !== documents.length) throw error;
    return documents.map((_, index) => {
      const refusal = refusals.get(index);
      if (!refusal || refusal.code === DUPLICATE_KEY) return !refusal;
      return isPassing(refusal) ? new StoreUnavailableError(error) : new Error(refusal.errmsg);
    });
  }
}

function projection<Stored>({ fields, without }: Query<Stored>): Document | undefined {
  if (fields) return Object.fromEntries(["_id", ...fields].map((field) => [field, 1]));
  return without && Object.fromEntries(without.map((field) => [field, 0]));
}

function searchesSeveralFields({ $and = [], $or = [] }: Where<StoredDocument>): boolean {
  const searches = $or.flatMap(Object.values).filter((condition) => condition.$includes !== undefined);
  return searches.length > 1 || $and.some(searchesSeveralFields);
}

/**
 * MongoDB cannot search several fields within an index. It would fetch each document in the index's order, which takes
 * three times as long as reading them as they lie and keeping the first few. A key that no index has makes it do that.
 */
function sortOf<Stored>({ where, sort, skip = 0, limit = Number.POSITIVE_INFINITY }: Query<Stored>): Sort | undefined {
  const scans = sort && skip + limit <= MAX_SORTED_IN_MEMORY && searchesSeveralFields(where as Where<StoredDocument>);
  return (scans ? { ...sort, unindexed: 1 } : sort) as Sort | undefined;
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
      socketTimeoutMS: ANSWER_MILLISECONDS,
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
      const { where, skip, limit } = query;
      if (limit === 0) return [];
      const options = { sort: sortOf(query), skip, limit, projection: projection(query) };
      // Without a batch size the server sends 101 documents and waits to be asked for more.
      const cursor = collection.find(filter(where), { ...options, batchSize: limit ? limit + 1 : 10_000 });
      const documents: Document[] = await answered(cursor.toArray());
      if (shared) for (const document of documents) document._id = String(document._id);
      return documents as Stored[];
    }

    return {
      find,
      insert,
      get: async (id) => (await find({ where: { _id: id }, limit: 1 } as Query<Stored>))[0],
      count: async (where) => answered(collection.countDocuments(filter(where))),
      put: async (document) => {
        await answered(collection.replaceOne({ _id: document._id } as Document, document, { upsert: true }));
      },
      update: async (where, changes) => {
        // The driver retries a write to one document by itself, and the server sees that it is applied once.
        const method = typeof where._id === "string" ? "updateOne" : "updateMany";
        return (await answered(collection[method](filter(where), updateOf(changes)))).matchedCount;
      },
      delete: async (where) => {
        const method = typeof where._id === "string" ? "deleteOne" : "deleteMany";
        return (await answered(collection[method](filter(where)))).deletedCount;
      },
    };
  }

  async ping(): Promise<void> {
    await answered(this.database.command({ ping: 1 }));
  }

  /** Makes this a serving replica's store. See `watchSchema`. */
  serve(migratedBeforeDeploy: boolean, log: Log): void {
    this.#schema = watchSchema(this.database, migratedBeforeDeploy, log);
  }

  async schemaFault(): Promise<string | undefined> {
    return this.#schema?.fault();
  }

  schemaStatus(): Promise<SchemaStatus> {
    return answered(readSchemaStatus(this.database));
  }

  async close(): Promise<void> {
    await this.#schema?.close();
    await this.client.close();
  }
}

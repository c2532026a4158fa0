import { type Db, MongoClient, ReadConcern } from "mongodb";
import type { Log } from "../../common/log.ts";
import type { Collection, SchemaStatus, Store, StoredDocument } from "../store.ts";
import { createReadById } from "./by-id.ts";
import { createCollection } from "./collection.ts";
import { ANSWER_MILLISECONDS, answered } from "./faults.ts";
import { readSchemaStatus, type SchemaWatch, watchSchema } from "./schema.ts";

/**
 * Before each tool call a run reads from several of these, to see that it may still go on. Other collections do not
 * share that command, since their documents may be large enough to hold it up.
 */
const READ_TOGETHER = new Set([
  "conversations",
  "dynamic_agents",
  "mcp_servers",
  "harness_credentials",
  "harness_removals",
  "harness_users",
]);

export class MongoStore implements Store {
  readonly exclusive = false;
  readonly client: MongoClient;
  readonly database: Db;
  readonly #collections = new Map<string, Collection<StoredDocument>>();
  readonly #readTogether = createReadById();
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
    const collection =
      this.#collections.get(name) ??
      createCollection(
        { collection: this.database.collection(this.renamed[name] ?? name), shared: !name.startsWith("harness_") },
        READ_TOGETHER.has(name) ? this.#readTogether : createReadById(),
      );
    this.#collections.set(name, collection);
    return collection as unknown as Collection<Stored>;
  }

  /** The server's files are its operator's. */
  async purge(): Promise<void> {}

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

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { LRUCache } from "lru-cache";
import { EngineError } from "../../common/errors.ts";
import { createBatcher } from "../batcher.ts";
import { readMigrations } from "../migration-files.ts";
import type { Collection, Query, SchemaStatus, Store, StoredDocument, Where } from "../store.ts";
import { decodeDocument, encodeDocument } from "./documents.ts";
import { migrate, tableSql } from "./migrate.ts";
import { Purger } from "./purger.ts";
import { countSql, type Parameter, quoteName, selectSql, sizesSql, whereSql } from "./sql.ts";

export const DATABASE_FILE = "engine.sqlite";

/** SQLITE_IOERR, which is how a quota shows, and SQLITE_FULL. */
const DISK_FAULTS = [10, 13];

function refusal(cause: unknown): Error {
  const { errcode = 0 } = cause as { errcode?: number };
  if (!DISK_FAULTS.includes(errcode & 0xff)) return new Error("SQLite refused a write", { cause });
  const details = { code: "store_full", retryAfterSeconds: 5, cause };
  return new EngineError(503, "The database's disk is full, or cannot be written", details);
}

/** The operating system drops this lock with the process, however that ends. */
function lockFolder(directory: string): DatabaseSyncInstance {
  const lock = new DatabaseSync(join(directory, "engine.lock"));
  try {
    lock.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
    return lock;
  } catch (cause) {
    lock.close();
    throw new Error(`Another engine is using ${directory}. Stop it, or set HARNESS_ENGINE_DATA_DIR.`, { cause });
  }
}

export class SqliteStore implements Store {
  readonly exclusive: boolean;
  readonly #lock: DatabaseSyncInstance | undefined;
  readonly #database: DatabaseSyncInstance;
  readonly #purger: Purger;
  readonly #statements = new LRUCache<string, StatementSyncInstance>({
    max: 500,
    memoMethod: (sql) => this.#database.prepare(sql),
  });
  readonly #write = createBatcher(async (writes: (() => number)[]) => this.#commit(writes));

  /** A command that runs beside a live engine, and drives no runs, opens the store with `exclusive: false`. */
  constructor(directory: string, { exclusive = true }: { exclusive?: boolean } = {}) {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    this.exclusive = exclusive;
    this.#lock = exclusive ? lockFolder(directory) : undefined;
    const path = join(directory, DATABASE_FILE);
    this.#database = new DatabaseSync(path);
    try {
      this.#database.exec("PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
      this.#database.function("includes_text", { deterministic: true }, (text: unknown, part: string) =>
        Number(typeof text === "string" && text.toLowerCase().includes(part.toLowerCase())),
      );
      migrate(this.#database, path);
      this.#purger = new Purger(this.#database);
    } catch (error) {
      this.#release();
      throw error;
    }
  }

  collection<Document extends StoredDocument>(name: string): Collection<Document> {
    this.#database.exec(tableSql(name));
    const table = quoteName(name);
    const run = (sql: string, ...parameters: Parameter[]): number =>
      Number(this.#statements.memo(sql).run(...parameters).changes);
    const select = (query: Query<Document>): Document[] => {
      const parameters: Parameter[] = [];
      const rows = this.#statements.memo(selectSql(table, query, parameters)).all(...parameters);
      return rows.map((row: { document: string }) => decodeDocument(row.document, query));
    };
    const insert = (document: Document, onConflict: string): number =>
      run(`INSERT INTO ${table} VALUES (?, ?) ON CONFLICT ${onConflict}`, document._id, encodeDocument(document));
    const replace = (document: Document): number => insert(document, "(id) DO UPDATE SET document = excluded.document");

    return {
      get: async (id) => select({ where: { _id: id } as Where<Document> })[0],
      find: async (query) => select(query),
      sizes: async (query) => {
        const parameters: Parameter[] = [];
        return this.#statements.memo(sizesSql(table, query, parameters)).all(...parameters);
      },
      count: async (where, along) => {
        const parameters: Parameter[] = [];
        const sql = countSql(table, { where, sort: along }, parameters);
        return this.#statements.memo(sql).get(...parameters).count;
      },
      insert: async (document) => (await this.#write(() => insert(document, "DO NOTHING"))) === 1,
      put: async (document) => void (await this.#write(() => replace(document))),
      update: (where, changes) =>
        this.#write(() => select({ where }).reduce((sum, found) => sum + replace({ ...found, ...changes }), 0)),
      delete: (where) =>
        this.#write(() => {
          const parameters: Parameter[] = [];
          const sql = `DELETE FROM ${table} WHERE ${whereSql(where, parameters)}`;
          return run(sql, ...parameters);
        }),
    };
  }

  purge(): Promise<void> {
    return this.#purger.purge();
  }

  async ping(): Promise<void> {
    this.#statements.memo("PRAGMA user_version").get();
  }

  /** The file was migrated when it was opened. */
  async schemaFault(): Promise<undefined> {}

  async schemaStatus(): Promise<SchemaStatus> {
    const migrations = readMigrations().map(({ id, description }) => ({ id, description, applied: true }));
    return { store: "sqlite", status: "healthy", problems: [], migrations };
  }

  async close(): Promise<void> {
    // Writes that are already waiting go first.
    await new Promise(setImmediate);
    this.#purger.close();
    this.#release();
  }

  #release(): void {
    this.#database.close();
    this.#lock?.close();
  }

  /** One fsync for all. If that fails, each write gets a transaction of its own, so that one cannot fail the rest. */
  #commit(writes: (() => number)[]): (number | Error)[] {
    try {
      this.#database.exec("BEGIN IMMEDIATE");
      const results = writes.map((write) => write());
      this.#database.exec("COMMIT");
      this.#purger.noteWrite();
      return results;
    } catch (cause) {
      if (this.#database.isTransaction) this.#database.exec("ROLLBACK");
      if (writes.length > 1) return writes.flatMap((write) => this.#commit([write]));
      return [refusal(cause)];
    }
  }
}

import type { DatabaseSyncInstance } from "@photostructure/sqlite";
import { z } from "zod";
import { readMigrations } from "../migration-files.ts";
import { column, orderSql, quoteName } from "./sql.ts";

// Strict, so that a migration which only MongoDB would apply stops the tests rather than leaving SQLite behind.
const indexMigration = z.object({
  kind: z.enum(["createIndex", "dropIndex"]),
  collection: z.string(),
  name: z.string(),
  key: z.record(z.string(), z.literal([1, -1])),
  options: z.strictObject({ unique: z.boolean().optional(), sparse: z.boolean().optional() }).default({}),
});

export function tableSql(collection: string): string {
  return `CREATE TABLE IF NOT EXISTS ${quoteName(collection)} (id TEXT PRIMARY KEY, document TEXT NOT NULL) STRICT`;
}

function migrationSql({ definition }: { definition: unknown }): string {
  const { kind, collection, name, key, options } = indexMigration.parse(definition);
  const index = quoteName(`${collection}.${name}`);
  if (kind === "dropIndex") return `DROP INDEX ${index}`;
  const sparse = options.sparse ? `WHERE ${column(Object.keys(key)[0] as string)} IS NOT NULL` : "";
  return `${tableSql(collection)};
    CREATE ${options.unique ? "UNIQUE" : ""} INDEX ${index} ON ${quoteName(collection)} (${orderSql(key)}) ${sparse}`;
}

/** Applies what is pending, in one transaction. */
export function migrate(database: DatabaseSyncInstance, path: string): void {
  const files = readMigrations();
  const { user_version: version } = database.prepare("PRAGMA user_version").get() as { user_version: number };
  if (version > files.length) {
    throw new Error(`${path} is from a newer release (schema ${version}; this one knows ${files.length}). Upgrade.`);
  }
  if (version === files.length) return;
  const steps = files.slice(version).map(migrationSql);
  database.exec(`BEGIN IMMEDIATE; ${steps.join(";")}; PRAGMA user_version = ${files.length}; COMMIT`);
}

// How many bytes of data a database holds, indexes and free pages aside.
import { DatabaseSync } from "@photostructure/sqlite";

/** @type {(path: string) => number} */
export function sqliteBytes(path) {
  const database = new DatabaseSync(path, { readOnly: true });
  const tables = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").all();
  let bytes = 0;
  for (const { name: table } of tables) {
    for (const { name } of database.prepare("SELECT name FROM pragma_table_info(?)").all(table)) {
      bytes += database.prepare(`SELECT total(octet_length("${name}")) AS bytes FROM "${table}"`).get().bytes;
    }
  }
  database.close();
  return bytes;
}

/** @type {(database: import("mongodb").Db) => Promise<number>} */
export async function mongoBytes(database) {
  return (await database.stats()).dataSize;
}

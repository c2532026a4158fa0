import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { DATABASE_FILE } from "./sqlite-store.ts";

/** Copies a store as of one moment, while its engine goes on writing. The copy takes its name only once it is whole. */
export function backUp(directory: string, copy: string): void {
  const source = join(directory, DATABASE_FILE);
  if (!existsSync(source)) throw new Error(`There is no store in ${directory}. Set HARNESS_ENGINE_DATA_DIR.`);
  if (existsSync(copy)) throw new Error(`${copy} already exists. Name a new file.`);
  mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
  const partial = `${copy}.${process.pid}.partial`;
  const database = new DatabaseSync(source, { readOnly: true, timeout: 5000 });
  try {
    writeFileSync(partial, "", { mode: 0o600 });
    database.exec("PRAGMA synchronous = FULL");
    database.prepare("VACUUM INTO ?").run(partial);
    renameSync(partial, copy);
  } finally {
    database.close();
    rmSync(partial, { force: true });
  }
}

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../common/package-path.ts";

/** The engine's migrations. `mongo-predeploy` applies them to MongoDB, and the SQLite driver to its own file. */
export const MIGRATIONS_DIRECTORY: string = packagePath("migrations");

/** Names the collections that hold the migration history, and the variables that `migrate` reads. */
export const MIGRATIONS_PREFIX = "harness_engine";

/** In the order that they are applied. */
export function readMigrations(): { id: string; description: string; definition: unknown }[] {
  const files = readdirSync(MIGRATIONS_DIRECTORY).filter((name) => /^\d+_.*\.json$/.test(name));
  return files.sort().map((file) => {
    const definition = JSON.parse(readFileSync(join(MIGRATIONS_DIRECTORY, file), "utf8"));
    return { id: file.replace(/\.json$/, ""), description: definition.description ?? "", definition };
  });
}

import { fileURLToPath } from "node:url";

/** The engine's migrations. `mongo-predeploy` applies them to MongoDB, and the SQLite driver to its own file. */
export const MIGRATIONS_DIRECTORY: string = fileURLToPath(new URL("../../migrations", import.meta.url));

/** Names the collections that hold the migration history, and the variables that `migrate` reads. */
export const MIGRATIONS_PREFIX = "harness_engine";

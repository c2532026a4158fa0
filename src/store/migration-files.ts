import { fileURLToPath } from "node:url";

/** The engine's migrations. `mongo-predeploy` applies them to MongoDB, and the SQLite driver to its own file. */
export const MIGRATIONS_DIRECTORY: string = fileURLToPath(new URL("../../migrations", import.meta.url));

import type { Log } from "../common/log.ts";
import { type Settings, SettingsError } from "../settings/settings.ts";
import type { Store } from "./store.ts";

/** Loads only the driver that the settings ask for. Only the process that serves passes `serving`. */
export async function openStore(settings: Settings, serving?: { log: Log }): Promise<Store> {
  if (settings.MONGODB_URI) {
    const { MongoStore } = await import("./mongodb/mongo-store.ts");
    const renamed = {
      dynamic_agents: settings.DYNAMIC_AGENTS_COLLECTION,
      mcp_servers: settings.MCP_SERVERS_COLLECTION,
    };
    const store = new MongoStore(settings.MONGODB_URI, settings.MONGODB_DATABASE, renamed);
    if (serving) store.serve(settings.HARNESS_ENGINE_MIGRATIONS_PRE_DEPLOY, serving.log);
    return store;
  }
  if (!settings.HARNESS_ENGINE_DATA_DIR) {
    throw new SettingsError("Set MONGODB_URI, or HARNESS_ENGINE_DATA_DIR to keep data in SQLite.");
  }
  const { SqliteStore } = await import("./sqlite/sqlite-store.ts");
  return new SqliteStore(settings.HARNESS_ENGINE_DATA_DIR, { exclusive: serving !== undefined });
}

/** Copies the SQLite store in `directory`, which may be in use, to a new file. */
export async function backUpStore(directory: string, destination: string): Promise<void> {
  (await import("./sqlite/backup.ts")).backUp(directory, destination);
}

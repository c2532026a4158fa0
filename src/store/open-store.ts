import { type Settings, SettingsError } from "../settings/settings.ts";
import type { Store } from "./store.ts";

/** Loads only the driver that the settings ask for. A command that runs beside a live engine passes `beside`. */
export async function openStore(settings: Settings, { beside = false } = {}): Promise<Store> {
  if (settings.MONGODB_URI) {
    const { MongoStore } = await import("./mongodb/mongo-store.ts");
    const renamed = {
      dynamic_agents: settings.DYNAMIC_AGENTS_COLLECTION,
      mcp_servers: settings.MCP_SERVERS_COLLECTION,
    };
    return new MongoStore(settings.MONGODB_URI, settings.MONGODB_DATABASE, renamed);
  }
  if (!settings.HARNESS_ENGINE_DATA_DIR) {
    throw new SettingsError("Set MONGODB_URI, or HARNESS_ENGINE_DATA_DIR to keep data in SQLite.");
  }
  const { SqliteStore } = await import("./sqlite/sqlite-store.ts");
  return new SqliteStore(settings.HARNESS_ENGINE_DATA_DIR, { exclusive: !beside });
}

import { parseArgs } from "node:util";
import { DEV_DATA_DIRECTORY } from "../../settings/dev.ts";
import { type Environment, parseSettings, SettingsError } from "../../settings/settings.ts";
import { backUpStore } from "../../store/open-store.ts";
import { UsageError } from "../command.ts";

export const USAGE = `Usage: harness-engine backup FILE

Copies the SQLite store to FILE, even while the engine runs. To restore it, make it engine.sqlite in an empty data folder.`;

export async function run(args: string[], environment: Environment): Promise<number> {
  const [destination, ...surplus] = parseArgs({ args, allowPositionals: true }).positionals;
  if (!destination || surplus.length > 0) throw new UsageError(USAGE);
  const { MONGODB_URI, HARNESS_ENGINE_DATA_DIR: directory = DEV_DATA_DIRECTORY } = parseSettings(environment);
  if (MONGODB_URI)
    throw new SettingsError("MONGODB_URI is set, and this copies only SQLite. Use MongoDB's own backup.");
  await backUpStore(directory, destination);
  process.stdout.write(`Copied ${directory} to ${destination}.\n`);
  return 0;
}

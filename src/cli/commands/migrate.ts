import { runCommandLine } from "#mongo-predeploy";
import { VERSION } from "../../common/version.ts";
import { storeSettings } from "../../settings/server.ts";
import type { Environment } from "../../settings/settings.ts";
import { MIGRATIONS_DIRECTORY, MIGRATIONS_PREFIX } from "../../store/migration-files.ts";

export function run(args: string[], environment: Environment): Promise<number> {
  return runCommandLine(args, environment, {
    program: "harness-engine migrate",
    version: VERSION,
    dir: MIGRATIONS_DIRECTORY,
    prefix: MIGRATIONS_PREFIX,
    database: storeSettings.MONGODB_DATABASE.parse(undefined),
  });
}

import { parseArgs } from "node:util";
import { canAuthenticate } from "../../access/create-access.ts";
import { startService } from "../../service.ts";
import { type Environment, parseSettings, SettingsError } from "../../settings/settings.ts";
import { serveUntilSignal } from "../signals.ts";

export async function run(args: string[], environment: Environment): Promise<number> {
  parseArgs({ args });
  const settings = parseSettings(environment);
  if (!canAuthenticate(settings)) {
    throw new SettingsError(
      "No caller could sign in. Set OIDC_ISSUER or HARNESS_ENGINE_INTERNAL_TOKEN, or HARNESS_ENGINE_PUBLIC_URL to sign in by link.",
    );
  }
  const service = await startService(settings);
  service.engine.log.info({ host: settings.HOST, port: service.port }, "Listening");
  return serveUntilSignal(service);
}

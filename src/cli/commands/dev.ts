import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { User } from "../../access/accounts/accounts.ts";
import { STARTER_AGENT, saveStarterAgent } from "../../agents/starter.ts";
import { defaultModel } from "../../models/default-model.ts";
import { startService } from "../../service.ts";
import { DEV_DATA_DIRECTORY } from "../../settings/server.ts";
import { type Environment, parseSettings, type Settings } from "../../settings/settings.ts";
import { serveUntilSignal } from "../signals.ts";

/** The printed `curl` line has the same subject, so its conversations show in the console. */
const ADMIN: User = {
  _id: "me",
  kind: "user",
  local: true,
  admin: true,
  email: "admin@localhost",
  name: "Admin",
  groups: [],
};

/** Made once and kept with the data, so that a line printed before a restart still works after it. */
function keptSecret(directory: string, name: string): string {
  const path = join(directory, name);
  if (!existsSync(path)) {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    writeFileSync(path, randomBytes(24).toString("base64url"), { mode: 0o600 });
  }
  return readFileSync(path, "utf8").trim();
}

function devSettings(given: Settings): Settings {
  const directory = given.HARNESS_ENGINE_DATA_DIR ?? DEV_DATA_DIRECTORY;
  return {
    ...given,
    HOST: "127.0.0.1",
    MONGODB_URI: undefined,
    HARNESS_ENGINE_ALLOWED_HOSTS: given.HARNESS_ENGINE_ALLOWED_HOSTS ?? ["localhost"],
    HARNESS_ENGINE_DATA_DIR: directory,
    HARNESS_ENGINE_INTERNAL_TOKEN: given.HARNESS_ENGINE_INTERNAL_TOKEN ?? keptSecret(directory, "service-token"),
    HARNESS_ENGINE_SECRET: given.HARNESS_ENGINE_SECRET ?? keptSecret(directory, "secret"),
  };
}

function curlLine(origin: string, token: string | undefined): string {
  const quote = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
  const headers = [
    `Authorization: Bearer ${token}`,
    `X-Harness-Engine-Subject: ${ADMIN._id}`,
    "Content-Type: application/json",
  ];
  const body = JSON.stringify({ agent_id: STARTER_AGENT, conversation_id: "first", message: "Hello" });
  const options = headers.map((header) => `-H ${quote(header)}`).join(" ");
  return `curl -N ${origin}/api/v1/chat/stream/start ${options} -d ${quote(body)}`;
}

export async function run(args: string[], environment: Environment): Promise<number> {
  parseArgs({ args });
  const settings = devSettings(parseSettings(environment));
  const service = await startService(settings);
  const model = await saveStarterAgent(service.engine.store, defaultModel(settings));
  const origin = `http://127.0.0.1:${service.port}`;
  const { accounts } = service.engine.signIn;
  if (!(await accounts.users()).some((user) => user._id === ADMIN._id)) await accounts.saveUser(ADMIN);
  const link = await accounts.issueLink(settings.HARNESS_ENGINE_PUBLIC_URL ?? origin, ADMIN._id);
  const modelLine =
    model.provider === "scripted"
      ? "the built-in scripted model (set OPENAI_API_KEY, ANTHROPIC_API_KEY or OPENAI_BASE_URL for a real one)"
      : `${model.id} on ${model.provider}`;
  process.stdout.write(`
Harness Engine is running at ${origin}

  Data   ${settings.HARNESS_ENGINE_DATA_DIR}
  Model  ${modelLine}

Open the console as an admin (the link works once):

${link}

Or send the starter agent a message:

${curlLine(origin, settings.HARNESS_ENGINE_INTERNAL_TOKEN)}

`);
  return serveUntilSignal(service);
}

import type { Client, ServerView } from "../client/index.ts";
import { messageOf } from "../common/errors.ts";
import type { Mistake } from "../common/written.ts";
import type { ServerFile } from "./files/server-files.ts";
import { FileMistakes, refuseMistakes, remarkWarning } from "./files/text.ts";
import { unlessMissing } from "./reading.ts";

export interface Imported {
  id: string;
  outcome: "created" | "updated";
}

/** Creates the server, or replaces how a stored one is reached. Its sharing stays. */
function save(
  { mcpServers }: Client,
  { id, fields }: ServerFile,
  exists: boolean,
  dry_run: boolean,
): Promise<ServerView> {
  if (!exists) return mcpServers.create({ id, ...fields }, { dry_run });
  const { endpoint = null, command = null, cwd = null } = fields;
  return mcpServers.update(id, { ...fields, endpoint, command, cwd }, { dry_run });
}

/**
 * Gives each server as it is saved. The engine checks them all first: a server's secrets are never read back, so its
 * save could not be undone.
 */
export async function* importServers(client: Client, servers: readonly ServerFile[]): AsyncGenerator<Imported> {
  const existing = new Set<string>();
  const mistakes: Mistake[] = [];
  for (const server of servers) {
    if (await client.mcpServers.get(server.id).catch(unlessMissing)) existing.add(server.id);
    await save(client, server, existing.has(server.id), true).catch((error) =>
      mistakes.push(server.mistake(messageOf(error))),
    );
  }
  refuseMistakes(mistakes);
  for (const server of servers) {
    const exists = existing.has(server.id);
    const { missing_variables, warnings = [] } = await save(client, server, exists, false).catch((error) => {
      throw new FileMistakes([server.mistake(messageOf(error))]);
    });
    [...server.warnings, ...warnings.map((warning) => server.mistake(warning))].forEach(remarkWarning);
    if (missing_variables) {
      const advice = "in the engine's environment and in HARNESS_ENGINE_MCP_ALLOWED_VARIABLES";
      remarkWarning(server.mistake(`It works once you put ${missing_variables.join(", ")} ${advice}.`));
    }
    yield { id: server.id, outcome: exists ? "updated" : "created" };
  }
}

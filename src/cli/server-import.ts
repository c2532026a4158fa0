import type { Client } from "../client/index.ts";
import { unlessMissing } from "./connection.ts";
import type { ServerFile } from "./files/server-files.ts";
import { FileMistakes } from "./files/text.ts";

/** Creates the server, or replaces how a stored one is reached. Its sharing stays. */
export async function importServer(
  { mcpServers }: Client,
  { id, fields, mistake }: ServerFile,
): Promise<"created" | "updated"> {
  const stored = await mcpServers.get(id).catch(unlessMissing);
  const saving = stored
    ? mcpServers.update(id, { ...fields, endpoint: fields.endpoint ?? null, command: fields.command ?? null })
    : mcpServers.create({ id, ...fields });
  await saving.catch(({ message }: Error) => Promise.reject(new FileMistakes([mistake(message)])));
  return stored ? "updated" : "created";
}

// Finds the MCP servers in the config of an editor, a desktop app or a plugin, or in a seed file.
import { z } from "zod";
import { isMapping, type Mistake, type Path, partOf, type Written } from "../../common/written.ts";
import { SEED_SERVER_LISTS, seedCredentialSources } from "../../compat/caipe/seed-files.ts";
import { serverIdFor } from "../../tools/mcp/server.ts";
import { readEach } from "./documents.ts";
import { looksLikeServer, readEntry, type ServerEntry } from "./server-entry.ts";
import { projectOf } from "./server-variables.ts";
import { FileMistakes, refuseMistakes } from "./text.ts";

export interface ServerFile extends ServerEntry {
  /** As the engine stores it, and as agents name it. */
  id: string;
  mistake(message: string): Mistake;
}

const LISTS: Path[] = [
  ["mcpServers"],
  ["servers"],
  ["mcp", "servers"],
  ["customizations", "vscode", "mcp", "servers"],
  ["context_servers"],
  ["mcp"],
  ...SEED_SERVER_LISTS,
];

/** The variables that a Gemini extension asks for when it is installed. */
const settingsSchema = z.array(z.object({ envVar: z.string().regex(/^\w+$/) }));

const isAnnotation = (key: string): boolean => /^(\$|\/\/|_comment)/.test(key);

function isBareMap(value: unknown): boolean {
  const parts = Object.entries(isMapping(value) ? value : {}).filter(([key]) => !isAnnotation(key));
  return parts.every(([, part]) => isMapping(part)) && parts.some(([, part]) => looksLikeServer(part));
}

function listOf(source: Written): Path | undefined {
  // An agent with one of these keys has made a mistake, and must not be skipped.
  if (partOf(source, ["system_prompt"]).value !== undefined) return undefined;
  // In a bare map, a server may itself be called `mcp` or `servers`.
  const isList = (value: unknown): boolean => value !== undefined && !looksLikeServer(value);
  return LISTS.find((path) => isList(partOf(source, path).value)) ?? (isBareMap(source.value) ? [] : undefined);
}

export function isServerList(document: Written): boolean {
  return listOf(document) !== undefined;
}

function restOf(source: Written, list: Path): Mistake[] {
  const rest = Object.keys(source.value as object).filter(
    (key) => key !== list[0] && key !== "inputs" && !isAnnotation(key),
  );
  if (list.length === 0 || rest.length === 0) return [];
  return [source.mistake([], `Not imported as MCP servers: ${rest.join(", ")}.`)];
}

function readList(source: Written): ServerFile[] {
  const path = listOf(source);
  const list = partOf(source, path ?? []);
  if (typeof list.value === "string" && path)
    throw new FileMistakes([list.mistake([], "Import the file that it names.")]);
  if (!path || typeof list.value !== "object") {
    throw new FileMistakes([list.mistake([], "Expected `mcpServers`, with each server by name.")]);
  }
  const project = projectOf(partOf(source, path.slice(0, -1)));
  const passedOn = settingsSchema.safeParse(partOf(source, ["settings"]).value).data?.map(({ envVar }) => envVar) ?? [];
  const entries = Object.entries(list.value ?? {}).filter(([key]) => !isAnnotation(key));

  const servers = readEach(entries, ([key, given]): ServerFile[] => {
    const entry = partOf(list, [key]);
    const mistake = (message: string): Mistake => entry.mistake([], message);
    const name = Array.isArray(list.value) ? String(given?.id ?? given?.name ?? "") : key;
    const id = serverIdFor(name);
    if (!id) throw new FileMistakes([mistake("A server needs a name with a Latin letter or a digit.")]);
    const { fields, warnings } = readEntry(entry, name, project, passedOn);
    if (SEED_SERVER_LISTS.includes(path) && given.id) fields.credential_sources ??= seedCredentialSources(name);
    return [{ id, fields, warnings, mistake }];
  });
  servers[0]?.warnings.unshift(...restOf(source, path));
  return servers;
}

export function readServers(documents: readonly Written[]): ServerFile[] {
  const servers = readEach(documents, readList);
  const firstOf = new Map(servers.toReversed().map((server) => [server.id, server]));
  const repeated = servers.filter((server) => firstOf.get(server.id) !== server);
  refuseMistakes(repeated.map(({ id, mistake }) => mistake(`Another server is ${id} too.`)));
  return servers;
}

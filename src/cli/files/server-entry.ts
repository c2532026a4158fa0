// One server of an MCP config, in the words of any of the apps that keep one.

import { existsSync } from "node:fs";
import { isAbsolute, join, resolve, win32 } from "node:path";
import { split } from "shlex";
import { z } from "zod";
import type { ServerFields } from "../../client/index.ts";
import { closest } from "../../common/closest.ts";
import { mapValues } from "../../common/map-values.ts";
import { isMapping, type Mapping, type Mistake, type Path, type Written } from "../../common/written.ts";
import { mcpServerSchema } from "../../tools/mcp/server.ts";
import { type Project, rewriteVariables } from "./server-variables.ts";
import { FileMistakes, refuseMistakes } from "./text.ts";

/** By their names in lower case, without `-` and `_`. */
const TRANSPORTS = new Map<string, ServerFields["transport"] | undefined>([
  ["stdio", "stdio"],
  ["local", "stdio"],
  ["sse", "sse"],
  ["http", "http"],
  ["streamablehttp", "http"],
  ["remote", undefined],
]);

const scalar = z.union([z.string(), z.number(), z.boolean()], "Expected text").transform(String);
/** In VS Code, null leaves a variable unset. */
const values = z
  .record(z.string(), scalar.nullable())
  .transform((given) =>
    Object.fromEntries(Object.entries(given).flatMap(([name, value]) => (value === null ? [] : [[name, value]]))),
  )
  .optional();
const transportName = z
  .string()
  .transform((name) => name.toLowerCase().replace(/[-_]/g, ""))
  .refine((name) => TRANSPORTS.has(name), "Expected stdio, http or sse")
  .transform((name) => TRANSPORTS.get(name))
  .optional();

const entrySchema = z.object({
  id: scalar.optional(),
  name: scalar.optional(),
  description: z.string().optional(),
  type: transportName,
  transport: transportName,
  transportType: transportName,
  command: z.union([z.string(), z.array(scalar)], "Expected text").optional(),
  args: z.array(scalar).default([]),
  cwd: z.string().optional(),
  env: values,
  environment: values,
  /** Codex's list of the variables to pass on. */
  env_vars: z.array(z.string().regex(/^\w+$/, "Expected a variable's name")).default([]),
  url: z.string().optional(),
  serverUrl: z.string().optional(),
  httpUrl: z.string().optional(),
  endpoint: z.string().optional(),
  headers: values,
  http_headers: values,
  bearer_token_env_var: z.string().optional(),
  credential_sources: mcpServerSchema.shape.credential_sources,
  require_approval: mcpServerSchema.shape.require_approval,
  notify: mcpServerSchema.shape.notify,
  oauth: mcpServerSchema.shape.oauth,
  disabled: z.boolean().default(false),
  enabled: z.boolean().default(true),
});

type Entry = z.output<typeof entrySchema>;
type Reach = Pick<ServerFields, "transport" | "endpoint" | "command" | "args" | "cwd" | "env" | "headers">;

const KEYS = Object.keys(entrySchema.shape);
const URL_KEYS = ["httpUrl", "url", "serverUrl", "endpoint"] as const;

/** What takes the place of a key that is left out. */
const ADVICE: [key: RegExp, advice: string][] = [
  [/tools$/i, "An agent's allowed_tools says which tools it gets."],
  [/approve|allow|trust/i, "A server's require_approval and an agent's interrupt_on say which calls need approval."],
  [/timeout/i, "HARNESS_ENGINE_MCP_CONNECT_SECONDS and HARNESS_ENGINE_MCP_CALL_SECONDS apply."],
  [/^envFile$/, `Name each of its variables in env, as "NAME": "\${NAME}".`],
  [/auth|headersHelper/i, "If the server needs a token, give it in headers."],
];

export function looksLikeServer(value: unknown): boolean {
  return isMapping(value) && ["command", ...URL_KEYS].some((key) => key in value);
}

function leftOut(key: string): string {
  const meant = closest(key, KEYS);
  const advice = ADVICE.find(([pattern]) => pattern.test(key))?.[1] ?? (meant && `Did you mean ${meant}?`);
  return advice ? `Left out. ${advice}` : "Left out.";
}

/** Without nulls, and with Zed's `command: { path, args, env }` laid flat. */
function flattened(entry: Mapping): Mapping {
  const { path, ...nested } = isMapping(entry.command) ? entry.command : {};
  const flat = { ...entry, ...nested, command: path ?? entry.command };
  return Object.fromEntries(Object.entries(flat).filter(([, value]) => value != null));
}

/** Cursor takes a whole command line, such as `npx -y server`. A path may hold spaces, so it is never split. */
function wordsOf(command: string | string[] = [], args: string[]): string[] {
  const isLine = typeof command === "string" && args.length === 0 && /^[\w.-]+ /.test(command);
  return [...(isLine ? split(command) : [command].flat().filter(Boolean)), ...args];
}

function workingFolder(cwd: string | undefined, words: string[], project: Project): string | undefined {
  const { folder, isWorkingFolder } = project;
  if (cwd?.match(/^~(\/|$)/)) return `\${HOME}${cwd.slice(1)}`;
  if (cwd) return win32.isAbsolute(cwd) || cwd.startsWith("${") ? cwd : resolve(folder, cwd);
  const isProjectFile = (word: string): boolean => word !== "" && !isAbsolute(word) && existsSync(join(folder, word));
  return isWorkingFolder && words.some(isProjectFile) ? folder : undefined;
}

export interface ServerEntry {
  fields: Omit<ServerFields, "id">;
  warnings: Mistake[];
}

/** `passedOn` are variables that the file gives to each of its processes. */
export function readEntry(source: Written, name: string, project: Project, passedOn: string[]): ServerEntry {
  const refusal = (message: string, path: Path = []): FileMistakes => new FileMistakes([source.mistake(path, message)]);
  if (!isMapping(source.value)) throw refusal("Expected a server, with a command or a url.");
  const given = flattened(source.value);
  const { data: entry, error } = entrySchema.safeParse(given);
  if (!entry) throw new FileMistakes(error.issues.map(({ path, message }) => source.mistake(path, `${message}.`)));

  const unread = Object.keys(given).filter((key) => !KEYS.includes(key));
  // To leave this one out with only a warning would let the tools run unapproved.
  if (unread.includes("approvers"))
    throw refusal("Write them inside require_approval, as { tools, approvers }.", ["approvers"]);
  const misspelt = unread.find((key) => closest(key, ["require_approval"]));
  if (misspelt) throw refusal("Unknown key. Did you mean require_approval?", [misspelt]);
  const warnings = unread.map((key) => source.mistake([key], leftOut(key)));
  const mistakes: Mistake[] = [];
  function rewritten(written: string, ...path: Path): string {
    const { text, notes, unknown } = rewriteVariables(written, project);
    warnings.push(...notes.map((note) => source.mistake(path, note)));
    const advice = `can be filled in only by the app that this file is for. Write its value, or \${NAME}.`;
    mistakes.push(...unknown.map((reference) => source.mistake(path, `${reference} ${advice}`)));
    return text;
  }
  const eachRewritten = (field: string, written: Record<string, string>): Record<string, string> =>
    mapValues(written, (text, key) => rewritten(text, field, key));

  const [urlKey, ...spareUrls] = URL_KEYS.filter((key) => entry[key]);
  if (!entry.command?.length === !urlKey) throw refusal("Expected either a command or a url.");
  const unused = urlKey ? [...spareUrls, "args", "cwd", "env", "environment", "env_vars"] : ["headers", "http_headers"];
  for (const key of unused.filter((key) => Object.keys(given[key] ?? {}).length > 0)) {
    warnings.push(source.mistake([key], `Left out: it has no use beside ${urlKey ?? "command"}.`));
  }

  function remote(key: (typeof URL_KEYS)[number], { bearer_token_env_var: token, ...entry }: Entry): Reach {
    const endpoint = rewritten(entry[key] as string, key);
    const headers = { ...(token && { Authorization: `Bearer \${${token}}` }), ...entry.http_headers, ...entry.headers };
    const transport = key !== "httpUrl" && /\/sse\/?\}?(\?|$)/.test(endpoint) ? "sse" : "http";
    return { transport, endpoint, args: [], env: {}, headers: eachRewritten("headers", headers) };
  }

  function local(entry: Entry): Reach {
    let words: string[];
    try {
      words = wordsOf(entry.command, entry.args);
    } catch {
      throw refusal("A quote is not closed.", ["command"]);
    }
    const first = words.length - entry.args.length;
    words = words.map((word, at) => rewritten(word, ...(at < first ? ["command"] : ["args", at - first])));
    const cwd = workingFolder(entry.cwd && rewritten(entry.cwd, "cwd"), words, project);
    if (cwd && !entry.cwd) warnings.push(source.mistake([], `It runs in ${cwd}, since it names a file there.`));
    const optional = [...passedOn, ...entry.env_vars].map((variable) => [variable, `\${${variable}:-}`]);
    const env = eachRewritten("env", { ...Object.fromEntries(optional), ...entry.environment, ...entry.env });
    return { transport: "stdio", command: words[0], args: words.slice(1), cwd, env, headers: {} };
  }

  const reach = urlKey ? remote(urlKey, entry) : local(entry);
  const fields = {
    ...reach,
    name: entry.name ?? name,
    description: entry.description,
    transport: entry.type ?? entry.transport ?? entry.transportType ?? reach.transport,
    credential_sources: entry.credential_sources,
    require_approval: entry.require_approval,
    notify: entry.notify,
    oauth: entry.oauth,
    enabled: entry.enabled && !entry.disabled,
  };
  const faults = mcpServerSchema.safeParse({ _id: name, ...fields }).error?.issues ?? [];
  refuseMistakes([...mistakes, ...faults.map(({ path, message }) => source.mistake(path, `${message}.`))]);
  return { fields, warnings };
}

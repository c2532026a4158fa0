// The `mcpServers` JSON that desktop apps and editors keep, and VS Code's `servers`.
import { z } from "zod";
import type { ServerFields } from "../../client/index.ts";
import { mcpServerSchema } from "../../tools/mcp/server.ts";
import { type Path, readEach, type Written } from "./documents.ts";
import { FileMistakes, type Mistake, refuseMistakes } from "./text.ts";

export interface ServerFile {
  /** As the engine stores it, and as agents name it. */
  id: string;
  fields: Omit<ServerFields, "id">;
  mistake(message: string): Mistake;
}

const LISTS = ["mcpServers", "servers"];
const TRANSPORTS = {
  stdio: "stdio",
  sse: "sse",
  http: "http",
  "streamable-http": "http",
  streamableHttp: "http",
  streamable_http: "http",
} as const;

const scalar = z.union([z.string(), z.number(), z.boolean()], "Expected text").transform(String);
const plain = scalar.refine(
  (text) => !/\$\{[^}]{1,200}\}/.test(text),
  "Variables are filled in only in env and headers",
);
const withVariables = scalar
  .refine(
    (text) => !text.includes("${input:"),
    "The engine cannot ask for input. Name one of its environment variables",
  )
  .transform((text) => text.replaceAll("${env:", "${"));
const unsupported = (advice: string): z.ZodType => z.undefined(`Not supported. ${advice}`).optional();
const transport = z.enum(Object.keys(TRANSPORTS) as (keyof typeof TRANSPORTS)[]).optional();

/** Keys that only concern the app that wrote the file are ignored. */
const entrySchema = z.object({
  type: transport,
  transport,
  description: z.string().optional(),
  command: plain.optional(),
  args: z.array(plain).default([]),
  env: z.record(z.string(), withVariables).default({}),
  url: plain.optional(),
  serverUrl: plain.optional(),
  httpUrl: plain.optional(),
  headers: z.record(z.string(), withVariables).default({}),
  disabled: z.boolean().default(false),
  cwd: unsupported("Give absolute paths instead"),
  envFile: unsupported("Put the variables in env"),
});

const listOf = ({ value }: Written): string | undefined => LISTS.find((key) => Object.hasOwn(Object(value), key));

export function isServerList(document: Written): boolean {
  return listOf(document) !== undefined;
}

function readServer(source: Written, at: [list: string, name: string], given: unknown): ServerFile[] {
  const mistake = (message: string, path: Path = []): Mistake => source.mistake([...at, ...path], message);
  function parse<Output>(schema: z.ZodType<Output>, value: unknown): Output {
    const { data, error } = schema.safeParse(value);
    refuseMistakes(error?.issues.map(({ message, path }) => mistake(`${message}.`, path)) ?? []);
    return data as Output;
  }
  const { command, args, env, headers, description, disabled, ...entry } = parse(entrySchema, given);
  const endpoint = entry.url ?? entry.serverUrl ?? entry.httpUrl;
  if (!command === !endpoint) throw new FileMistakes([mistake("Expected either a command or a url.")]);
  const guessed = command ? "stdio" : /\/sse\/?(\?|$)/.test(endpoint ?? "") ? "sse" : "http";
  const transport = TRANSPORTS[entry.type ?? entry.transport ?? guessed];

  const [, name] = at;
  const words = name.toLowerCase().match(/\w+/g)?.join("-");
  if (!words) throw new FileMistakes([mistake("A server's name needs a Latin letter or a digit.")]);
  const id = words.startsWith("mcp-") ? words : `mcp-${words}`;
  const fields = { name, description, transport, endpoint, command, args, env, headers, enabled: !disabled };
  parse(mcpServerSchema, { _id: id, ...fields });
  return [{ id, fields, mistake }];
}

export function readServers(documents: readonly Written[]): ServerFile[] {
  const servers = readEach(documents, (source) => {
    const list = listOf(source);
    const entries = list && z.record(z.string(), z.unknown()).safeParse(Object(source.value)[list]).data;
    if (!entries)
      throw new FileMistakes([source.mistake(list ? [list] : [], "Expected `mcpServers`, with each server by name.")]);
    return readEach(Object.entries(entries), ([name, given]) => readServer(source, [list, name], given));
  });
  const ids = new Set<string>();
  refuseMistakes(
    servers.flatMap(({ id, mistake }) =>
      ids.has(id) || !ids.add(id) ? [mistake(`Another server is ${id} too.`)] : [],
    ),
  );
  return servers;
}

// `${NAME}` and `${NAME:-default}` in a server's fields. They are stored as written, and filled in at each connection.

import { secretsOfValue } from "../../common/secret-parts.ts";
import type { McpEnvironment } from "../../settings/mcp.ts";
import type { McpServer } from "./server.ts";

/** `env:` and `input:` are how editors spell a variable. A default may hold another one. `$${` is the escape. */
const REFERENCE = /\$\$\{|\$\{(?:(?:env:)?(\w+)|input:([\w.-]+))(?::-([^{}]*(?:\{[^{}]*\}[^{}]*)*))?\}/g;

export const hasVariables = (text = ""): boolean => text.search(REFERENCE) >= 0;

/** Nobody is there to answer an editor's prompt, so the input `api-key` is read from the variable `API_KEY`. */
export const variableForInput = (id: string): string => id.toUpperCase().replace(/\W/g, "_");

type Values = Record<string, string>;

export interface Filled extends Pick<McpServer, "endpoint" | "command" | "args" | "cwd" | "env" | "headers"> {
  /** The values that must not be repeated to a model, a client or the log. */
  secrets: string[];
  /** The variables that have neither a value nor a default. While there is one, the fields must not be used. */
  missing: string[];
}

/** Gives the text of a header or a variable that holds `${secret:NAME}`, and undefined for any other. */
export type SecretFiller = (name: string, fillRest: (text: string) => string) => string | undefined;

/** Fills in only the fields that the server's transport uses. */
export function fillVariables(
  server: McpServer,
  { allowed, inherited }: McpEnvironment,
  fillSecrets?: SecretFiller,
): Filled {
  const isProcess = server.transport === "stdio";
  const secrets: string[] = [];
  const missing = new Set<string>();

  function read(name: string): string | undefined {
    // A process is started with these in any case.
    if (isProcess && Object.hasOwn(inherited, name)) return inherited[name];
    const value = Object.hasOwn(allowed, name) ? allowed[name] : undefined;
    if (value) secrets.push(...secretsOfValue(name, value));
    return value;
  }

  function fill(text: string, leftToProgram?: ReadonlySet<string>): string {
    return text.replace(REFERENCE, (written, variable?: string, input?: string, fallback?: string) => {
      const name = variable ?? (input && variableForInput(input));
      if (!name) return "${";
      const value = read(name);
      if (value) return value;
      if (leftToProgram?.has(name)) return written;
      if (fallback !== undefined) return fill(fallback, leftToProgram);
      missing.add(name);
      return written;
    });
  }

  const fillEach = (values: Values): [string, string][] =>
    Object.entries(values).map(([name, text]) => [name, fillSecrets?.(name, fill) ?? fill(text)]);

  if (!isProcess) {
    // Variables are for admins alone: anyone else could have a secret sent to a host of their own.
    const endpoint = server.public_only ? server.endpoint : fill(server.endpoint as string);
    // `${KEY:-}` is how a config says that a header is optional.
    const headers = fillEach(server.headers).filter(([name, value]) => value || !server.headers[name]);
    // The host is no secret, and the links in a server's results often name it.
    const origin = URL.parse(endpoint as string)?.origin;
    const hidden = secrets.filter((secret) => !origin?.includes(secret));
    return {
      endpoint,
      headers: Object.fromEntries(headers),
      args: [],
      env: {},
      secrets: hidden,
      missing: [...missing],
    };
  }
  // A shell, or a proxy such as mcp-remote, fills in its arguments from the environment that it is given.
  const own = new Set([...Object.keys(server.env), ...(server.credential_sources ?? []).map(({ name }) => name)]);
  const program = {
    command: fill(server.command as string),
    args: server.args.map((argument) => fill(argument, own)),
    cwd: server.cwd && fill(server.cwd),
    env: Object.fromEntries(fillEach(server.env)),
  };
  return { ...program, headers: {}, secrets, missing: [...missing] };
}

// The rules for saving an MCP server: what only an admin may do, and what is never read back.
import { isDeepStrictEqual } from "node:util";
import { EngineError } from "../../common/errors.ts";
import { mapValues } from "../../common/map-values.ts";
import { isSecretAlone } from "../../domain/secrets.ts";
import { looksPublic } from "../../network/public-address.ts";
import type { McpPlatform } from "./platform.ts";
import type { McpServer } from "./server.ts";
import { hasVariables } from "./variables.ts";

/** What readers see in place of a value in `headers` or `env`. Saving it keeps the stored value. */
const HIDDEN = "********";

type SourcesOf = McpPlatform["credentialSourcesOf"];
type Values = Readonly<Record<string, string>>;

/** A stored server as clients may see it. */
export function withoutSecrets<Server extends { headers?: Values | null; env?: Values | null }>(
  server: Server,
): Server {
  const hide = (value: string): string => (isSecretAlone(String(value)) ? value : HIDDEN);
  return { ...server, headers: mapValues(server.headers ?? {}, hide), env: mapValues(server.env ?? {}, hide) };
}

/** Binding decides who may send a secret. Other values could be an admin's credential, or one of the engine's variables. */
function besideSecretHeaders(headers: Values): Values {
  return Object.fromEntries(Object.entries(headers).filter(([, value]) => !isSecretAlone(value)));
}

function isMoved(next: McpServer, previous: McpServer | undefined): boolean {
  const place = ({ transport, endpoint, command, args, cwd }: McpServer): unknown[] => [
    transport,
    endpoint,
    command,
    args,
    cwd,
  ];
  return !previous || !isDeepStrictEqual(place(next), place(previous));
}

/** What in this change only an admin may do, if anything. `previous` is absent for a new server. */
export function needsAdmin(
  next: McpServer,
  previous: McpServer | undefined,
  credentialSourcesOf: SourcesOf,
): string | undefined {
  // A server inside the network may trust a header, so only an admin chooses those that it gets.
  const isPublicOnly = isMoved(next, previous) || previous?.public_only;
  const headersOf = ({ headers }: McpServer): Values => (isPublicOnly ? besideSecretHeaders(headers) : headers);
  const credentials = [credentialSourcesOf(next), headersOf(next), next.env];
  const before = previous ? [credentialSourcesOf(previous), headersOf(previous), previous.env] : [[], {}, {}];
  if (!isDeepStrictEqual(credentials, before)) return "set a server's credential sources, headers or variables";
  if (!isPublicOnly && !isDeepStrictEqual(next.oauth, previous?.oauth))
    return "set the OAuth client of an admin's server";
  if (!isMoved(next, previous)) return undefined;
  if (next.transport === "stdio") return "register a stdio server";
  if (hasVariables(next.endpoint)) return "use a variable in an endpoint";
  if (credentials.some((given) => Object.keys(given).length > 0)) return "move a server that has credentials";
  return looksPublic(new URL(next.endpoint as string).hostname) ? undefined : "register an endpoint that is not public";
}

/** The server to store for what a caller sent, or a refusal. */
export function admitServer(
  sent: McpServer,
  previous: McpServer | undefined,
  isAdmin: boolean,
  credentialSourcesOf: SourcesOf,
): McpServer {
  const reveal = (field: "headers" | "env"): Values =>
    mapValues(sent[field], (value, name) => {
      const kept = value === HIDDEN ? previous?.[field][name] : value;
      const details = { code: "INVALID_REQUEST", data: { field: `${field}.${name}` } };
      if (kept === undefined) throw new EngineError(400, `${field}.${name} has no stored value to keep`, details);
      if (value === HIDDEN || !value.includes(HIDDEN)) return kept;
      // Such as `Bearer ********`, which would replace the secret with asterisks.
      throw new EngineError(400, `Give the whole value of ${name}, or ${HIDDEN} alone to keep the stored one`, details);
    });
  const next = { ...sent, headers: reveal("headers"), env: reveal("env") };
  const reserved = isAdmin ? undefined : needsAdmin(next, previous, credentialSourcesOf);
  if (reserved) throw new EngineError(403, `Only an admin may ${reserved}`, { code: "admin_required" });
  return { ...next, public_only: previous && !isMoved(next, previous) ? previous.public_only : !isAdmin };
}

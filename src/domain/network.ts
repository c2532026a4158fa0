// `workspace.network`: the hosts that an agent's sandbox may reach.
import { z } from "zod";
import { besideSecrets } from "./secrets.ts";

const MAX_HOSTS = 100;
const MAX_HEADERS = 20;

export interface Authority {
  /** In lower case and ASCII. An IPv6 address has no brackets. */
  host: string;
  /** Left out, it is 443 for HTTPS and 80 for HTTP. */
  port?: number;
}

const AUTHORITY = /^(\[[\da-f:.]+\]|[^\s/\\?#@:%[\]]+)(?::(\d{1,5}))?$/i;
const HOST_NAME = /^\w[\w-]{0,62}(?:\.\w[\w-]{0,62})*$/;

/** Reads `host` or `host:port` as a URL would, so that each host has one spelling. */
export function parseAuthority(text: string): Authority | undefined {
  const [, name, digits] = AUTHORITY.exec(text.trim()) ?? [];
  const host = name && URL.parse(`http://${name}`)?.hostname.replace(/\.$/, "");
  const port = digits ? Number(digits) : undefined;
  if (!host || port === 0 || Number(port) > 65_535) return undefined;
  if (host.startsWith("[")) return { host: host.slice(1, -1), port };
  return HOST_NAME.test(host) ? { host, port } : undefined;
}

export function formatAuthority({ host, port }: Authority): string {
  return `${host.includes(":") ? `[${host}]` : host}${port ? `:${port}` : ""}`;
}

export const hostSchema = z
  .string()
  .max(260)
  .refine(parseAuthority, "Expected a host such as pypi.org or git.example.com:8443, with no scheme, path or wildcard");

/** These say where a request goes or where it ends, so they are the proxy's to set. */
const RESERVED_HEADER = /^(host|connection|content-length|transfer-encoding|upgrade|te|trailer|keep-alive|proxy-.*)$/i;

const headerValueSchema = z
  .string()
  .max(8192)
  .regex(/^[\t\x20-\x7e]*$/, "Expected one line of ASCII")
  .refine(
    (value) => !/\$\{|[${]\s*secrets?:/i.test(besideSecrets(value)),
    `Write a secret as \${secret:NAME}. Nothing else is filled in, and $\${ stands for \${`,
  );

const headersSchema = z.record(z.string(), headerValueSchema).superRefine((headers, context) => {
  const names = Object.keys(headers);
  if (names.length > MAX_HEADERS) return context.addIssue(`At most ${MAX_HEADERS} headers`);
  for (const [at, name] of names.entries()) {
    const refuse = (message: string): void => context.addIssue({ code: "custom", path: [name], message });
    if (!/^[\w!#$%&'*+.^`|~-]{1,128}$/.test(name)) refuse("Expected a header name");
    else if (RESERVED_HEADER.test(name)) refuse("This header cannot be set");
    else if (names.findIndex((other) => other.toLowerCase() === name.toLowerCase()) < at) refuse("It is set twice");
  }
});

const unattendedSchema = z
  .string()
  .max(1024)
  .regex(
    /^(?:POST|PUT|PATCH|DELETE|\*) +(?=\/)(?:\/(?:\*|[^\s/?#*]*))*(?:\/\*\*)?$/,
    "Expected POST, PUT, PATCH, DELETE or *, and a path with no query, such as 'POST /quotes'. " +
      "A segment may be *, and the last may be **",
  );

const entrySchema = z.strictObject({
  host: hostSchema,
  headers: headersSchema.optional().describe(`Added to each HTTPS request. \${secret:NAME} stands for a secret.`),
  unattended: z
    .array(unattendedSchema)
    .max(100)
    .optional()
    .describe("The writes that get the headers without an approval, such as `POST /quotes`."),
});

export type NetworkEntry = string | z.output<typeof entrySchema>;

const hostOf = (entry: NetworkEntry): string => (typeof entry === "string" ? entry : entry.host);

function overlap(one: Authority | undefined, other: Authority | undefined): boolean {
  if (!one || one.host !== other?.host) return false;
  const portsOf = ({ port }: Authority): number[] => (port ? [port] : [80, 443]);
  return portsOf(one).some((port) => portsOf(other).includes(port));
}

export const networkSchema = z
  .array(z.union([hostSchema, entrySchema]))
  .max(MAX_HOSTS)
  .superRefine((entries, context) => {
    const authorities = entries.slice(0, MAX_HOSTS).map((entry) => parseAuthority(hostOf(entry)));
    for (const [at, authority] of authorities.entries()) {
      if (!authorities.slice(0, at).some((earlier) => overlap(earlier, authority))) continue;
      context.addIssue({ code: "custom", path: [at], message: "This host is listed twice" });
    }
  });

/** An entry in its long form. No two of an agent's match the same host and port. */
export interface ListedHost extends Authority {
  headers: Record<string, string>;
  unattended: string[];
}

export function listedHosts(network: readonly NetworkEntry[] = []): ListedHost[] {
  return network.map((entry) => {
    const { host, headers = {}, unattended = [] } = typeof entry === "string" ? { host: entry } : entry;
    return { ...(parseAuthority(host) as Authority), headers, unattended };
  });
}

/** Whether one of an entry's `unattended` lines covers a request. `target` is its path, with or without a query. */
export function isUnattended(lines: readonly string[], method: string, target: string): boolean {
  const [path = ""] = target.split("?", 1);
  // A server may resolve these to a path that no line covers.
  if (/\/(?:\.|%2e){1,2}(?:[/;#]|$)|%2f|%5c|%25|\\/i.test(path)) return false;
  const segments = path.split("/");
  return lines.some((line) => {
    const [verb, pattern = ""] = line.split(/ +/);
    const wanted = pattern.split("/");
    const isOpenEnded = wanted.at(-1) === "**";
    const fits = isOpenEnded ? segments.length >= wanted.length : segments.length === wanted.length;
    const matches = (part: string, at: number): boolean =>
      part === "**" || (part === "*" ? segments[at] !== "" : part === segments[at]);
    return (verb === "*" || verb === method) && fits && wanted.every(matches);
  });
}

/** For a turn whose agent has been edited: the hosts and unattended writes that both list, with the latest headers. */
export function commonNetwork(running?: NetworkEntry[], latest?: NetworkEntry[]): NetworkEntry[] | undefined {
  if (!running) return undefined;
  const before = new Map(listedHosts(running).map((entry) => [formatAuthority(entry), entry]));
  return listedHosts(latest).flatMap(({ headers, unattended, ...authority }) => {
    const host = formatAuthority(authority);
    const had = before.get(host)?.unattended;
    return had ? [{ host, headers, unattended: unattended.filter((line) => had.includes(line)) }] : [];
  });
}

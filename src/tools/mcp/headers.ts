// From revision 2026-07-28, an HTTP request repeats parts of its body in headers, for gateways to route by. The SDK
// does this only within its own transport and `callTool`, which sends a call again when it sees fit.
import { type JSONRPCMessage, PROTOCOL_VERSION_META_KEY } from "@modelcontextprotocol/client";
import { isJsonObject } from "../../common/exact-json.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { HEADER_NAME } from "./server.ts";

const ANNOTATION = "x-mcp-header";
/** Of those that a server is registered with, and again of those that one tool asks for. */
export const MAX_HEADERS = 100;
const HEADER_TYPES: unknown[] = ["string", "integer", "boolean"];
/** Keywords whose values are data, in which the annotation's name means nothing. */
const DATA_KEYWORDS = ["const", "default", "enum", "examples"];
/** Keywords whose keys are names, which may be anything. */
const NAMING_KEYWORDS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

/** By the name of each header, the path of the argument that it repeats. */
export type MirroredArguments = ReadonlyMap<string, readonly string[]>;

function encode(value: string): string {
  const isPlain = /^[!-~]([ -~]*[!-~])?$/.test(value) && !(value.startsWith("=?base64?") && value.endsWith("?="));
  return isPlain ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

/** Gives nothing for a message of an older revision. */
export function routingHeaders(message: JSONRPCMessage): Record<string, string> | undefined {
  if (!("method" in message)) return undefined;
  const { _meta, name } = message.params ?? {};
  const revision = _meta?.[PROTOCOL_VERSION_META_KEY];
  if (typeof revision !== "string") return undefined;
  const headers = { "mcp-protocol-version": revision, "mcp-method": message.method };
  return typeof name === "string" ? { ...headers, "mcp-name": encode(name) } : headers;
}

/** Throws, with the reason, for an annotation that the specification forbids. Such a tool must not be used. */
export function mirroredArguments(inputSchema: JsonObject): MirroredArguments {
  const mirrored = new Map<string, string[]>();

  /** `path` is absent below any keyword but `properties`, where no one argument is described. */
  function visit(schema: unknown, path?: string[]): void {
    if (Array.isArray(schema)) for (const branch of schema) visit(branch);
    if (!isJsonObject(schema)) return;
    for (const [keyword, value] of Object.entries(schema)) {
      if (keyword === ANNOTATION) add(value, schema.type, path);
      else if (NAMING_KEYWORDS.includes(keyword) && isJsonObject(value)) {
        const parent = keyword === "properties" ? path : undefined;
        for (const [name, child] of Object.entries(value)) visit(child, parent && [...parent, name]);
      } else if (!DATA_KEYWORDS.includes(keyword)) visit(value);
    }
  }

  function add(name: unknown, type: unknown, path?: string[]): void {
    const refuse = (why: string): Error => new Error(`${ANNOTATION} ${JSON.stringify(name)} ${why}`);
    if (typeof name !== "string" || !HEADER_NAME.test(name)) throw refuse("is no valid name of a header");
    if (!path?.length) throw refuse("must be reached through 'properties' alone");
    if (!HEADER_TYPES.includes(type)) throw refuse("must be on a string, an integer or a boolean");
    const header = `mcp-param-${name.toLowerCase()}`;
    if (mirrored.has(header)) throw refuse("is used twice");
    if (mirrored.size === MAX_HEADERS) throw refuse(`is past the limit of ${MAX_HEADERS} for one tool`);
    mirrored.set(header, path);
  }

  visit(inputSchema, []);
  return mirrored;
}

export function argumentHeaders(mirrored: MirroredArguments | undefined, args: JsonObject): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [header, path] of mirrored ?? []) {
    let value: unknown = args;
    for (const key of path) value = isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
    if (value != null) headers[header] = encode(String(value));
  }
  return headers;
}

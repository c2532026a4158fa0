// Asks a server for its tools. A tool that cannot be offered to a model is left out, and the rest still work.
import type { Client } from "@modelcontextprotocol/client";
import { z } from "zod";
import { describeIssues, messageOf } from "../../common/errors.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { digest } from "../../common/hash.ts";
import { mapTexts } from "../../common/map-json.ts";
import type { ToolDescriptor } from "../../domain/messages.ts";
import { ServerFault } from "./faults.ts";
import { type MirroredArguments, mirroredArguments } from "./headers.ts";
import { toInputSchema } from "./input-schema.ts";

const MAX_TOOLS = 1000;
const MAX_TOOL_CHARACTERS = 256 * 1024;
const MAX_LIST_CHARACTERS = 8 * 1024 * 1024;

export interface ListedTool extends ToolDescriptor {
  repeatable: boolean;
  readOnly: boolean;
  destructive: boolean;
  /** Present where the revision and the transport have such headers. */
  mirrored?: MirroredArguments;
}

export interface Listing {
  tools: ListedTool[];
  broken: { name: string; reason: string }[];
  /** Of all its tools, the broken ones too. */
  names: ReadonlySet<string>;
  /** The characters that the server sent. */
  size: number;
}

const pageSchema = z.object({
  tools: z.array(z.looseObject({ name: z.string().catch("") })),
  nextCursor: z.string().nullish(),
  ttlMs: z.number().catch(Number.POSITIVE_INFINITY),
});

const toolSchema = z.object({
  name: z.string().min(1).max(256),
  description: z.string().nullish(),
  inputSchema: z.record(z.string(), z.unknown()).nullish(),
  annotations: z
    .object({ readOnlyHint: z.unknown(), idempotentHint: z.unknown(), destructiveHint: z.unknown() })
    .partial()
    .nullish(),
});

type RawTool = z.output<typeof pageSchema>["tools"][number];

export interface FetchedTools {
  tools: RawTool[];
  size: number;
  /** The same for two lists only if they give the same listing. */
  content: string;
  mirrorsArguments: boolean;
  /** For how long the server says that the list is fresh. */
  freshMilliseconds: number;
}

/** `redact` is applied to every text in the list, since a server may describe its tools with the key that it was given. */
export async function fetchTools(
  client: Client,
  deadline: number,
  redact?: (text: string) => string,
): Promise<FetchedTools> {
  const tools: RawTool[] = [];
  const mirrorsArguments = client.getProtocolEra() === "modern" && client.transport?.hasPerRequestStream === true;
  let size = 0;
  let freshMilliseconds = Number.POSITIVE_INFINITY;
  let cursor: string | null | undefined;
  do {
    const request = { method: "tools/list", params: cursor ? { cursor } : {} };
    const page = await client.request(request, pageSchema, { timeout: Math.max(1, deadline - performance.now()) });
    size += JSON.stringify(page.tools).length;
    if (tools.length + page.tools.length > MAX_TOOLS) throw new ServerFault(`The server has over ${MAX_TOOLS} tools`);
    if (size > MAX_LIST_CHARACTERS) throw new ServerFault("The server's list of tools is larger than 8 MiB");
    tools.push(...(redact ? (mapTexts(page.tools, redact) as RawTool[]) : page.tools));
    freshMilliseconds = Math.min(freshMilliseconds, page.ttlMs);
    cursor = page.tools.length > 0 ? page.nextCursor : undefined;
  } while (cursor);
  return {
    tools,
    size,
    content: digest([stringifyJson(tools), mirrorsArguments]),
    mirrorsArguments,
    freshMilliseconds,
  };
}

function toTool(raw: RawTool, mirrorsArguments: boolean): ListedTool {
  if (JSON.stringify(raw).length > MAX_TOOL_CHARACTERS) throw new Error("its definition is larger than 256 KiB");
  const { data, error } = toolSchema.safeParse(raw);
  if (error) throw new Error(describeIssues(error.issues));
  return {
    name: data.name,
    description: data.description ?? "",
    inputSchema: toInputSchema(data.inputSchema ?? {}),
    repeatable: data.annotations?.readOnlyHint === true || data.annotations?.idempotentHint === true,
    readOnly: data.annotations?.readOnlyHint === true,
    destructive: data.annotations?.destructiveHint === true && data.annotations.readOnlyHint !== true,
    mirrored: mirrorsArguments ? mirroredArguments(data.inputSchema ?? {}) : undefined,
  };
}

export function toListing({ tools: rawTools, size, mirrorsArguments }: FetchedTools): Listing {
  const listing: Listing = { tools: [], broken: [], names: new Set(rawTools.map(({ name }) => name)), size };
  for (const raw of new Map(rawTools.map((tool) => [tool.name, tool])).values()) {
    try {
      listing.tools.push(toTool(raw, mirrorsArguments));
    } catch (error) {
      listing.broken.push({ name: raw.name.slice(0, 256), reason: messageOf(error).slice(0, 256) });
    }
  }
  return listing;
}

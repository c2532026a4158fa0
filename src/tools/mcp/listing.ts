// Asks a server for its tools. A tool that cannot be offered to a model is left out, and the rest still work.
import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { z } from "zod";
import type { JsonObject } from "../../conversations/messages.ts";
import { ServerFault } from "./faults.ts";

const MAX_TOOLS = 1000;

export interface ListedTool {
  name: string;
  description: string;
  inputSchema: JsonObject;
  repeatable: boolean;
}

export interface Listing {
  tools: ListedTool[];
  broken: { name: string; reason: string }[];
}

const pageSchema = z.object({ tools: z.array(z.looseObject({ name: z.string() })), nextCursor: z.string().nullish() });

const toolSchema = z.object({
  name: z.string().min(1),
  description: z.string().nullish(),
  inputSchema: z.record(z.string(), z.unknown()),
  annotations: z.object({ readOnlyHint: z.unknown(), idempotentHint: z.unknown() }).partial().nullish(),
});

export type RawTool = z.output<typeof pageSchema>["tools"][number];

export async function fetchTools(client: Client, deadline: number): Promise<RawTool[]> {
  const tools: RawTool[] = [];
  let cursor: string | null | undefined;
  do {
    const timeout = Math.max(1, deadline - performance.now());
    const page = await client.request({ method: "tools/list", params: cursor ? { cursor } : {} }, pageSchema, {
      timeout,
    });
    if (tools.length + page.tools.length > MAX_TOOLS) throw new ServerFault(`The server has over ${MAX_TOOLS} tools`);
    tools.push(...page.tools);
    cursor = page.tools.length > 0 ? page.nextCursor : undefined;
  } while (cursor);
  return tools;
}

export function toListing(rawTools: readonly RawTool[]): Listing {
  const listing: Listing = { tools: [], broken: [] };
  for (const raw of new Map(rawTools.map((tool) => [tool.name, tool])).values()) {
    const { data, error } = toolSchema.safeParse(raw);
    if (error) {
      listing.broken.push({ name: raw.name, reason: z.prettifyError(error) });
      continue;
    }
    listing.tools.push({
      name: data.name,
      description: data.description ?? "",
      inputSchema: data.inputSchema,
      repeatable: data.annotations?.readOnlyHint === true || data.annotations?.idempotentHint === true,
    });
  }
  return listing;
}

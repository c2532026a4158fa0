// An MCP server as it is stored. CAIPE reads and writes these documents too.
import { z } from "zod";

export const SERVERS_COLLECTION = "mcp_servers";

export const mcpServerSchema = z.object({
  _id: z.string(),
  name: z.string(),
  description: z.string().default(""),
  transport: z.enum(["stdio", "sse", "http"]),
  endpoint: z.string().optional(),
  command: z.string().optional(),
  args: z.array(z.string()).default([]),
  env: z.record(z.string(), z.string()).default({}),
  enabled: z.boolean().default(true),
  updated_at: z.coerce.date().optional(),
});

export type McpServer = z.output<typeof mcpServerSchema>;

export function parseStoredServer(document: object): z.ZodSafeParseResult<McpServer> {
  return mcpServerSchema.safeParse(Object.fromEntries(Object.entries(document).filter(([, value]) => value != null)));
}

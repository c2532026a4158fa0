import { integer, seconds } from "./fields.ts";

export const mcpSettings = {
  HARNESS_ENGINE_MCP_CONNECT_SECONDS: seconds(0.1, 3600)
    .default(20)
    .describe("How long an MCP server may take to connect and list its tools."),
  HARNESS_ENGINE_MCP_CALL_SECONDS: seconds(0.1, 86_400).default(900).describe("How long an MCP tool call may take."),
  HARNESS_ENGINE_MCP_MAX_MESSAGE_BYTES: integer(1024)
    .default(64 * 1024 * 1024)
    .describe("The largest message, such as a tool result, that an MCP server may send."),
  HARNESS_ENGINE_MCP_MAX_SESSIONS: integer(1).default(2000).describe("Open sessions with HTTP and SSE servers."),
  HARNESS_ENGINE_MCP_MAX_PROCESSES: integer(1).default(32).describe("Running `stdio` servers."),
};

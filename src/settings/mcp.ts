import { DAY_SECONDS } from "../common/day.ts";
import { commaList, flag, integer, seconds } from "./fields.ts";
import type { Environment } from "./settings.ts";

export const mcpSettings = {
  HARNESS_ENGINE_MCP_CONNECT_SECONDS: seconds(0.1, 3600)
    .default(20)
    .describe("How long an MCP server may take to connect and list its tools."),
  HARNESS_ENGINE_MCP_CALL_SECONDS: seconds(0.1, DAY_SECONDS)
    .default(900)
    .describe("How long an MCP tool call may take."),
  HARNESS_ENGINE_MCP_MAX_MESSAGE_BYTES: integer(1024, 256 * 1024 * 1024)
    .default(64 * 1024 * 1024)
    .describe("The largest message, such as a tool result, that an MCP server may send."),
  HARNESS_ENGINE_MCP_MAX_SESSIONS: integer(1).default(2000).describe("Open sessions with HTTP and SSE servers."),
  HARNESS_ENGINE_MCP_MAX_PROCESSES: integer(1).default(32).describe("Running `stdio` servers."),
  HARNESS_ENGINE_MCP_ALLOWED_VARIABLES: commaList
    .prefault("GITHUB_PERSONAL_ACCESS_TOKEN,GITLAB_PERSONAL_ACCESS_TOKEN,WEBEX_TOKEN")
    .describe("The engine's environment variables that admins may pass on to MCP servers."),
  SSL_VERIFY: flag.default(true).describe("`false` accepts any MCP server's certificate, if there is no CA file."),
};

const INHERITED_VARIABLES = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];

/** All of the engine's environment that MCP servers can be given. */
export interface McpEnvironment {
  /** What every `stdio` server starts with. */
  inherited: Environment;
  /** What a server's document may ask for by name. */
  allowed: Environment;
}

export function mcpEnvironment(environment: Environment, allowedNames: readonly string[]): McpEnvironment {
  const pick = (names: readonly string[]): Environment =>
    Object.fromEntries(names.map((name) => [name, environment[name]?.trim()]));
  return { inherited: pick(INHERITED_VARIABLES), allowed: pick(allowedNames) };
}

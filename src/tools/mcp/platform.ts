// What the platform around the engine adds to the use of an MCP server.
import type { Agent } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Tool } from "../../domain/tool.ts";
import type { CredentialSource, McpServer } from "./server.ts";

export interface PersonalCredentials {
  /** Headers, or environment variables for a `stdio` server. */
  values: [name: string, value: string][];
  usesCallerToken: boolean;
}

interface Route {
  /** A gateway's address for the server. It is called in place of the endpoint, with the caller's token. */
  gateway?: URL;
  /** Headers that name the agent, made anew for each request. */
  agentHeaders?(): Record<string, string>;
}

export interface McpPlatform {
  /** A server's `credential_sources`, or the platform's default for it. */
  credentialSourcesOf(server: McpServer): CredentialSource[];
  /** A sentence for each of the server's own `credential_sources` that this deployment never sends. */
  credentialFaultsOf(server: McpServer): string[];
  /** What those sources give for this caller. Rejects with a `ServerFault`. */
  credentialsFor(server: McpServer, caller: Caller, isProbe: boolean): Promise<PersonalCredentials>;
  mayUseCallerToken(server: McpServer): boolean;
  /** A probe has no agent. */
  route(server: McpServer, endpoint: URL, agentId: string | undefined): Route;
  /** The server's tools, limited to the data that this agent was given. */
  confine(server: McpServer, tools: Tool[], agent: Agent): Tool[];
}

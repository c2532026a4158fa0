// Which of a server's tools an agent gets, and which of them the server's owner makes wait for approval.

import { firstFew } from "../../common/first-few.ts";
import { DECISIONS } from "../../domain/agent.ts";
import { incarnationOf } from "../../domain/incarnation.ts";
import type { Tool, ToolSet } from "../../domain/tool.ts";
import { isAmong, namesOf, withoutPrefix } from "../../domain/tool-names.ts";
import { consequence } from "../misnamed.ts";
import { serverGate } from "./gate.ts";
import type { Listing } from "./listing.ts";
import type { McpServer } from "./server.ts";
import type { BoundServer } from "./target.ts";

const MAX_SHOWN = 5;

const shown = (items: readonly string[]): string => firstFew(items, MAX_SHOWN);
const quoted = (names: readonly string[]): string => shown(names.map((name) => `'${name}'`));

const requiredNames = ({ require_approval }: McpServer): string[] => serverGate(require_approval).tools;

function misnamedApprovals(server: McpServer, { names }: Listing): string[] {
  return requiredNames(server).filter((name) => name !== "*" && !isAmong(names, server._id, name));
}

/** The gate is part of the tool, so no agent's rules can lift it. */
export function withRequiredApprovals(tools: Tool[], server: BoundServer, listing: Listing): Tool[] {
  const required = new Set(requiredNames(server));
  const isMisnamed = misnamedApprovals(server, listing).length > 0;
  const waits = (tool: Tool): boolean =>
    required.has("*") || namesOf(tool).some((name) => required.has(name)) || (isMisnamed && !tool.readOnly);
  const { approvers } = serverGate(server.require_approval);
  const notifies = server.notify?.length ? { id: server._id, incarnation: incarnationOf(server.holder) } : undefined;
  return tools.map((tool) => (waits(tool) ? { ...tool, gate: () => DECISIONS, approvers, notifies } : tool));
}

/** `allowed` is the agent's list for this server. An empty one means all of its tools. */
export function selectTools(tools: Tool[], allowed: readonly string[], server: McpServer, listing: Listing): ToolSet {
  const { _id: id } = server;
  const wanted = new Set(allowed.map((name) => (listing.names.has(name) ? name : withoutPrefix(id, name))));
  const isAllowed = (name: string): boolean => wanted.size === 0 || wanted.has(name);
  const broken = listing.broken
    .filter(({ name }) => isAllowed(name))
    .map(({ name, reason }) => `'${name}' (${reason})`);
  const unknown = allowed.filter((name) => !isAmong(listing.names, id, name));
  const misnamed = misnamedApprovals(server, listing);
  const unavailable = [
    broken.length > 0 && `MCP server '${id}' has ${broken.length} tool(s) that cannot be used: ${shown(broken)}`,
    unknown.length > 0 && `MCP server '${id}' does not list ${quoted(unknown)}, which \`allowed_tools\` names.`,
  ].filter((line) => line !== false);
  const fault = `MCP server '${id}' does not list ${quoted(misnamed)}, which its \`require_approval\` names.`;
  return {
    tools: tools.filter((tool) => isAllowed(tool.origin.name)),
    warnings: misnamed.length > 0 ? [...unavailable, fault + consequence([id])] : unavailable,
    unavailable,
  };
}

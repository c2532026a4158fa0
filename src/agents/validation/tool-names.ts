// The names of tools in an agent, checked against what its MCP servers list.
import { setTimeout as sleep } from "node:timers/promises";
import type { Access } from "../../access/access.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Listed } from "../../domain/tool.ts";
import { BUILTIN, isAmong, withoutPrefix } from "../../domain/tool-names.ts";
import { type AgentReader, agentIfAny } from "../../store/agent-reader.ts";
import type { Store } from "../../store/store.ts";
import { SERVERS_COLLECTION } from "../../tools/mcp/server.ts";
import type { McpSource } from "../../tools/mcp/source.ts";
import { misnamings, namesServerTools, suggestion } from "../../tools/misnamed.ts";
import type { Draft } from "./draft.ts";
import { type Finding, noEffect, removal } from "./findings.ts";

/** A server that is slow or down does not hold up a save. Each run checks the names again. */
const PATIENCE_MILLISECONDS = 2000;
const MAX_UNKNOWN_TOOLS = 20;

export interface ToolNameParts {
  store: Store;
  access: Access;
  agents: AgentReader;
  mcp: Pick<McpSource, "toolNames">;
}

/** Only servers that the caller may use are asked, and only if the agent names a tool of theirs. */
async function listedFor(parts: ToolNameParts, draft: Draft, caller: Caller, agentId?: string): Promise<Listed> {
  const { store, access, agents, mcp } = parts;
  const isGuarded = namesServerTools(draft);
  const references = isGuarded ? (draft.subagents ?? []) : [];
  const found = await Promise.all(references.map(({ agent_id }) => agentIfAny(agents, agent_id)));
  const subagents = found.filter((agent) => agent !== undefined);
  const mayDelegate = await access.allows(caller, "use", "agent", subagents);
  const grants = [draft, ...subagents.filter((_, at) => mayDelegate[at])].flatMap(({ allowed_tools = {} }) =>
    Object.entries(allowed_tools),
  );
  const listed = new Map<string, ReadonlySet<string> | undefined>(grants.map(([id]) => [id, undefined]));
  const ids = grants.flatMap(([id, allowed]) => ((isGuarded ? allowed : Array.isArray(allowed)) ? [id] : []));
  if (ids.length === 0) return listed;
  const servers = await store.collection(SERVERS_COLLECTION).find({ where: { _id: { $in: ids } } });
  const mayUse = await access.allows(caller, "use", "mcp_server", servers);
  const asking = servers
    .filter((_, at) => mayUse[at])
    .map(async ({ _id }) => listed.set(_id, await mcp.toolNames(_id, caller, agentId)));
  await Promise.race([Promise.all(asking), sleep(PATIENCE_MILLISECONDS, undefined, { ref: false })]);
  return listed;
}

function unknownTools({ allowed_tools = {} }: Draft, listed: Listed): Finding[] {
  const unknown = Object.entries(allowed_tools).flatMap(([server, allowed]) => {
    const known = listed.get(server);
    if (!known || !Array.isArray(allowed)) return [];
    return allowed.flatMap((name, at) => (isAmong(known, server, name) ? [] : [{ server, known, name, at }]));
  });
  // There is no fix, since removing the last name of a list would allow all of the server's tools.
  return unknown.slice(0, MAX_UNKNOWN_TOOLS).map(({ server, known, name, at }) => ({
    code: "unknown_tool",
    path: ["allowed_tools", server, at],
    message: `'${server}' has no tool '${name}'.${suggestion(withoutPrefix(server, name), known)}`,
    warning: true,
  }));
}

/** Rules for a tool that the agent is not given. One of its subagents may be. */
function idleRules({ interrupt_on = {}, allowed_tools = {}, subagents = [] }: Draft, listed: Listed): Finding[] {
  if (subagents.length > 0) return [];
  return Object.entries(interrupt_on).flatMap(([server, rules]) => {
    const [allowed, known] = [allowed_tools[server], listed.get(server)];
    if (server === BUILTIN || !Array.isArray(allowed) || allowed.length === 0) return [];
    const given = new Set(["*", ...allowed, ...allowed.map((name) => withoutPrefix(server, name))]);
    return Object.keys(rules)
      .filter((name) => rules[name] && !isAmong(given, server, name) && (!known || isAmong(known, server, name)))
      .map((name) => {
        const path = ["interrupt_on", server, name];
        const message = `This approval rule covers nothing: \`allowed_tools\` has no tool '${name}'.`;
        return noEffect(path, message, removal(path));
      });
  });
}

export async function toolNameFindings(
  parts: ToolNameParts,
  draft: Draft,
  caller: Caller,
  agentId: string | undefined,
): Promise<Finding[]> {
  if (!draft.allowed_tools) return [];
  const listed = await listedFor(parts, draft, caller, agentId);
  const misnamed = misnamings(draft, listed).map(({ path, servers, message }): Finding => {
    // Removing a rule that was meant for a tool would leave that tool unguarded, so only an idle one has a fix.
    return servers.length > 0
      ? { code: "unknown_tool", path, message, warning: true }
      : noEffect(path, message, removal(path));
  });
  return [...misnamed, ...idleRules(draft, listed), ...unknownTools(draft, listed)];
}

// An agent may be edited while one of its turns waits. The turn keeps the prompt and the model that it began with, but
// whatever the edit took away is gone at once. Approval rules and middleware are not merged: both versions' apply.

import type { Agent } from "../domain/agent.ts";
import { commonNetwork } from "../domain/network.ts";
import { builtinsOf } from "../tools/builtin/catalog.ts";
import { hasTool, STANDARD_TOOL_NAMES, switched } from "../tools/builtin/standard.ts";
import { addedReach, addedTools, workflowsOf } from "./reach.ts";

type Limits = NonNullable<Agent["limits"]>;

function commonTools(running: Agent, latest: Agent): Agent["allowed_tools"] {
  const common = Object.entries(running.allowed_tools).map(([server, allowed]) => {
    const now = Object.hasOwn(latest.allowed_tools, server) && latest.allowed_tools[server];
    const revoked = addedTools(now, allowed);
    if (revoked === true) return [server, now];
    if (revoked.length === 0) return [server, allowed];
    const left = (allowed as string[]).filter((name) => !revoked.includes(name));
    // An empty list would mean all of the server's tools.
    return [server, left.length > 0 && left];
  });
  return Object.fromEntries(common);
}

function commonBuiltins(running: Agent, latest: Agent): Agent["builtin_tools"] {
  const toolsIn = (settings: string[]): string[] => settings.map((setting) => setting.split(".")[0] as string);
  const [narrowed, widened] = [toolsIn(addedReach(latest, running)), toolsIn(addedReach(running, latest))];
  const stillEnabled = builtinsOf(latest.builtin_tools ?? {}).enabled;
  const workflows = workflowsOf(running).filter((id) => workflowsOf(latest).includes(id));
  const off = STANDARD_TOOL_NAMES.filter((name) => !hasTool(running, name) || !hasTool(latest, name));
  const tools: NonNullable<Agent["builtin_tools"]> = { ...running.builtin_tools, ...switched(off, false), workflows };
  for (const id of builtinsOf(running.builtin_tools ?? {}).enabled.keys()) {
    // Where each version reaches something that the other does not, neither's settings are safe.
    if (!stillEnabled.has(id) || (narrowed.includes(id) && widened.includes(id))) tools[id] = { enabled: false };
    else if (narrowed.includes(id)) tools[id] = latest.builtin_tools?.[id];
  }
  return tools;
}

function lowerLimits(running: Limits = {}, latest: Limits = {}): Limits {
  const names = Object.keys({ ...running, ...latest }) as (keyof Limits)[];
  return Object.fromEntries(names.map((name) => [name, Math.min(running[name] ?? Infinity, latest[name] ?? Infinity)]));
}

/** `running` is `began` with the turn's override. What only the override added is not the edit's to take away. */
export function stricter(running: Agent, began: Agent, latest: Agent): Agent {
  const delegatesTo = ({ subagents }: Agent, id: string): boolean => subagents.some(({ agent_id }) => agent_id === id);
  return {
    ...running,
    allowed_tools: commonTools(running, latest),
    builtin_tools: commonBuiltins(running, latest),
    client_tools: running.client_tools && latest.client_tools,
    subagents: running.subagents.filter(({ agent_id: id }) => delegatesTo(latest, id) || !delegatesTo(began, id)),
    skills: running.skills.filter((id) => latest.skills.includes(id) || !began.skills.includes(id)),
    datasource_ids: latest.datasource_ids,
    rag_collection_ids: latest.rag_collection_ids,
    memory: latest.memory,
    workspace: {
      ...(latest.workspace.persistence === "none" ? latest.workspace : running.workspace),
      network: commonNetwork(running.workspace.network, latest.workspace.network),
    },
    harness_bindings: latest.harness_bindings,
    approval_policy: running.approval_policy === "never" ? latest.approval_policy : running.approval_policy,
    limits: lowerLimits(running.limits, latest.limits),
  };
}

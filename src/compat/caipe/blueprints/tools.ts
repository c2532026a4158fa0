// A blueprint's `tools`, to and from an agent's `allowed_tools` and `interrupt_on`.
import { isDeepStrictEqual } from "node:util";
import { workflowsOf } from "../../../agents/reach.ts";
import type { Draft } from "../../../agents/validation/draft.ts";
import type { Agent } from "../../../domain/agent.ts";
import { builtinsOf } from "../../../tools/builtin/catalog.ts";
import type { Blueprint, BlueprintNotes } from "./schema.ts";

export type NotedAgent = Draft & { blueprint?: BlueprintNotes };
type Tools = Blueprint["tools"];
type Allowed = Agent["allowed_tools"];
type Rules = Agent["interrupt_on"][string];

/** The servers whose tools a blueprint's approval policy is about. */
function governed({ allowed_tools: allowed = {}, builtin_tools = {} }: Draft): string[] {
  const servers = Object.keys(allowed).filter((id) => allowed[id]);
  const hasBuiltins = builtinsOf(builtin_tools).enabled.size > 0 || workflowsOf({ builtin_tools }).length > 0;
  return hasBuiltins ? [...servers, "builtin"] : servers;
}

const gatesAll = (rules: Rules = {}): boolean => "*" in rules && Object.values(rules).every(Boolean);

function toolIdsOf(allowed: Allowed): string[] {
  return Object.entries(allowed).flatMap(([server, names]) => {
    if (!names) return [];
    return names === true || names.length === 0 ? [`${server}.*`] : names.map((name) => `${server}.${name}`);
  });
}

/** A `tool_id` is `<server>.<tool>`, or `<server>.*` or just `<server>` for all of a server's tools. */
function allowedBy(bindings: Tools["bindings"], before: Allowed): Allowed {
  const dotted = Object.keys(before).sort((one, other) => other.length - one.length);
  const allowed = new Map<string, boolean | string[]>(Object.entries(before).filter(([, names]) => !names));
  for (const { tool_id: id } of bindings) {
    const server = dotted.find((known) => `${id}.`.startsWith(`${known}.`)) ?? (id.split(".")[0] as string);
    const [name, names] = [id.slice(server.length + 1) || "*", allowed.get(server) || []];
    allowed.set(server, name === "*" || names === true ? true : [...new Set([...names, name])]);
  }
  return Object.fromEntries(allowed);
}

export function viewTools(agent: NotedAgent): Tools {
  const { allowed_tools: allowed = {}, interrupt_on: gates = {}, approval_policy: policy, blueprint } = agent;
  const noted = blueprint?.tools;
  const isCurrent = noted && isDeepStrictEqual(toolIdsOf(allowedBy(noted.bindings, allowed)), toolIdsOf(allowed));
  const bindings = isCurrent ? noted.bindings : toolIdsOf(allowed).map((tool_id) => ({ tool_id, revision: null }));
  const servers = governed(agent);
  const rules = servers.map((server) => gates[server]);
  const isAlways =
    servers.length === 0 ? policy === "rules_only" && noted?.approval_policy === "always" : rules.every(gatesAll);
  if (isAlways) return { bindings, approval_policy: "always" };
  const isNever = policy === "never" && !rules.some((one) => Object.values(one ?? {}).some(Boolean));
  return { bindings, approval_policy: isNever ? "never" : "sensitive_only" };
}

/** The agent's fields for a blueprint's `tools`. Approval rules for single tools stay, unless the policy contradicts them. */
export function toolFields({ bindings, approval_policy: policy }: Tools, before: NotedAgent): Draft {
  const allowed = allowedBy(bindings, before.allowed_tools ?? {});
  const gates = new Map(Object.entries(before.interrupt_on ?? {}));
  const wasAlways = viewTools(before).approval_policy === "always";
  const servers = governed({ ...before, allowed_tools: allowed });
  // Every agent has built-in tools, such as `write_file`, whether or not it names any.
  for (const server of new Set([...servers, "builtin"])) {
    const rules = Object.entries(gates.get(server) ?? {});
    if (policy === "always") gates.set(server, Object.fromEntries([["*", true], ...rules.filter(([, rule]) => rule)]));
    else if (policy === "never" && servers.includes(server)) gates.delete(server);
    else if (wasAlways) gates.set(server, Object.fromEntries(rules.filter(([name]) => name !== "*")));
  }
  const approval_policy = policy === "always" ? "rules_only" : policy;
  return { allowed_tools: allowed, interrupt_on: Object.fromEntries(gates), approval_policy };
}

// Which calls wait for a person, and which decisions that person is offered.

import { type Agent, DECISIONS, type DecisionKind } from "../domain/agent.ts";
import type { Verdict } from "../domain/facts.ts";
import type { JsonObject } from "../domain/messages.ts";
import { type Ruled, rulersOf } from "../domain/scope.ts";
import type { ToolOutline } from "../domain/tool.ts";
import { namesOf } from "../domain/tool-names.ts";

export type Rule = Agent["interrupt_on"][string][string];

type Decisions = readonly DecisionKind[];

export function decisionsOf(rule: Rule | undefined): Decisions | undefined {
  return rule === true ? DECISIONS : rule ? rule.allowed_decisions : undefined;
}

/** The decisions that every one of these gates offers. A call can always be rejected if they have none in common. */
function strictest(gates: readonly (Decisions | undefined)[]): Decisions | undefined {
  const [first, ...others] = gates.filter((gate) => gate !== undefined);
  if (!first || others.length === 0) return first;
  const common = first.filter((decision) => others.every((gate) => gate.includes(decision)));
  return common.length > 0 ? common : ["reject"];
}

/** What a server's rules in `interrupt_on` say about the tool that has these names, if anything. */
export function ruleOf(rules: [name: string, rule: Rule][], names: readonly string[]): Rule | undefined {
  const named = strictest(rules.map(([key, rule]) => (names.includes(key) ? decisionsOf(rule) : undefined)));
  const [, last] = rules.findLast(([key]) => names.includes(key) || key === "*") ?? [];
  // The last rule that fits counts, but neither a `*` nor a tool's other name loosens a gate that names the tool.
  const gate = named && strictest([named, decisionsOf(last)]);
  return gate ? { allowed_decisions: [...gate] } : last;
}

/** `execute` can delete any of the agent's files, so it waits for a person unless the agent says otherwise. */
export function waivesExecute({ interrupt_on, approval_policy }: Agent): boolean {
  return approval_policy === "never" || ruleOf(Object.entries(interrupt_on.builtin ?? {}), ["execute"]) === false;
}

/** The names of tools that any rule which binds a scope gates under `server`. */
export function gatedNames(scope: Ruled, server: string): string[] {
  const rules = rulersOf(scope).flatMap(({ interrupt_on }) => Object.entries(interrupt_on[server] ?? {}));
  return [...new Set(rules.flatMap(([name, rule]) => (rule ? [name] : [])))];
}

/** The decisions to offer for a call, or undefined if it needs none. Of all the rules that bind it, the strictest count. */
export function gateOf(scope: Ruled, tool: ToolOutline, args: JsonObject): Decisions | undefined {
  // A form is not an approval, so the agents above have no say in it.
  const agents = rulersOf(tool.kind === "form" ? { ...scope, parent: undefined } : scope);
  return strictest(agents.map((agent) => gateBy(agent, tool, args)));
}

/** Whether the rules, which may have been edited while a call waited, offer the approval that was then given. */
export function stillAllows(scope: Ruled, tool: ToolOutline, args: JsonObject, verdict: Verdict): boolean {
  if (tool.kind === "form" || verdict.outcome !== "approved") return true;
  return gateOf(scope, tool, args)?.includes(verdict.args ? "edit" : "approve") ?? true;
}

function gateBy(agent: Agent, tool: ToolOutline, args: JsonObject): Decisions | undefined {
  const rules = Object.entries(agent.interrupt_on[tool.origin.server] ?? {});
  const isSensitive = tool.destructive && agent.approval_policy === "sensitive_only";
  // A form that nobody is asked to fill is of no use, so it pauses unless a rule says not to.
  const rule = (ruleOf(rules, namesOf(tool)) ?? tool.kind === "form") || isSensitive;
  return decisionsOf(rule) ?? tool.gate?.(args);
}

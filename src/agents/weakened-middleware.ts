// Whether one list of middleware keeps the limits and PII rules of another.
import type { Agent } from "../domain/agent.ts";
import type { JsonObject } from "../domain/messages.ts";
import { middlewareInForce } from "../models/policies/sources.ts";

/** Of the strategies for personal data, how little each lets through. `mask` and `hash` each show what the other hides. */
const STRICTNESS: Record<string, number> = { mask: 0, hash: 0, redact: 1, block: 2 };

type Guarded = Pick<Agent, "features">;

function paramsOf(agent: Guarded, type: string): JsonObject[] {
  return middlewareInForce(agent).flatMap(({ kind, params }) => (kind.key === type ? [params] : []));
}

function keepsLimit(before: JsonObject, after: JsonObject): boolean {
  // A limit that names no tool counts all but `task`.
  const counts = after.tool_name ? after.tool_name === before.tool_name : before.tool_name !== "task";
  return counts && Number(after.run_limit) <= Number(before.run_limit);
}

function keepsRule(before: JsonObject, after: JsonObject | undefined): boolean {
  if (!after || after.pii_type !== before.pii_type) return false;
  const strictness = ({ strategy }: JsonObject): number => STRICTNESS[String(strategy)] ?? 0;
  return after.strategy === before.strategy || strictness(after) > strictness(before);
}

/** Describes each guard of `base` that `agent` lacks or has loosened. */
export function weakenedMiddleware(base: Guarded, agent: Guarded): string[] {
  const limits = ["model_call_limit", "tool_call_limit"].flatMap((type) => {
    const kept = paramsOf(agent, type);
    return paramsOf(base, type)
      .filter((before) => !kept.some((after) => keepsLimit(before, after)))
      .map(({ run_limit, tool_name }) => `${type} of ${run_limit}${tool_name ? ` for '${tool_name}'` : ""}`);
  });
  // The base's rules must come first: a rule before them could mask a value so that they no longer find it.
  const rules = paramsOf(agent, "pii");
  const lost = paramsOf(base, "pii").filter((before, at) => !keepsRule(before, rules[at]));
  return [...limits, ...lost.map(({ pii_type }) => `pii rule for '${pii_type}'`)];
}

/** A list of middleware replaces the default one. The default limit on model calls stays, unless the list sets one. */
export function withDefaultLimit(base: Agent, agent: Agent): Agent {
  const listed = agent.features?.middleware ?? [];
  const type = "model_call_limit";
  if (base.features?.middleware.length || listed.length === 0 || listed.some((entry) => entry.type === type))
    return agent;
  return { ...agent, features: { middleware: [...listed, { type, enabled: true, params: {} }] } };
}

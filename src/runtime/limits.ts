// An agent's `limits`. They count over the whole turn, and what a subagent uses counts towards its parent's too.
import type { EngineError } from "../common/errors.ts";
import { stringifyJson } from "../common/exact-json.ts";
import type { ToolCall } from "../domain/messages.ts";
import { RunFailure } from "../domain/policy.ts";
import { rootOf, type Scope } from "../domain/scope.ts";
import { fault } from "./scope-fault.ts";

/** For an agent that sets no limit of its own. */
const MAX_TOOL_CALLS = 10_000;
const MAX_CALLS_AT_ONCE = 256;
const MAX_CALL_CHARACTERS = 1_000_000;
const LONGEST_TIMER_MILLISECONDS = 2 ** 31 - 1;

function reached(scope: Scope, limit: number, unit: string): EngineError {
  const who = scope.parent ? "subagent" : "run";
  return fault(scope, "run_limit_exceeded", `The ${who} reached its limit of ${limit} ${unit}`);
}

function enforceTimeLimit(scope: Scope, milliseconds: number): void {
  const maxSeconds = scope.agent.limits?.max_run_seconds ?? Infinity;
  if (milliseconds >= maxSeconds * 1000) throw reached(scope, maxSeconds, "seconds");
}

/** Bounds a message's calls: they all run at once, and a pause stores several copies of them in one entry. */
export function requireBounded(calls: readonly ToolCall[]): void {
  if (calls.length <= MAX_CALLS_AT_ONCE && stringifyJson(calls).length <= MAX_CALL_CHARACTERS) return;
  const limits = `${MAX_CALLS_AT_ONCE} tool calls, or ${MAX_CALL_CHARACTERS} characters of them`;
  throw new RunFailure("run_limit_exceeded", `A reply of the model had more than ${limits}`);
}

/** Called before the calls that a model has asked for start. */
export function enforceCallLimits(scope: Scope): void {
  if (scope.parent) enforceCallLimits(scope.parent);
  const { toolCalls, milliseconds } = scope.tally();
  const maxCalls = scope.agent.limits?.max_tool_calls ?? MAX_TOOL_CALLS;
  if (toolCalls > maxCalls) throw reached(scope, maxCalls, "tool calls");
  enforceTimeLimit(scope, milliseconds);
}

/** Called before each model call, since what one will cost is not known until it has ended. */
export function enforceStepLimits(scope: Scope, turnTokens = Infinity): void {
  const { parent, agent } = scope;
  if (parent) enforceStepLimits(parent, turnTokens);
  const { tokens, milliseconds } = scope.tally();
  const maxTokens = Math.min(agent.limits?.max_run_tokens ?? Infinity, parent ? Infinity : turnTokens);
  if (tokens >= maxTokens) throw reached(scope, maxTokens, "tokens");
  enforceTimeLimit(scope, milliseconds);
}

/** Runs a subagent's work, and aborts `controller` if the run stops or the subagent's time is up meanwhile. */
export async function withinTimeLimit<Result>(
  scope: Scope,
  controller: AbortController,
  work: () => Promise<Result>,
): Promise<Result> {
  const above = rootOf(scope).signal;
  const maxSeconds = scope.agent.limits?.max_run_seconds ?? Infinity;
  const left = maxSeconds * 1000 - scope.tally().milliseconds;
  const onTimeUp = (): void => controller.abort(reached(scope, maxSeconds, "seconds"));
  const onStop = (): void => controller.abort(above.reason);
  above.throwIfAborted();
  above.addEventListener("abort", onStop);
  const timer = left <= LONGEST_TIMER_MILLISECONDS ? setTimeout(onTimeUp, Math.max(left, 0)) : undefined;
  try {
    return await work();
  } catch (error) {
    // A call that is cut off fails with an error of its own, which does not say why.
    throw controller.signal.reason ?? error;
  } finally {
    clearTimeout(timer);
    above.removeEventListener("abort", onStop);
  }
}

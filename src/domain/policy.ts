import { EngineError } from "../common/errors.ts";
import type { JsonObject, ToolResult } from "./messages.ts";
import type { DeltaSink, ModelCall, ModelReply, ModelRequest } from "./model.ts";
import type { Scope } from "./scope.ts";
import type { CallContext, Tool, ToolOutline } from "./tool.ts";

export interface ToolInvocation {
  tool: Tool;
  args: JsonObject;
  context: CallContext;
}

export type ToolRun = (invocation: ToolInvocation) => Promise<ToolResult>;

/**
 * Wraps one scope's model calls and tool calls, on every harness alike: retries, limits, condensed history. Throwing a
 * `RunFailure` fails the run. A tool policy never sees a delegation.
 */
export interface Policy {
  /** Asked before each model call, of this agent and of its subagents. A text ends that agent's work, as its answer. */
  endTurn?(): string | undefined;
  /**
   * Asked before each call is gated, of this agent and of its subagents. A result stands in for running the call.
   * `ahead` has the tools of the same message that will start before it.
   */
  refuseCall?(tool: ToolOutline, ahead: readonly ToolOutline[]): ToolResult | undefined;
  model?(request: ModelRequest, sink: DeltaSink, next: ModelCall): Promise<ModelReply>;
  tool?(invocation: ToolInvocation, next: ToolRun): Promise<ToolResult>;
}

/** Gives the policies of a scope, outermost first. */
export type PolicySource = (scope: Scope) => Policy[];

/** Ends the run as failed, with a code and a message that the client may see. */
export class RunFailure extends EngineError {
  constructor(code: string, message: string, options?: ErrorOptions) {
    super(422, message, { code, cause: options?.cause });
  }
}

/** A refusal that is the fault of the agent or the message, not of the caller's rights or the engine's state. */
export function isAgentFailure(error: unknown): error is EngineError & { code: string } {
  return error instanceof RunFailure || (error instanceof EngineError && error.code === "model_misconfigured");
}

export function wrapModel(policies: readonly Policy[], call: ModelCall): ModelCall {
  return policies.reduceRight<ModelCall>(
    (next, { model }) => (model ? (request, sink) => model(request, sink, next) : next),
    call,
  );
}

export function wrapTools(policies: readonly Policy[]): ToolRun {
  return policies.reduceRight<ToolRun>(
    (next, { tool }) => (tool ? (invocation) => tool(invocation, next) : next),
    ({ tool, args, context }) => tool.run(args, context),
  );
}

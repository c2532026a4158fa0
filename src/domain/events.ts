// The one vocabulary of a run's events.

import { stringifyJson } from "../common/exact-json.ts";
import type { JsonObject, Namespace } from "./messages.ts";
import type { ModelChoice, Usage } from "./model.ts";
import type { InterruptView, RequestOutcome, Retry, SteeringView, ToolDetail, ToolPart } from "./views.ts";

interface EventData {
  /** `typed` is set if the answer must fit an output schema. */
  "run.started": { harness_id: string; agent_version: number; binding_id: string; typed?: true };
  "content.delta": { text: string; namespace: Namespace };
  "reasoning.delta": { text: string; namespace: Namespace };
  /** Ends each model call. */
  "usage.updated": { usage: Usage; model: ModelChoice; duration_ms: number; namespace: Namespace };
  /** A model call has failed, and is made again after `wait_ms`. */
  "model.retrying": Retry & { message: string; namespace: Namespace };
  "tool.started": {
    tool_call_id: string;
    tool_name: string;
    arguments: JsonObject;
    namespace: Namespace;
    /** The client runs this tool, once an interrupt asks it to. */
    client?: true;
  };
  /** What a coding harness did in a call. It replaces a detail of the same id, and may follow the call's result. */
  "tool.detailed": { tool_call_id: string; detail: ToolDetail; namespace: Namespace };
  "tool.completed": {
    tool_call_id: string;
    result: string;
    is_error: boolean;
    outcome?: ToolPart["outcome"];
    namespace: Namespace;
  };
  /** A message that was sent during the run is stored. */
  "steering.received": SteeringView;
  /** The model's next call has every such message so far. */
  "steering.read": Record<string, never>;
  /** A sandbox read from a host, or tried to reach one. A request that may change something is a tool call instead. */
  "request.completed": RequestOutcome & { namespace: Namespace };
  /** A program's setup has to run first, in this turn or in another that this one waits for. */
  "setup.started": { namespace: Namespace };
  /** Only in the turn of a caller who may edit the agent. */
  "setup.output": { text: string; namespace: Namespace };
  "setup.ended": { succeeded: boolean; duration_ms: number; namespace: Namespace };
  warning: { message: string; code?: string; namespace: Namespace };
  "interrupt.requested": InterruptView;
  "run.completed": { output?: unknown };
  "run.paused": { interrupt_id: string };
  "run.cancelled": Record<string, never>;
  "run.failed": { code: string; message: string };
}

export type EventType = keyof EventData;
export type DeltaType = "content.delta" | "reasoning.delta";
export type NewEvent = { [Type in EventType]: { type: Type; data: EventData[Type] } }[EventType];
/** `at` is in Unix milliseconds. */
export type RunEvent = NewEvent & { sequence: number; at: number };

export const HARNESS_FAILED = "Harness execution failed; inspect the correlated server trace";

/** The code of the warning that a model said nothing and called no tool. */
export const EMPTY_REPLY = "empty_reply";

/** The code of the warning that an answer did not fit its schema, and of the failure if none does. */
export const OUTPUT_MISMATCH = "output_mismatch";

/** The code of the warning that a provider ended a reply early. */
export const REPLY_TRUNCATED = "reply_truncated";

export const DURABILITY_UNCERTAIN = {
  code: "thread_durability_uncertain",
  message: "The run was interrupted, and its last step may not have been stored. Nothing was repeated.",
} as const;

/** In characters, roughly. */
export function sizeOf({ data }: NewEvent): number {
  if ("text" in data) return data.text.length;
  return "result" in data ? data.result.length : stringifyJson(data).length;
}

export function isTerminal({ type }: NewEvent): boolean {
  return type !== "run.started" && type.startsWith("run.");
}

/** A program's answer is what it prints, so the end of one of its model calls is no break in that. */
export const printsItsAnswer = ({ harness_id }: EventData["run.started"]): boolean => harness_id === "program";

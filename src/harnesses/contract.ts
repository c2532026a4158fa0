// What an adapter implements, and all that it may import of the engine.
import type { AssistantMessage, JsonObject, Message, ToolDescriptor, ToolResult } from "../conversations/messages.ts";
import type { DeltaSink, ModelChoice, ModelOptions, Usage } from "../models/model.ts";

export type * from "../conversations/messages.ts";

/** How a harness shapes a model call. The messages are always the engine's transcript, which no SDK can mangle. */
export interface ModelStep {
  /** The turn's system prompt, with whatever guidance the SDK adds to it. */
  system: string;
  options?: ModelOptions;
}

/**
 * One stretch of an agent's loop. It ends with a message that calls no tool, or when `signal` aborts: the run paused,
 * failed or was cancelled. After that every method rejects, and what `drive` then does or throws is ignored.
 */
export interface Turn {
  /** Opaque. The same for every turn of one caller in one conversation, until that is cleared. */
  readonly sessionId: string;
  readonly system: string;
  /** Ends in the user's message, or in tool results when the turn carries on after a pause. Every call has its result. */
  readonly history: readonly Message[];
  readonly tools: readonly ToolDescriptor[];
  readonly model: ModelChoice;
  /** The agent's `harness.profile_id` and `harness.options`. */
  readonly profileId: string | undefined;
  readonly options: JsonObject;
  /** What this harness last saved in this conversation. */
  readonly state: unknown;
  readonly signal: AbortSignal;

  /**
   * Calls the model, one call at a time. Its output streams to the client without passing through the harness. The
   * message is stored, and its tool calls are gated and started, before it is returned.
   */
  callModel(step: ModelStep): Promise<AssistantMessage>;
  /** The result of a call of the last message. Asking twice does not run it twice. */
  toolResult(callId: string): Promise<ToolResult>;
  /** In place of `callModel`, for a harness that calls a model of its own: `produce` streams and returns its reply. */
  reportModel(
    produce: (sink: DeltaSink) => Promise<{ message: AssistantMessage; usage?: Usage }>,
  ): Promise<AssistantMessage>;
  /** Keeps a small JSON value for this harness's next turn in the conversation. */
  saveState(state: unknown): void;
}

export interface Harness {
  readonly id: string;
  /** Runs the SDK's loop. One harness drives many turns at once. */
  drive(turn: Turn): Promise<void>;
}

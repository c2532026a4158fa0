// What the relay, which serves model APIs to a hosted program, needs from the turn that the program works for.
import type { IncomingHttpHeaders } from "node:http";
import type { JsonObject, ToolCall, ToolDescriptor, ToolResult } from "../../domain/messages.ts";
import type { DeltaSink, ModelChoice, ModelRequest, Usage } from "../../domain/model.ts";

/** A model's whole reply, as it is recorded. It is plain JSON. */
export interface RelayedReply {
  text: string;
  /** With the provider's own ids. */
  calls: ToolCall[];
  usage: Usage;
  model: ModelChoice;
  /** Set if the provider reported no usage, so that a limit on tokens holds all the same. */
  estimatedTokens?: number;
  /** Whatever else it takes to send the reply again. It repeats neither the text nor the calls. */
  rest: unknown;
}

/** What becomes of one call. It reaches the program, with `args` if a person edited them, unless it has a `refusal`. */
export interface Ruling {
  args?: JsonObject;
  refusal?: ToolResult;
}

export interface ModelExchange {
  /** The path and the body as the program sent them. A replay finds the recorded reply by this text. */
  identity: string;
  /** A coding harness says in them which of its threads is asking. */
  headers?: IncomingHttpHeaders;
  /** The one that `produce` calls. */
  model: ModelChoice;
  /** The program's own tools, as it offers them to the model. */
  tools: readonly ToolDescriptor[];
  /** The tool results at the end of the request. */
  results: readonly (ToolResult & { callId: string })[];
  /** Aborts if the program hangs up. */
  signal: AbortSignal;
  /** Calls the provider. It is not called if the reply is in the record. `sink` hears what streams to the program. */
  produce(signal: AbortSignal, sink?: DeltaSink, onOutput?: ModelRequest["onOutput"]): Promise<RelayedReply>;
}

export interface RuledReply {
  reply: RelayedReply;
  /** One for each of its calls. */
  rulings: Ruling[];
}

export interface RelayHost {
  /** With its model resolved. */
  readonly agent: {
    model: ModelChoice;
    program?: { models?: Record<string, string | ModelChoice>; provider_tools?: string[] };
  };
  /** Applies the agent's PII rules to the text of a user's message. A rule that blocks throws an `EngineError`. */
  screen(text: string): string;
  /**
   * Resolves once the reply is stored and each of its calls is ruled on, which takes as long as a person needs.
   * Rejects with what `produce` threw, or because the turn has ended.
   */
  exchange(exchange: ModelExchange): Promise<RuledReply>;
  /** Calls the provider again, and charges for it, where a reply was too large to record. */
  repeat(exchange: ModelExchange): Promise<void>;
  /** Small JSON values that last as long as the conversation. */
  recall(key: string): unknown;
  remember(key: string, value: unknown): Promise<void>;
  /** Tells the user, once in a turn for each message. */
  warn(message: string): void;
}

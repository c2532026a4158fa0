// How a coding harness's session takes part in the handling of its model calls.
import type { ToolCall } from "../../domain/messages.ts";
import type { DeltaSink } from "../../domain/model.ts";
import type { Scope } from "../../domain/scope.ts";
import type { ModelExchange, RelayedReply } from "../../models/relay/host.ts";
import type { Produced } from "./provider-call.ts";
import type { ModelRecord } from "./record.ts";
import type { Serving } from "./serving.ts";

/** What a coding harness adds to the handling of one model call. */
export interface Following {
  /** A reply that is in the record already. */
  stored?: ModelRecord;
  isMain?: boolean;
  /** Where its calls are shown. */
  within?: Scope["namespace"];
  sink?: DeltaSink;
  /** Resolves once what the request reports is stored. The reply is stored after that. */
  saved?: Promise<void>;
  /** Told how the provider answered. */
  onProduced?(produced: Produced<RelayedReply>): void;
  /** The program gets these calls once this has resolved. `callId` is absent for one of the engine's own tools. */
  beforeGiving?(calls: (ToolCall & { callId?: string })[]): Promise<void>;
}

export interface Arrival {
  /** Records the tool results that the request reports. */
  recordResults(): void;
  /** It was answered before a pause, or before it was retried. */
  hasReply: boolean;
}

export interface Follower {
  /** Takes a request in each run that it waits in. Gives an error to refuse it. */
  follow(serving: Serving, exchange: ModelExchange, arrival: Arrival): Promise<Following | { error: unknown }>;
  /** The other names whose approval rules bind a call of this tool. */
  aliasesOf(name: string): readonly string[];
  /** Matches what the program adds to each result for its model, which people are not shown. */
  resultTrailer?: RegExp;
}

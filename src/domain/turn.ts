// A turn runs from a user's message to the answer. A run is one stretch of it, between pauses.

import type { z } from "zod";
import type { Caller } from "./caller.ts";
import type { JsonObject, ToolDescriptor } from "./messages.ts";
import type { ModelOptions, OptionalSetting, OutputSchema } from "./model.ts";
import type { Rehearsal } from "./rehearsal.ts";
import type { actorSchema } from "./views.ts";

export type Sampling = Pick<ModelOptions, OptionalSetting | "maxOutputTokens" | "parallelCalls">;

/** What a request adds to its agent for one turn. */
export interface TurnOptions {
  /** Appended to the system prompt. */
  context?: string;
  clientContext?: JsonObject;
  override?: JsonObject;
  maxTokens?: number;
  /** In place of the live version or a rollout's. Only for those who may edit the agent. */
  agentVersion?: number;
  /** The JSON that the answer must be, in place of the agent's `output_schema`. */
  output?: Pick<OutputSchema, "schema"> & Partial<Pick<OutputSchema, "name" | "strict">>;
  /** The top-level agent may call these, and the client runs them. */
  clientTools?: readonly ToolDescriptor[];
  /** For the top-level agent's model calls. */
  sampling?: Sampling;
  /**
   * Tools and settings that the agent does not take are left out with a warning, and not refused. Chat pages send them
   * unasked. `warnings` are for what the protocol's parser has left out already.
   */
  bestEffort?: { warnings: readonly string[] };
  /** Set only by an evaluation, on a throwaway conversation. */
  rehearsal?: Rehearsal;
}

/**
 * What must not change between a turn's runs. It is stored with each run and each pause, and a resume, a hand-over and
 * a `continue` all read it back. What the turn has used so far is a `Tally`, folded from the journal.
 */
export interface Turn extends TurnOptions {
  /** The id of its first run. */
  id: string;
  /** Whom it acts as, whoever approves its calls. */
  caller: Omit<Caller, "token" | "traceparent">;
  /** Names the agent's definition as it was when the turn began. See `Snapshots`. */
  snapshot: string;
  /** The number of the version that it runs, and if that is not the live one, its snapshot. */
  version?: number;
  variant?: string;
  /** Set at a pause if its tools act with its caller's own token. Nobody else can carry it on without that token. */
  needsCallerToken?: boolean;
  /** How many more times the engine will continue it after a crash. */
  continuationsLeft?: number;
}

/** A turn that was imported, or stored in format 1, has only its options. */
export type StoredTurn = Partial<Turn>;

/** Who gave a command, such as a decision or a cancel. */
export type Actor = z.output<typeof actorSchema>;

export const actorOf = ({ subject, email }: Actor): Actor => ({ subject, email });

/** What one agent has used in the present turn. It includes what its subagents have. */
export interface Tally {
  modelCalls: number;
  /** Calls that a model asked for, whether or not they ran. */
  toolCalls: number;
  /** Calls that started, by tool. */
  started: Map<string, number>;
  tokens: number;
  /** How long the turn's earlier runs took. Only the top-level agent's tally has it. */
  milliseconds: number;
}

export function emptyTally(): Tally {
  return { modelCalls: 0, toolCalls: 0, started: new Map(), tokens: 0, milliseconds: 0 };
}

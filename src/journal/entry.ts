// A journal entry: the one kind of document that a conversation is stored as.
import { digest } from "../common/hash.ts";
import type { Usage } from "../domain/model.ts";
import type { Actor } from "../domain/turn.ts";

export const JOURNAL_COLLECTION = "harness_journal";

/** The `last` of an entry that a fork has copied from a run. No run's own entry has it, since each has an event. */
export const COPIED = 0;

export interface RunEnd {
  status: "completed" | "failed" | "cancelled" | "paused";
  error_code?: string;
  usage?: Usage;
  cancelled_by?: Actor;
  /** It crashed, and the engine means to continue its turn. */
  continues?: boolean;
  /** The closing entry's facts hold a typed answer. */
  has_output?: boolean;
  /** Of a pause with approvers, and on the record only while it waits: whose inboxes it is in. See `waitingFields`. */
  waits_for?: string[];
  /** Likewise: when its approval is to be expired, in Unix milliseconds. */
  answer_by?: number;
}

/**
 * Entries are numbered densely within their conversation, and whoever inserts the next number has won. That one rule
 * takes the lease, spends an approval, fences a frozen owner and releases the lease together with the outcome.
 */
export interface Entry {
  /** See `entryId`. */
  _id: string;
  /** The replica that wrote it, which holds the lease unless this entry ends or parks the run. */
  by: string;
  /** JSON: a list of `Fact`. Stored as text, because MongoDB restricts the keys and strings of a document. */
  facts?: string;
  /** The run's events, from `packEvents`. They expire sooner than the facts. */
  events?: Uint8Array;
  /** The sequence of the run's last event so far. An entry that belongs to no run has none. */
  last?: number;
  /** Set on the entry that opens a run, which is also that run's record. */
  run_id?: string;
  /** JSON, on an opening entry: its `Turn`, kept for as long as the run may be carried on. */
  turn?: string;
  /** JSON, on an opening entry: its turn's `config_override`, kept for as long as the run's record. */
  override?: string;
  /** New each time that the conversation's entries are rewritten, so that replicas drop what they have cached of it. */
  rewrite?: string;
  parked?: boolean;
  /** JSON, on an entry that parks or pauses a run: its `Handover`, until the run is carried on. */
  handover?: string;
  ended?: RunEnd;
  /** JSON: the `FollowUp`s that are still owed, and when a replica other than the writer may do them. */
  outbox?: string;
  outbox_at?: Date;
  /** With `updated_at`, tells retention what to remove next, and when. */
  retained?: Retained;
  updated_at?: Date;
}

/**
 * The next thing that retention will remove. A finished run loses its `events` first, then its `record`; after that
 * only its `time` is kept, to tell how long the conversation has been idle. `cleared` and `deleted` mark the entry of
 * a clear, and make retention remove the entries before it.
 */
export type Retained = "events" | "record" | "time" | "cleared" | "deleted";

/** Where an entry stands: its conversation's key, and its number there, from 1. */
export interface Position {
  key: string;
  number: number;
}

/** Each agent has its own journal for a conversation id. The key is short, since it begins every entry's id. */
export function conversationKey(agentId: string, conversationId: string): string {
  return digest([agentId, conversationId], "base64url").slice(0, 22);
}

/** Sorts by conversation, then by number. */
export function entryId(key: string, number: number): string {
  return `${key}.${number.toString(36).padStart(6, "0")}`;
}

export function positionOf(id: string): Position {
  return { key: id.slice(0, -7), number: Number.parseInt(id.slice(-6), 36) };
}

/** The ids of a conversation's entries from one number to another, both included. */
export function entryRange(key: string, from: number, to = 36 ** 6 - 1): { $gte: string; $lte: string } {
  return { $gte: entryId(key, from), $lte: entryId(key, to) };
}

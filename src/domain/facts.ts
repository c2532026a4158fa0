// What a conversation's journal records. Its whole state is these, folded in order.

import type { HarnessSelection } from "./agent.ts";
import type { ApprovalRule } from "./approvers.ts";
import type { Branch, Place } from "./branches.ts";
import type { ServerForm } from "./input-request.ts";
import type { Interrupt } from "./interrupt.ts";
import type { JsonObject, Message, Namespace, ToolCall, ToolResult, UserMessage } from "./messages.ts";
import type { ModelChoice } from "./model.ts";
import type { StoredTranscript } from "./transcript.ts";
import type { Actor } from "./turn.ts";
import type { ToolDetail } from "./views.ts";

export interface Binding {
  owner: string;
  /** Rises with each clear. */
  epoch: number;
  /** The incarnation of the agent that it is held with. A clear drops it. */
  agent?: number;
  /** What the conversation runs on. A clear drops it, and the next turn takes the agent's. */
  pin?: { harness: HarnessSelection; model: ModelChoice };
  /** The `checkpoint_ttl` of its latest turn: it is deleted once it has been idle for so long. */
  ttlSeconds?: number;
  /** The version whose rollout it was chosen for. */
  rollout?: number;
}

/** A person's answer for one gated call. `args` replaces the call's own, which stay in the model's message. */
export type Verdict = ({ outcome: "approved"; args?: JsonObject } | { outcome: "rejected" | "dismissed" }) & {
  /** Format 1 recorded none of these three. `at` is in ISO 8601. */
  by?: Actor;
  at?: string;
  reason?: string;
  /** Nobody answered in time, so it has no `by`. */
  expired?: boolean;
  /** If the call has approvers: all their rules, and the teams of whoever answered. */
  rules?: ApprovalRule[];
  teams?: readonly string[];
  /** What the client answered, for a tool of its own. */
  result?: ToolResult;
};

/** A message that was sent during a run. `id` and `digest` tell a repeat of its request, as a run's do. */
export interface Steered {
  kind: "steered";
  id: string;
  digest?: string;
  message: UserMessage;
  by: Actor;
}

/** A fact with no namespace is the top-level agent's. Call ids are unique in a conversation, so they need none. */
export type TranscriptFact =
  | { kind: "message"; message: Message; namespace?: Namespace }
  | { kind: "note"; key: string; value: unknown; namespace?: Namespace }
  | Steered
  /** The top-level agent's model is about to be given the messages that were steered since the last of these. */
  | { kind: "heard" }
  /** With `isReply`, it answers what the call's server asked, and says nothing about the call itself. */
  | { kind: "decided"; callId: string; verdict: Verdict; isReply?: true }
  /** A call that had started waits for a person, and will be started again. Without a `form`, it has had no effect. */
  | { kind: "held"; callId: string; form?: ServerForm }
  | { kind: "started"; callId: string; delegation?: boolean }
  /**
   * A call that a process in a sandbox made. No message holds it or its result, and no model is shown them. `within` is
   * where people are shown it, if one of the program's own subagents made it.
   */
  | { kind: "called"; call: ToolCall; namespace?: Namespace; within?: Namespace }
  | { kind: "detailed"; callId: string; detail: ToolDetail }
  | { kind: "returned"; callId: string; result: ToolResult; namespace?: Namespace }
  /** Adds to the turn's record of what its processes asked for and were told. */
  | { kind: "recorded"; id: number; fields: object; namespace?: Namespace }
  /** A piece of a program's log, which only those who may edit that agent see. */
  | { kind: "logged"; agentId: string; incarnation: number; text: string }
  /** The value of the turn's typed answer, stored with the end of its run. */
  | { kind: "answered"; output: unknown }
  /** Tokens and time, for the turn's `Tally`. Its other counts come from messages and calls, if a model call has one. */
  | { kind: "spent"; tokens?: number; milliseconds?: number; modelCalls?: number; namespace?: Namespace };

export type Fact =
  | TranscriptFact
  | { kind: "bound"; binding: Binding }
  /** Without `interrupt`, this withdraws the pending one, which was answered in the previous service. */
  | { kind: "paused"; interrupt?: Interrupt }
  /** The transcript goes back to what it was just before `from`. A user's message follows in the same entry. */
  | { kind: "branched"; from: Place }
  | { kind: "cleared"; binding: Binding }
  /** The state so far, as the first fact of an entry that opens a run. Loading a conversation need not read past it. */
  | {
      kind: "checkpoint";
      binding?: Binding;
      transcript: StoredTranscript;
      runIds: string[];
      steered?: [id: string, receipt: SteeringReceipt][];
      branches?: readonly Branch[];
    };

/** What is remembered of a request that steered a run, so that sending it again adds nothing. */
export interface SteeringReceipt extends Pick<Steered, "digest"> {
  runId: string;
}

export function said(namespace: Namespace, message: Message): TranscriptFact {
  return namespace.length ? { kind: "message", message, namespace } : { kind: "message", message };
}

const OF_THE_CONVERSATION: Record<Exclude<Fact, TranscriptFact>["kind"], true> = {
  bound: true,
  paused: true,
  branched: true,
  cleared: true,
  checkpoint: true,
};

export function isTranscriptFact(fact: Fact): fact is TranscriptFact {
  return !(fact.kind in OF_THE_CONVERSATION);
}

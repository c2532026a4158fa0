import { digest } from "../common/hash.ts";
import type { Namespace } from "../domain/messages.ts";
import { rootOf, type Scope } from "../domain/scope.ts";
import type { Run } from "./run.ts";
import type { TurnAgent } from "./turn-agents.ts";

export const BEGAN_NOTE = "began";

/** What a subagent needs to be the same when it is re-entered: its definition, and the turn's time when it began. */
export interface Began {
  snapshot?: string;
  milliseconds: number;
}

const WARNED_NOTE = "warned";

/** The general-purpose subagent is made from its parent. */
export const isGeneralPurpose = ({ agent, parent }: Scope): boolean => parent?.agent._id === agent._id;

/** Sends those of `messages` that the client has not had in this turn, from any of its runs or subagents. */
export function warnOnce(scope: Scope, messages: readonly string[]): void {
  const { notes, turnId } = rootOf(scope);
  for (const message of messages) {
    const warned = notes.get(WARNED_NOTE) as { turnId: string; digests: string[] } | undefined;
    const digests = warned?.turnId === turnId ? warned.digests : [];
    const key = digest([message], "base64url").slice(0, 8);
    if (digests.includes(key)) continue;
    notes.set(WARNED_NOTE, { turnId, digests: [...digests, key] });
    scope.warn(message);
  }
}

/** What tools and policies see of `run`, for the agent at `namespace`. */
export function createScope(
  run: Run,
  { agent, edited }: TurnAgent,
  namespace: Namespace,
  parent?: Scope,
  signal: AbortSignal = run.signal,
): Scope {
  const { record, caller, turn, conversation } = run.plan;
  return {
    agent,
    edited,
    parent,
    namespace,
    caller,
    turnId: turn.id,
    runId: record.run_id,
    conversationId: record.conversation_id,
    conversationKey: conversation.key,
    throwaway: record.throwaway ?? false,
    lease: {
      epoch: record.epoch,
      generation: conversation.head,
      turn: () => run.transcript.thread([]).turnIndex,
    },
    clientContext: turn.clientContext,
    signal,
    notes: {
      get: (key) => run.transcript.note(namespace, key),
      set: (key, value) => run.record([{ kind: "note", key, value, namespace }]),
    },
    tally() {
      const tally = run.tally(namespace);
      const began = run.transcript.note(namespace, BEGAN_NOTE) as Began | undefined;
      return began ? { ...tally, milliseconds: tally.milliseconds - began.milliseconds } : tally;
    },
    historySize: () => run.transcript.thread(namespace).size,
    warn(message, code) {
      run.record([], [{ type: "warning", data: { message, code, namespace } }]);
      void run.writer.flush();
    },
    retrying(retry, message) {
      run.record([], [{ type: "model.retrying", data: { ...retry, message, namespace } }]);
      void run.writer.flush();
    },
    addUsage: (usage) => run.record([run.spend({ namespace, usage })]),
  };
}

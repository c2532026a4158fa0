import { digest } from "../common/hash.ts";
import type { Namespace } from "../domain/messages.ts";
import type { ModelCall } from "../domain/model.ts";
import { rootOf, type Scope } from "../domain/scope.ts";
import { type Payer, payerOf } from "../domain/spend.ts";
import { SILENCE } from "../models/attempts.ts";
import { describeAllowance, describeReset, levelOf, type Standing } from "../spend/guard.ts";
import { holdersOf } from "../spend/ledger/books.ts";
import { userKey } from "../spend/spenders.ts";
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

/** A user hears that a budget is running out if it is their own, or that of an agent that they own or of its team. */
function budgetWarnings({ user, agents }: Payer, standings: readonly Standing[]): string[] {
  const owned = agents.filter(({ owner }) => owner === user.subject);
  return standings
    .filter(levelOf)
    .filter(({ holder }) => holdersOf({ user: userKey(user.subject), agents: owned }).includes(holder))
    .map((standing) => `The ${describeAllowance(standing)}, is nearly used up. ${describeReset(standing)}.`);
}

/** `call`, held to the budgets of `scope` and charged to it. See `Metering` for `inputTokens`. */
export function metered(run: Run, scope: Scope, call: ModelCall, inputTokens?: () => number): ModelCall {
  const payer = payerOf(scope);
  return run.meter.wrap(
    {
      payer,
      inputTokens,
      onStart: (standings) => warnOnce(scope, budgetWarnings(payer, standings)),
      onCutOff: (usage) => run.noteCutOff({ namespace: scope.namespace, usage }),
    },
    call,
  );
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
  const scope: Scope = {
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
    rehearsal: turn.rehearsal,
    lease: {
      epoch: record.epoch,
      generation: conversation.head,
      turn: () => run.transcript.thread([]).turnIndex,
    },
    clientContext: turn.clientContext,
    clientTools: parent ? undefined : turn.clientTools,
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
    history: () => run.transcript.messages(namespace),
    historySize: () => run.transcript.thread(namespace).size,
    warn(message, code) {
      run.record([], [{ type: "warning", data: { message, code, namespace } }]);
      void run.writer.flush();
    },
    retrying(retry, message) {
      run.record([], [{ type: "model.retrying", data: { ...retry, message, namespace } }]);
      void run.writer.flush();
    },
    async callModel(request) {
      const { usage, estimatedTokens, ...reply } = await metered(run, scope, run.models.call)(request, SILENCE);
      run.record([run.spend({ namespace, usage }, estimatedTokens)]);
      return { ...reply, usage };
    },
  };
  return scope;
}

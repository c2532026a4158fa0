// Which turn a run belongs to, and whom it acts as.

import { isDeepStrictEqual } from "node:util";
import { snapshotName } from "../agents/snapshots.ts";
import { EngineError } from "../common/errors.ts";
import type { Agent } from "../domain/agent.ts";
import type { Caller } from "../domain/caller.ts";
import type { StoredTurn, Turn, TurnOptions } from "../domain/turn.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { RunRecords } from "../journal/records.ts";
import { MAX_CONTINUATIONS } from "./crashes.ts";
import type { Handovers } from "./handover.ts";
import type { RunRequest } from "./run-request.ts";
import type { Choice } from "./version-choice.ts";

export interface ActingTurn {
  turn: Turn;
  /** The turn's caller, with a token where there is one. */
  caller: Caller;
}

export function newTurn(id: string, { token: _token, traceparent: _trace, ...caller }: Caller, agent: Agent): Turn {
  return { id, caller, snapshot: snapshotName(agent) };
}

/** A resume may bring fresh context and lower the budget. Its override is ignored, since old clients repeat it. */
function resumedOptions(paused: StoredTurn, given: TurnOptions): TurnOptions {
  if (given.output && !isDeepStrictEqual(given.output.schema, paused.output?.schema)) {
    const message = "A turn keeps the output schema that it began with. Send that one, or none.";
    throw new EngineError(400, message, { code: "output_schema_changed" });
  }
  const budgets = [paused.maxTokens, given.maxTokens].filter((budget) => budget !== undefined);
  return {
    context: given.context ?? paused.context,
    clientContext: paused.clientContext ?? given.clientContext,
    // The previous service stored no override with a pause, so the repeated one is all that there is.
    override: paused.id ? paused.override : (paused.override ?? given.override),
    clientTools: given.clientTools ?? paused.clientTools,
    sampling: given.sampling ?? paused.sampling,
    bestEffort: given.bestEffort ?? paused.bestEffort,
    maxTokens: budgets.length > 0 ? Math.min(...budgets) : undefined,
  };
}

export class Turns {
  constructor(
    private readonly records: Pick<RunRecords, "turnOf">,
    private readonly handovers: Pick<Handovers, "tokenAt">,
  ) {}

  async of(
    request: RunRequest,
    conversation: Conversation,
    agent: Agent,
    runId: string,
    choice?: Choice,
  ): Promise<ActingTurn> {
    const { caller: sender, command } = request;
    const { interrupt, latestRun } = conversation;
    const fresh = newTurn(runId, sender, agent);
    if (command.kind === "start") {
      const continues = ((choice?.variant ?? agent).on_crash === "continue" || sender.trigger) && !request.throwaway;
      const continuationsLeft = continues ? MAX_CONTINUATIONS : undefined;
      const chosen = { version: choice?.version, variant: choice?.variant && snapshotName(choice.variant) };
      return { turn: { ...fresh, ...request.turn, ...chosen, continuationsLeft }, caller: sender };
    }

    const stored = interrupt?.turn ?? (latestRun ? await this.records.turnOf(latestRun.recordId) : {});
    const turn: Turn = { ...fresh, ...stored };
    if (request.afterCrash && turn.continuationsLeft) turn.continuationsLeft--;
    const isExpiry = command.kind === "resume" && command.expired;
    if (turn.caller.subject === sender.subject && !isExpiry) {
      return { turn: { ...turn, ...resumedOptions(stored, request.turn), caller: fresh.caller }, caller: sender };
    }
    const token = await this.handovers.tokenAt(conversation);
    if (turn.needsCallerToken && !token && !isExpiry) {
      const who = turn.caller.email ?? turn.caller.subject;
      const message = `This turn's tools act with the sign-in of ${who}, which is no longer at hand. Only they can go on.`;
      throw new EngineError(403, message, { code: "caller_token_required" });
    }
    return { turn, caller: { ...turn.caller, token, traceparent: sender.traceparent } };
  }
}

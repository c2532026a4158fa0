import type { EngineError } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import type { Caller } from "../domain/caller.ts";
import type { TurnOptions } from "../domain/turn.ts";
import type { RunRecord } from "../journal/records.ts";
import type { UsableAgents } from "../services/agents/usable.ts";
import type { ClientTurns } from "../services/runs/client-turns.ts";
import type { Runs } from "../services/runs/runs.ts";
import type { StatelessChats } from "../services/runs/stateless-chats.ts";
import type { Settings } from "../settings/settings.ts";
import type { PauseAnswer } from "./replies.ts";

export interface ProtocolParts {
  runs: Runs;
  turns: ClientTurns;
  chats: StatelessChats;
  usable: UsableAgents;
  settings: Settings;
  log: Log;
}

/** The caller's run of this agent. Undefined if there is none. */
export function findRun(
  turns: ClientTurns,
  caller: Caller,
  agentId: string,
  runId: string,
): Promise<RunRecord | undefined> {
  return turns.require(caller, agentId, runId).catch((error: EngineError) => {
    if (error.status !== 404) throw error;
    return undefined;
  });
}

/** Answers the pause of the run that a client's ids name. Resolves to the run that carries the turn on. */
export async function answerPause(
  turns: ClientTurns,
  caller: Caller,
  agentId: string,
  { runId, answer }: PauseAnswer,
  turn: TurnOptions,
): Promise<RunRecord> {
  return turns.answer(caller, await turns.require(caller, agentId, runId), answer, turn);
}

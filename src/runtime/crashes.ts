// Which turns the engine carries on by itself after their replica has died.
import type { Accounts } from "../access/accounts/accounts.ts";
import { EngineError } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import { DURABILITY_UNCERTAIN } from "../domain/events.ts";
import { type Conversation, liveRunOf } from "../journal/conversation.ts";
import { entryId } from "../journal/entry.ts";
import type { Journal } from "../journal/journal.ts";
import type { RunRecords } from "../journal/records.ts";
import type { Admission } from "./admission.ts";

/** For one turn. Its own work may be what brings replicas down. */
export const MAX_CONTINUATIONS = 3;

export const isCrash = (code: string | undefined): boolean =>
  code === DURABILITY_UNCERTAIN.code || code === "server_shutdown";

/** Whether its last turn is at work, waits for a person, or has crashed and is about to be continued. */
export async function isOccupied(journal: Pick<Journal, "find">, conversation: Conversation): Promise<boolean> {
  const { key, head, interrupt, latestRun } = conversation;
  if (interrupt || liveRunOf(conversation)) return true;
  if (!latestRun?.ended?.continues) return false;
  // The mark goes only after the next entry is stored, or once the turn has been found impossible to continue.
  const [last] = await journal.find({
    where: { _id: { $in: [entryId(key, head), entryId(key, head + 1)] } },
    sort: { _id: -1 },
    fields: ["outbox"],
  });
  return last?.outbox !== undefined || last?._id !== entryId(key, head);
}

export interface ContinuationParts {
  admission: Pick<Admission, "admit">;
  accounts: Pick<Accounts, "current" | "hasLostKey">;
  records: RunRecords;
  log: Log;
}

/**
 * The outbox's worker. It rejects if a later attempt may succeed, as when this replica is full. `moved_on` means that
 * someone else has continued the turn or begun another.
 */
export async function continueTurn(
  parts: ContinuationParts,
  recordId: string,
): Promise<"continued" | "moved_on" | "given_up"> {
  const { admission, accounts, records, log } = parts;
  const [[record], turn] = await Promise.all([records.find({ where: { _id: recordId } }), records.turnOf(recordId)]);
  const caller = turn.caller && (await accounts.current(turn.caller));
  if (!record || !caller || (await accounts.hasLostKey(caller))) return "given_up";
  const { agent_id: agentId, conversation_id: conversationId, run_id: runId } = record;
  const command = { kind: "continue", runId } as const;
  try {
    await admission.admit({ caller, agentId, conversationId, command, turn: {}, afterCrash: true });
    return "continued";
  } catch (error) {
    if (!(error instanceof EngineError) || error.status >= 500) throw error;
    log.warn({ run: runId, cause: error.message }, "A turn that crashed was not continued");
    return error.code === "harness_session_conflict" ? "moved_on" : "given_up";
  }
}

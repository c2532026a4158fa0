// An answer to a question that has been settled meanwhile, as from a tab that is out of date.
import { EngineError } from "../../common/errors.ts";
import { describeDecision } from "../../domain/interrupt.ts";
import { type Settled, settledInterrupt } from "../../journal/decisions.ts";
import { conversationKey } from "../../journal/entry.ts";
import { headOf, type Journal } from "../../journal/journal.ts";
import type { RunRequest } from "../../runtime/run-request.ts";

const NAMED_DECISIONS = 5;

function explain({ outcome, decisions }: Settled): string {
  if (outcome === "abandoned") return "A new message was sent instead of an answer, so the calls did not run.";
  const rest =
    decisions.length > NAMED_DECISIONS ? `, and ${decisions.length - NAMED_DECISIONS} more were decided` : "";
  return `This was already answered: ${decisions.slice(0, NAMED_DECISIONS).map(describeDecision).join(", ")}${rest}.`;
}

/**
 * Rethrows the refusal of a request. If that was a late answer, the error says what was really decided. Admission
 * reports a conflict only to a caller who may write to the conversation.
 */
export async function refuseWithDecision(journal: Journal, request: RunRequest, error: unknown): Promise<never> {
  const { agentId, conversationId, command } = request;
  const isConflict = error instanceof EngineError && error.code === "harness_session_conflict";
  if (!isConflict || command.kind !== "resume" || !command.interruptId) throw error;
  const conversation = await journal.load(conversationKey(agentId, conversationId));
  const settled = await settledInterrupt(journal, headOf(conversation), command.interruptId);
  if (!settled) throw error;
  throw new EngineError(409, `${explain(settled)} Your answer was not used.`, { code: error.code, data: { settled } });
}

// What a change of harness does to the conversations that an agent already has.
import { isCoding } from "../../domain/coding.ts";
import type { Harnesses } from "../../harnesses/harnesses.ts";
import type { RunRecords } from "../../journal/records.ts";
import type { StoredDocument } from "../../store/store.ts";
import { canTransfer } from "../pinning.ts";
import { weakenedMiddleware } from "../weakened-middleware.ts";
import { NEEDS } from "./capabilities.ts";
import type { Draft, Outline } from "./draft.ts";
import type { Finding } from "./findings.ts";
import type { ConversationImpact } from "./report.ts";

const POLICY = ["harness", "conversation_policy"];

export async function conversationImpact(
  { records, harnesses }: { records: RunRecords; harnesses: Harnesses },
  stored: StoredDocument | undefined,
  before: Draft,
  { harness }: Draft,
): Promise<ConversationImpact> {
  const [from, to] = [before.harness?.id, harness?.id];
  const where = stored && { agent_id: stored._id, throwaway: { $exists: false } };
  return {
    has_existing_bindings: where !== undefined && (await records.find({ where, limit: 1 })).length > 0,
    existing_policy: harness?.conversation_policy ?? "pin",
    new_conversations_use_selected_harness: true,
    certified_transfer_paths: from && to && from !== to && canTransfer(harnesses, from, to) ? [{ from, to }] : [],
  };
}

/** The features and guards that `before` has and `after` lacks, in words. */
function losses(before: Outline, after: Outline): string[] {
  const features = NEEDS.filter(({ isUsed }) => isUsed(before) && !isUsed(after)).map(({ label }) => label);
  return [...new Set([...features, ...weakenedMiddleware(before, after).map((guard) => `the ${guard}`)])];
}

/** Only a coding harness has anything that does not move. */
function transferFindings(before: Draft, after: Draft): Finding[] {
  const lost = [
    isCoding(before) && "the calls and results that only the program's session has",
    isCoding(before) &&
      !isCoding(after) &&
      after.workspace?.persistence !== "thread" &&
      "their workspace, unless workspace.persistence is thread",
    !isCoding(before) && isCoding(after) && "files that no command has seen",
  ].filter((each) => each !== false);
  const message = `Existing conversations move with their messages, but without ${lost.join(", or ")}.`;
  return lost.length > 0 ? [{ code: "transfer_incomplete", path: POLICY, message, warning: true }] : [];
}

export function conversationFindings(before: Draft, after: Draft, impact: ConversationImpact): Finding[] {
  const { has_existing_bindings, existing_policy: policy, certified_transfer_paths } = impact;
  if (!has_existing_bindings || !before.harness || !after.harness || before.harness.id === after.harness.id) return [];
  const isTransferred = policy === "certified_transfer" && certified_transfer_paths.length > 0;
  if (isTransferred) return transferFindings(before, after);
  if (policy === "new_conversation") return [];

  const findings: Finding[] = [];
  if (policy === "certified_transfer") {
    const message = "Conversations move only between certified harnesses, so these stay where they are.";
    findings.push({ code: "transfer_not_certified", path: POLICY, message, warning: true });
  }
  // Only the harness is pinned. What is taken out to suit the new one is also gone from conversations on the old one.
  const lost = losses(before as Outline, after as Outline);
  if (lost.length > 0) {
    const message =
      `Existing conversations keep their harness, but they too lose ${new Intl.ListFormat("en").format(lost)}. ` +
      "To leave them as they are, clone the agent and change the clone.";
    findings.push({ code: "pinned_conversations_affected", path: POLICY, message, warning: true });
  }
  return findings;
}

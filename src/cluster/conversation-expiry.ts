// Deletes the conversations that have been idle for too long, or whose document someone else has deleted.
import { RESOURCES } from "../access/resources.ts";
import { type Conversation, liveRunOf } from "../journal/conversation.ts";
import { conversationKey, entryId, positionOf } from "../journal/entry.ts";
import type { Journal } from "../journal/journal.ts";
import type { RunRecord, RunRecords } from "../journal/records.ts";
import { LeaseLost } from "../journal/run-writer.ts";
import { DOCUMENT_CHECK_SECONDS, secondsAfter, type Watch, type Watches } from "../journal/watches.ts";
import type { Clearing } from "../runtime/clearing.ts";
import type { Store } from "../store/store.ts";

export interface ExpiryParts {
  store: Store;
  journal: Journal;
  records: RunRecords;
  watches: Watches;
  clearing: Clearing;
}

/** Does nothing if a turn has begun since `conversation` was read. */
async function deleteIdle(
  parts: ExpiryParts,
  { head }: Conversation,
  agentId: string,
  conversationId: string,
): Promise<void> {
  await parts.clearing.clear(agentId, conversationId, { forGood: true, asOf: head }).catch((error: unknown) => {
    if (!(error instanceof LeaseLost)) throw error;
  });
}

/** `record` is of a run that ended longer ago than a conversation may be idle. */
export async function expireIfLatest(parts: ExpiryParts, record: RunRecord): Promise<void> {
  const conversation = await parts.journal.load(positionOf(record._id).key);
  const { latestRun, head } = conversation;
  // If only a clearing follows it, that may be an expiry that was cut short. A fork's last entry counts as its run.
  const isLatest = latestRun ? latestRun.recordId === record._id : (record.last_entry ?? -1) >= head - 1;
  if (isLatest) await deleteIdle(parts, conversation, record.agent_id, record.conversation_id);
  await parts.records.update({ _id: record._id }, { retained: undefined });
}

async function checkIdleness(parts: ExpiryParts, watch: Watch, now: Date): Promise<void> {
  const { journal, records, watches } = parts;
  const conversation = await journal.load(conversationKey(watch.agentId, watch.conversationId));
  const { binding, latestRun } = conversation;
  const expire = (): Promise<void> => deleteIdle(parts, conversation, watch.agentId, watch.conversationId);
  if (watch.wasIdle && !latestRun) return expire();
  if (!binding?.ttlSeconds) return watches.drop(watch);
  // A fork that has had no run has been idle since its last entry.
  const _id = latestRun?.recordId ?? entryId(conversation.key, conversation.head);
  const [record] = await records.find({ where: { _id }, fields: ["updated_at"] });
  const check_at = secondsAfter((!liveRunOf(conversation) && record?.updated_at) || now, binding.ttlSeconds);
  const wasIdle = check_at <= now;
  await watches.postpone(watch, { check_at, wasIdle });
  if (wasIdle) await expire();
}

async function checkDocument(parts: ExpiryParts, watch: Watch, now: Date): Promise<void> {
  const { store, journal, watches } = parts;
  const { agentId, conversationId, owner } = watch;
  const isMissing = (await store.collection(RESOURCES.conversation.collection).count({ _id: conversationId })) === 0;
  // Once is not enough: a collection that is being restored is empty for a while.
  if (!isMissing || !watch.wasMissing) {
    return watches.postpone(watch, { check_at: secondsAfter(now, DOCUMENT_CHECK_SECONDS), wasMissing: isMissing });
  }
  const { binding } = await journal.load(conversationKey(agentId, conversationId));
  if (binding?.owner === owner) await parts.clearing.clear(agentId, conversationId, { forGood: true });
  else await watches.drop(watch);
}

export function checkWatch(parts: ExpiryParts, watch: Watch, now: Date): Promise<void> {
  return (watch.until === "idle" ? checkIdleness : checkDocument)(parts, watch, now);
}

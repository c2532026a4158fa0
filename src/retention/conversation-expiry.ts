// Deletes the conversations that have been idle for too long, or whose document someone else has deleted.
import { RESOURCES } from "../access/resources.ts";
import { type Conversation, liveRunOf } from "../conversations/conversation.ts";
import { conversationKey, positionOf } from "../conversations/entry.ts";
import { type ClearingServices, deleteConversation } from "../runs/clearing.ts";
import type { RunRecord } from "../runs/records.ts";
import { LeaseLost } from "../runs/run-log.ts";
import { DOCUMENT_CHECK_SECONDS, secondsAfter, type Watch } from "./watches.ts";

/** A turn that begins at the last moment saves its conversation. */
async function deleteIdle(
  services: ClearingServices,
  { head }: Conversation,
  agentId: string,
  conversationId: string,
): Promise<void> {
  await deleteConversation(services, agentId, conversationId, head).catch((error: unknown) => {
    if (!(error instanceof LeaseLost)) throw error;
  });
}

/** `record` is of a run that ended longer ago than a conversation may be idle. */
export async function expireIfLatest(services: ClearingServices, record: RunRecord): Promise<void> {
  const conversation = await services.journal.load(positionOf(record._id).key);
  const { latestRun, head } = conversation;
  // If only a clearing follows it, that may be an expiry that was cut short.
  const isLatest = latestRun ? latestRun.recordId === record._id : record.last_entry === head - 1;
  if (isLatest) await deleteIdle(services, conversation, record.agent_id, record.conversation_id);
  await services.records.update({ _id: record._id }, { retained: undefined });
}

async function checkIdleness(services: ClearingServices, watch: Watch, now: Date): Promise<void> {
  const { journal, records, watches } = services;
  const conversation = await journal.load(conversationKey(watch.agentId, watch.conversationId));
  const { binding, latestRun } = conversation;
  const expire = (): Promise<void> => deleteIdle(services, conversation, watch.agentId, watch.conversationId);
  if (watch.wasIdle && !latestRun) return expire();
  if (!binding?.ttlSeconds || !latestRun) return watches.drop(watch);
  const [record] = await records.find({ where: { _id: latestRun.recordId }, fields: ["updated_at"] });
  const check_at = secondsAfter((!liveRunOf(conversation) && record?.updated_at) || now, binding.ttlSeconds);
  const wasIdle = check_at <= now;
  await watches.postpone(watch, { check_at, wasIdle });
  if (wasIdle) await expire();
}

async function checkDocument(services: ClearingServices, watch: Watch, now: Date): Promise<void> {
  const { store, journal, watches } = services;
  const { agentId, conversationId, owner } = watch;
  const isMissing = (await store.collection(RESOURCES.conversation.collection).count({ _id: conversationId })) === 0;
  // Once is not enough: a collection that is being restored is empty for a while.
  if (!isMissing || !watch.wasMissing) {
    return watches.postpone(watch, { check_at: secondsAfter(now, DOCUMENT_CHECK_SECONDS), wasMissing: isMissing });
  }
  const { binding } = await journal.load(conversationKey(agentId, conversationId));
  if (binding?.owner === owner) await deleteConversation(services, agentId, conversationId);
  else await watches.drop(watch);
}

export function checkWatch(services: ClearingServices, watch: Watch, now: Date): Promise<void> {
  return (watch.until === "idle" ? checkIdleness : checkDocument)(services, watch, now);
}

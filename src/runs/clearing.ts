// What it means to clear a conversation, whichever route asks.

import { setImmediate } from "node:timers/promises";
import { AGENTS_COLLECTION } from "../agents/agent-reader.ts";
import { chunksOf } from "../common/chunks.ts";
import { agentsNamedBy, type ConversationDocument } from "../conversations/document.ts";
import { conversationKey, entryId, entryRange } from "../conversations/entry.ts";
import type { Binding } from "../conversations/facts.ts";
import { conversationNamespace } from "../files/namespace.ts";
import { agentIfAny } from "./predecessor.ts";
import type { Runs } from "./runs.ts";
import type { RunServices } from "./services.ts";

export type ClearingServices = RunServices & { runs: Runs };

export interface Cleared {
  /** The binding that was open, if one was. */
  closed?: Binding;
  /** The previous service's checkpoints, and one for the journal if it held anything. */
  checkpoints: number;
  writes: number;
  files: number;
}

/** Stops what is running, and removes the history and the default files. It checks no permission. */
export async function clearConversation(
  services: ClearingServices,
  agentId: string,
  conversationId: string,
  asOf?: number,
): Promise<Cleared> {
  const { runs, journal, files, predecessor } = services;
  const key = conversationKey(agentId, conversationId);
  // First, or the next turn would bring the old history in again.
  const old = await predecessor?.erase(await journal.load(key), conversationId, await agentIfAny(services, agentId));
  const closed = await runs.clear(key, asOf);
  return {
    closed,
    checkpoints: (old?.checkpoints ?? 0) + (closed ? 1 : 0),
    writes: old?.writes ?? 0,
    files: await files.deleteNamespace(conversationNamespace(agentId, conversationId)),
  };
}

/** Clears a conversation for good: its runs go too, and retention removes the bare entries that are left as a fence. */
export async function deleteConversation(
  services: ClearingServices,
  agentId: string,
  conversationId: string,
  asOf?: number,
): Promise<void> {
  const { journal, records, watches } = services;
  await clearConversation(services, agentId, conversationId, asOf);
  const { key, head, latestRun, transcript } = await journal.load(conversationKey(agentId, conversationId));
  // A turn that came in since has begun the conversation anew.
  if (latestRun || transcript.messages().length > 0) return;
  await records.forget({ _id: entryRange(key, 1, head) });
  await records.update({ _id: entryId(key, head) }, { retained: "deleted", updated_at: new Date() });
  await watches.dropAll(key);
}

/** The agents that a conversation has been held with. A journal's first entry has a known id, so this needs no index. */
export async function agentsOfConversation(
  { store, records }: RunServices,
  document: ConversationDocument,
): Promise<string[]> {
  const agents = await store.collection(AGENTS_COLLECTION).find({ where: {}, fields: [] });
  const withJournal: string[] = [];
  for (const part of chunksOf(agents, 500)) {
    await setImmediate();
    const byFirstEntry = new Map(part.map(({ _id }) => [entryId(conversationKey(_id, document._id), 1), _id]));
    const found = await records.find({ where: { _id: { $in: [...byFirstEntry.keys()] } }, fields: [] });
    withJournal.push(...found.map(({ _id }) => byFirstEntry.get(_id) as string));
  }
  // Old history is kept by conversation alone, so it is erased even where no agent is named.
  return [...new Set([document.agent_id ?? "", ...agentsNamedBy(document), ...withJournal])];
}

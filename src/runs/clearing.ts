// What it means to clear a conversation, whichever route asks.

import { AGENTS_COLLECTION } from "../agents/agent-reader.ts";
import { chunksOf } from "../common/chunks.ts";
import { conversationKey, entryId } from "../conversations/entry.ts";
import type { Binding } from "../conversations/facts.ts";
import type { Runs } from "./runs.ts";
import type { RunServices } from "./services.ts";

export interface Cleared {
  /** The binding that was open, if one was. */
  closed?: Binding;
  /** Stored steps that were erased: the journal's entries and the previous service's checkpoints. */
  checkpoints: number;
  writes: number;
  files: number;
}

/** Stops what is running, and removes the history and the default files. It checks no permission. */
export async function clearConversation(
  { runs }: RunServices & { runs: Runs },
  agentId: string,
  conversationId: string,
): Promise<Cleared> {
  const closed = await runs.clear(conversationKey(agentId, conversationId));
  return { closed, checkpoints: closed ? 1 : 0, writes: 0, files: 0 };
}

/** The stored agents that a conversation has been held with. A journal's first entry has a known id, so this needs no index. */
export async function agentsOfConversation({ store, records }: RunServices, conversationId: string): Promise<string[]> {
  const agents = await store.collection(AGENTS_COLLECTION).find({ where: {}, fields: [] });
  const byFirstEntry = new Map(agents.map(({ _id }) => [entryId(conversationKey(_id, conversationId), 1), _id]));
  const found = await Promise.all(
    chunksOf([...byFirstEntry.keys()], 500).map((ids) => records.find({ where: { _id: { $in: ids } }, fields: [] })),
  );
  return found.flat().map(({ _id }) => byFirstEntry.get(_id) as string);
}

// Clearing a conversation. One entry does it: all before that entry is out of sight at once, and is then removed.

import { NOBODY } from "../access/conversations.ts";
import type { Binding, Fact } from "../domain/facts.ts";
import type { Actor } from "../domain/turn.ts";
import { isBlank } from "../journal/conversation.ts";
import { conversationKey, entryId } from "../journal/entry.ts";
import { headOf, type Journal } from "../journal/journal.ts";
import { type Outbox, outboxFields } from "../journal/outbox.ts";
import { LeaseLost } from "../journal/run-writer.ts";
import { type AgentReader, agentIfAny } from "../store/agent-reader.ts";
import type { ClearedContent, Eraser } from "./eraser.ts";
import type { Inbox } from "./inbox.ts";
import type { Predecessor } from "./predecessor.ts";

export interface ClearingParts {
  journal: Journal;
  agents: AgentReader;
  inbox: Inbox;
  outbox: Outbox;
  eraser: Eraser;
  predecessor?: Predecessor;
}

export interface ClearOptions {
  by?: Actor;
  /** Its runs go too, and retention later removes the bare entries that are left. */
  forGood?: boolean;
  /** Rejects with `LeaseLost` if the conversation has gone past the entry of this number. */
  asOf?: number;
  /** What is left no longer names its owner. */
  disown?: boolean;
  /** The journal's key, for one that is not found by its agent and its id. */
  key?: string;
}

export interface Cleared {
  /** The binding that was open, if one was. */
  closed?: Binding;
  /** The previous service's checkpoints, and one for the journal if it held anything. */
  checkpoints: number;
  writes: number;
  files: number;
}

export class Clearing {
  constructor(private readonly parts: ClearingParts) {}

  /** Stops what is running, and removes the history and the default files. It checks no permission. */
  async clear(agentId: string, conversationId: string, options: ClearOptions = {}): Promise<Cleared> {
    const { journal, agents, predecessor } = this.parts;
    const { key = conversationKey(agentId, conversationId) } = options;
    // First, or the next turn would bring the old history in again.
    const old = await predecessor?.erase(await journal.load(key), conversationId, await agentIfAny(agents, agentId));
    const { closed, files } = await this.#clearJournal(agentId, conversationId, { ...options, key });
    return { closed, files, checkpoints: (old?.checkpoints ?? 0) + (closed ? 1 : 0), writes: old?.writes ?? 0 };
  }

  async #clearJournal(
    agentId: string,
    conversationId: string,
    { by, forGood, asOf, disown, key }: ClearOptions & { key: string },
  ): Promise<Pick<Cleared, "closed" | "files">> {
    const { journal, inbox, outbox, eraser } = this.parts;
    for (;;) {
      const conversation = await journal.load(key);
      const { binding, latestRun, interrupt, head } = conversation;
      if (asOf !== undefined && head !== asOf) throw new LeaseLost("The conversation has gone on");
      const content: ClearedContent = { agentId, conversationId, epoch: binding?.epoch ?? 0, forGood };
      // It is empty already, though files may have been put there.
      if (!binding || (!disown && isBlank(conversation))) {
        return { files: await eraser.erase({ ...content, epoch: content.epoch - 1 }, headOf(conversation)) };
      }
      if (latestRun && !latestRun.ended) {
        await inbox.cancel(latestRun.recordId, by);
        continue;
      }
      const owner = disown ? NOBODY : binding.owner;
      const cleared: Fact = { kind: "cleared", binding: { owner, epoch: binding.epoch + 1 } };
      const rest = { ...content, waiting: interrupt && latestRun?.recordId };
      const owed = outboxFields([{ kind: "finish_clear", ...rest, at: Date.now() }]);
      const entry = { facts: JSON.stringify([cleared]), retained: "cleared", updated_at: new Date(), ...owed } as const;
      if (!(await journal.append(headOf(conversation), entry))) continue;
      const files = await eraser.erase(rest, { key, number: head + 1 });
      await outbox.markDone(entryId(key, head + 1));
      return { closed: binding, files };
    }
  }
}

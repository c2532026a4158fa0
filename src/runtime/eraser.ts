// Removes the content that a clear has put out of sight. Every step can be repeated.

import type { Audit } from "../access/audit/audit.ts";
import type { Attachments } from "../attachments/attachments.ts";
import type { Files } from "../files/files.ts";
import { conversationNamespace, historyNamespace } from "../files/namespace.ts";
import { entryId, entryRange, type Position } from "../journal/entry.ts";
import type { Journal } from "../journal/journal.ts";
import type { FollowUp, Outbox } from "../journal/outbox.ts";
import { ratingsIn } from "../journal/ratings.ts";
import type { RunRecords } from "../journal/records.ts";
import type { Watches } from "../journal/watches.ts";
import type { Notifications } from "../notifications/notifications.ts";
import type { SnapshotStore } from "../sandboxes/snapshots/store.ts";
import type { Store } from "../store/store.ts";

export interface EraserParts {
  store: Pick<Store, "purge" | "collection">;
  journal: Journal;
  records: RunRecords;
  files: Files;
  attachments: Attachments;
  snapshotStore: Pick<SnapshotStore, "forgetConversation">;
  watches: Watches;
  notifications: Pick<Notifications, "forget">;
  audit: Pick<Audit, "forgetArguments">;
  outbox: Pick<Outbox, "finishAudits">;
  /** Gives up the sandbox that this replica keeps for a conversation, if it has one. */
  releaseSandbox(conversationKey: string): void;
}

/** With `at`, files that were written after that time stay: the clear is being finished late. */
export type ClearedContent = Omit<Extract<FollowUp, { kind: "finish_clear" }>, "kind" | "at"> & { at?: number };

export class Eraser {
  constructor(private readonly parts: EraserParts) {}

  /** `clear` is the entry that cleared the conversation. Resolves to the number of the agent's files that were removed. */
  async erase(content: ClearedContent, clear: Position): Promise<number> {
    const { store, journal, records, files, attachments, snapshotStore, releaseSandbox } = this.parts;
    const { agentId, conversationId, epoch, at, waiting, forGood } = content;
    const { key, number } = clear;
    const writtenBy = at === undefined ? undefined : new Date(at);
    if (!writtenBy) releaseSandbox(key);
    if (number > 1) await journal.erase({ key, number: number - 1 });
    if (epoch >= 0) await Promise.all([attachments.forget(key, epoch), snapshotStore.forgetConversation(key, epoch)]);
    if (number > 1) await this.#forgetCopies(clear);
    if (waiting) await records.link(waiting);
    await files.deleteNamespace(historyNamespace(key), writtenBy);
    const removed = await files.deleteNamespace(conversationNamespace(agentId, conversationId), writtenBy);
    if (forGood) await this.#forgetRuns(clear);
    if (number > 0 || removed > 0) await store.purge();
    return removed;
  }

  /** What notifications and the audit log quote of it, and its ratings. */
  async #forgetCopies(clear: Position): Promise<void> {
    const { store, outbox, notifications, audit } = this.parts;
    const entries = entryRange(clear.key, 1, clear.number);
    await outbox.finishAudits(entries);
    await Promise.all([
      notifications.forget(clear),
      audit.forgetArguments(entries),
      ratingsIn(store).delete({ _id: entries }),
    ]);
  }

  async #forgetRuns({ key, number }: Position): Promise<void> {
    const { journal, records, watches } = this.parts;
    await records.forget({ _id: entryRange(key, 1, number) });
    // A turn that came in since has begun the conversation anew.
    if ((await journal.load(key)).head > number) return;
    await records.update({ _id: entryId(key, number) }, { retained: "deleted", updated_at: new Date() });
    await watches.dropAll(key);
  }
}

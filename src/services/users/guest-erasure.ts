// The part of erasing a user that takes their words and their name out of other people's conversations. What an agent
// said or did in answer is the owner's history, and stays.

import type { Audit } from "../../access/audit/audit.ts";
import type { Attachments } from "../../attachments/attachments.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import type { Fact } from "../../domain/facts.ts";
import { SUMMARY_NOTE } from "../../domain/thread.ts";
import { type Entry, entryRange, positionOf } from "../../journal/entry.ts";
import type { Journal } from "../../journal/journal.ts";
import type { Outbox } from "../../journal/outbox.ts";
import { factsOf } from "../../journal/reading.ts";
import { speakersIn } from "../../journal/speakers.ts";
import type { Notifications } from "../../notifications/notifications.ts";
import { WORKSPACE_NOTE, type WorkspaceNote } from "../../sandboxes/snapshots/note.ts";
import type { SnapshotStore } from "../../sandboxes/snapshots/store.ts";
import { AnswerScrubber } from "./answer-erasure.ts";
import { AuthorScrubber } from "./author-erasure.ts";
import { EditScrubber } from "./edit-erasure.ts";
import type { RunStopper } from "./run-stopper.ts";

/** Changes nothing. A fact is replaced and never removed, since branches and turn ids count facts. */
const NOTHING: Fact = { kind: "note", key: "erased", value: undefined };

/** These restate what came before them, and are made again from the messages when they are next needed. */
const isDerived = (fact: Fact): boolean =>
  fact.kind === "checkpoint" || (fact.kind === "note" && fact.key === SUMMARY_NOTE);

function without(entry: Entry, isUnwanted: (fact: Fact) => boolean): Partial<Entry> {
  const facts = factsOf(entry);
  if (!facts.some(isUnwanted)) return {};
  return { facts: stringifyJson(facts.map((fact) => (isUnwanted(fact) ? NOTHING : fact))) };
}

export interface GuestErasureParts {
  journal: Pick<Journal, "entries" | "rewrite" | "load">;
  attachments: Pick<Attachments, "remove">;
  notifications: Pick<Notifications, "forget">;
  snapshotStore: Pick<SnapshotStore, "forgetConversation">;
  audit: Pick<Audit, "forgetArgumentsOfCall">;
  outbox: Pick<Outbox, "finishAudits">;
  stopper: Pick<RunStopper, "stopLiveIn">;
}

export class GuestErasure {
  constructor(private readonly parts: GuestErasureParts) {}

  /** `alias` takes the user's place on their decisions. Resolves to whether the conversation had words of theirs. */
  async erase(key: string, subject: string, alias: string): Promise<boolean> {
    const { journal } = this.parts;
    const since = await this.#firstWords(key, subject);
    // A run keeps the transcript in memory, and would go on sending it to the model and summarizing it.
    if (since !== undefined) await this.parts.stopper.stopLiveIn(key);
    const { head } = await journal.load(key);
    await this.#scrub(key, subject, alias, since);
    if (since === undefined) return false;
    // A turn that began meanwhile has loaded their words, and may have summarized them. A later one cannot.
    if ((await journal.load(key)).head !== head) {
      await this.parts.stopper.stopLiveIn(key);
      await this.#scrub(key, subject, alias, since);
    }
    return true;
  }

  /** The number of the first entry that has any. */
  async #firstWords(key: string, subject: string): Promise<number | undefined> {
    for await (const entry of this.parts.journal.entries(key))
      if (speakersIn(factsOf(entry), entry).includes(subject)) return positionOf(entry._id).number;
    return undefined;
  }

  /** Their name goes last, since it is all that would lead a second attempt to the rest. */
  async #scrub(key: string, subject: string, alias: string, since = Infinity): Promise<void> {
    const { journal, attachments, notifications, outbox, audit } = this.parts;
    const survey = new AuthorScrubber(subject, alias);
    for await (const entry of journal.entries(key)) survey.changes(entry);
    await attachments.remove(key, survey.files);
    await notifications.forget({ key });
    await this.#dropCopiedWorkspace(key, subject);
    const [answers, edits] = [new AnswerScrubber(subject), new EditScrubber(subject)];
    await journal.rewrite(key, (entry) => {
      const changes = positionOf(entry._id).number < since ? {} : without(entry, isDerived);
      for (const scrubber of [answers, edits]) Object.assign(changes, scrubber.changes({ ...entry, ...changes }));
      return changes;
    });
    // The row of the call itself is under the turn's caller, and a second approval is under its approver.
    await outbox.finishAudits(entryRange(key, 1));
    for (const callId of edits.calls) await audit.forgetArgumentsOfCall(entryRange(key, 1), callId);
    const authored = new AuthorScrubber(subject, alias);
    await journal.rewrite(key, (entry) => authored.changes(entry));
  }

  /** Only while it is as it was copied. After that it also has the work of the fork's owner. */
  async #dropCopiedWorkspace(key: string, subject: string): Promise<void> {
    const { journal, snapshotStore } = this.parts;
    const note = (await journal.load(key)).transcript.note([], WORKSPACE_NOTE) as WorkspaceNote | undefined;
    if (note?.copiedFrom !== subject) return;
    await snapshotStore.forgetConversation(key);
    const namesWorkspace = (fact: Fact): boolean =>
      fact.kind === "checkpoint" || (fact.kind === "note" && fact.key === WORKSPACE_NOTE);
    await journal.rewrite(key, (entry) => without(entry, namesWorkspace));
  }
}

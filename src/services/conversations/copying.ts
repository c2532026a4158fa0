// Copies a conversation's history, files and workspace. The copy shares nothing with its origin,
// so either can be deleted whole.
import type { Attachments, Holder } from "../../attachments/attachments.ts";
import type { ByteBudget } from "../../common/byte-budget.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { entryAt, type Place, pathTo } from "../../domain/branches.ts";
import { type Binding, type Fact, isTranscriptFact, said, type TranscriptFact } from "../../domain/facts.ts";
import type { Attachment } from "../../domain/messages.ts";
import type { AlreadyRan } from "../../domain/views.ts";
import type { Files } from "../../files/files.ts";
import { conversationNamespace, historyNamespace } from "../../files/namespace.ts";
import type { NamespaceGuard } from "../../files/namespace-guard.ts";
import type { Conversation } from "../../journal/conversation.ts";
import { COPIED, conversationKey, type Entry } from "../../journal/entry.ts";
import type { Journal } from "../../journal/journal.ts";
import { ENTRIES_AT_ONCE, readForward, sliceOf } from "../../journal/reading.ts";
import type { RunRecord } from "../../journal/records.ts";
import type { Branching } from "../../runtime/branching.ts";
import { WORKSPACE_NOTE, type WorkspaceNote } from "../../sandboxes/snapshots/note.ts";
import type { WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";

/** What an entry says about its turn, besides its facts. */
const FIELDS = ["facts", "last", "ended", "created_at"] as (keyof Entry)[];
const CHARACTERS_AT_ONCE = 1_000_000;

export interface CopyingParts {
  journal: Journal;
  attachments: Attachments;
  files: Files;
  guard: Pick<NamespaceGuard, "isTakenFromConversation">;
  branching: Pick<Branching, "notesOnArrival">;
  workspaceSnapshots: Pick<WorkspaceSnapshots, "copy">;
  budget: ByteBudget;
  /** Of an attachment or one of an agent's files. */
  maxFileBytes: number;
}

export interface CopyPlan {
  agentId: string;
  originId: string;
  origin: Conversation;
  /** All that led up to this place is copied. */
  end: Place;
  alreadyRan: AlreadyRan | undefined;
  copyId: string;
  binding: Binding;
}

type Content = Omit<Entry, "_id" | "by"> &
  Partial<Pick<RunRecord, "created_at" | "agent_id" | "conversation_id" | "last_entry">>;

export class Copy {
  readonly #holder: Holder;
  /** The copy's attachment keys, by the origin's. */
  readonly #keys = new Map<string, string>();
  #head = 0;

  constructor(
    private readonly parts: CopyingParts,
    private readonly plan: CopyPlan,
  ) {
    this.#holder = { conversation: conversationKey(plan.agentId, plan.copyId), epoch: 0 };
  }

  async make(): Promise<void> {
    // First, so that whatever follows has an owner, and can be found and erased if this is cut short.
    await this.#append([{ facts: stringifyJson([{ kind: "bound", binding: this.plan.binding } satisfies Fact]) }]);
    const hold = this.parts.budget.hold(this.plan.binding.owner);
    try {
      // Files are copied one at a time, and a file's size is known only once it is read.
      await hold.resize(this.parts.maxFileBytes);
      await this.#copyHistory();
      await this.#copyFiles();
    } finally {
      hold.release();
    }
    await this.#copyWorkspace();
    await this.#finish();
  }

  async #copyHistory(): Promise<void> {
    const { origin, end } = this.plan;
    let batch: Content[] = [];
    let [size, hasBegun] = [0, false];
    for (const span of pathTo(origin.branches, end).reverse()) {
      const last = { key: origin.key, number: entryAt(span.to - 1) };
      for await (const entry of readForward(this.parts.journal, entryAt(span.from), last, FIELDS)) {
        const { facts: all, isTail } = sliceOf(entry, span);
        const facts: TranscriptFact[] = [];
        for (const fact of all.filter(isTranscriptFact).filter(({ kind }) => kind !== "logged"))
          facts.push(await this.#copied(fact));
        const { ended, created_at }: Content = isTail ? entry : {};
        // Entries from before a clear have no facts, but still say how their runs ended.
        hasBegun ||= facts.length > 0;
        if (!hasBegun || (facts.length === 0 && !ended)) continue;
        const text = stringifyJson(facts);
        batch.push({
          facts: text,
          last: entry.last === undefined ? undefined : COPIED,
          ended: ended && { ...ended, cancelled_by: undefined },
          created_at,
        });
        size += text.length;
        if (batch.length < ENTRIES_AT_ONCE && size < CHARACTERS_AT_ONCE) continue;
        await this.#append(batch);
        [batch, size] = [[], 0];
      }
    }
    await this.#append(batch);
  }

  async #copied(fact: TranscriptFact): Promise<TranscriptFact> {
    if (!("message" in fact) || fact.message.role === "assistant") return fact;
    const message = { ...fact.message };
    if (message.attachments) {
      const files = message.attachments;
      message.attachments = [];
      for (const file of files)
        message.attachments.push({ ...file, key: file.key && (await this.#copiedKey(file, file.key)) });
    }
    // So that erasing the origin's owner also takes their words out of a guest's copy.
    const owner = this.plan.origin.binding?.owner;
    if (message.role === "user" && !message.synthetic && owner !== this.plan.binding.owner) message.author ??= owner;
    return { ...fact, message } as TranscriptFact;
  }

  async #copiedKey(file: Attachment, originKey: string): Promise<string> {
    const { attachments } = this.parts;
    const known = this.#keys.get(originKey);
    if (known) return known;
    const bytes = await attachments.read(originKey);
    // A file that is gone gets a key under which nothing is stored, and so stays gone.
    const key = attachments.keyOf(this.#holder, bytes ?? Buffer.from(originKey));
    await attachments.save(this.#holder, [{ attachment: { ...file, key }, bytes }]);
    this.#keys.set(originKey, key);
    return key;
  }

  /** As they are now: files have no versions. */
  async #copyFiles(): Promise<void> {
    const { files, guard } = this.parts;
    const { agentId, originId, origin, copyId } = this.plan;
    await files.copyNamespace(historyNamespace(origin.key), historyNamespace(this.#holder.conversation));
    const own = conversationNamespace(agentId, originId);
    if (!(await guard.isTakenFromConversation(own)))
      await files.copyNamespace(own, conversationNamespace(agentId, copyId));
  }

  async #copyWorkspace(): Promise<void> {
    const { key, binding, transcript } = this.plan.origin;
    const id = (transcript.note([], WORKSPACE_NOTE) as WorkspaceNote | undefined)?.id;
    const onBehalf = { caller: { subject: this.plan.binding.owner }, signal: new AbortController().signal };
    if (id)
      await this.parts.workspaceSnapshots.copy(
        { conversation: key, epoch: binding?.epoch ?? 0 },
        id,
        this.#holder,
        onBehalf,
      );
  }

  /** A question that waits stays with the origin, so that it cannot be approved twice. */
  async #finish(): Promise<void> {
    const { journal, branching } = this.parts;
    const { origin, alreadyRan, agentId, copyId } = this.plan;
    const { transcript } = await journal.load(this.#holder.conversation);
    const closing = transcript.closingFacts();
    const told = alreadyRan ? [said([], { role: "user", text: "", synthetic: true, alreadyRan })] : [];
    const facts = stringifyJson([...closing, ...branching.notesOnArrival(origin, transcript), ...told]);
    // Until its first run, retention tells from this entry how long the copy has been idle.
    const idle = {
      retained: "time",
      updated_at: new Date(),
      agent_id: agentId,
      conversation_id: copyId,
      last_entry: this.#head + 1,
    } as const;
    await this.#append([
      { facts, last: COPIED, ended: closing.length > 0 ? { status: "cancelled" } : undefined, ...idle },
    ]);
  }

  /** Side by side, so that they share writes. Nobody else knows the copy's id yet. */
  async #append(entries: readonly Content[]): Promise<void> {
    const key = this.#holder.conversation;
    const results = await Promise.allSettled(
      entries.map((entry) => this.parts.journal.append({ key, number: this.#head++ }, entry)),
    );
    for (const result of results) {
      if (result.status === "rejected") throw result.reason;
      if (!result.value) throw new Error("A conversation was written to while it was being copied into");
    }
  }
}

// Keeps one step's record. Every write is fenced, so a runner that has lost the lease records nothing.
import { randomUUID } from "node:crypto";
import type { Document, UpdateOptions } from "mongodb";
import { recordEvent } from "../state/events.ts";
import { type Fence, LeaseLost } from "../state/lease.ts";
import { hasLeftTraces } from "../state/records.ts";
import type { HistoryEntry, IndexRecord, MigrationRecord, Outcome, Work } from "../state/store.ts";
import type { Run } from "./context.ts";
import { isKept, type Step } from "./steps.ts";

type Fields = Partial<MigrationRecord>;

export function workFromStart(): Omit<Work, "action" | "touched"> {
  return { run: randomUUID(), walks: 0, checkpoint: null, scanned: 0, changed: 0 };
}

export class Journal {
  readonly id: string;
  work: Work;
  index: IndexRecord | null;
  readonly #run: Run;
  readonly #step: Step;
  readonly #startedAt = performance.now();
  readonly #lossyCollections: Set<string>;

  constructor(run: Run, step: Step) {
    const { migration, record, action } = step;
    this.id = migration.id;
    this.#run = run;
    this.#step = step;
    this.#lossyCollections = new Set(record?.lossy?.collections);
    this.index = record?.index ?? null;
    const unfinished = record?.checksum === migration.checksum && record.work?.action === action && record.work;
    this.work = unfinished || { ...workFromStart(), action, touched: record !== undefined && hasLeftTraces(record) };
  }

  /** Whether the step takes the migration from one state to another, rather than tending one that stays. */
  get #changesStatus(): boolean {
    return this.work.action !== "sweep" && this.work.action !== "restore";
  }

  async begin(): Promise<void> {
    // A kept change is never half undone, and its record has to go on saying that it was adopted.
    if (!this.#changesStatus || isKept(this.#step)) return;
    const { version, checksum, definition } = this.#step.migration;
    const fields: Fields = { version, checksum, kind: definition.kind, status: "running", work: this.work };
    await this.#run.lease.fenced(async (fence) => {
      const inserted = { $setOnInsert: { ...fields, history: [] } };
      await this.#run.store.migrations.updateOne({ _id: this.id }, inserted, { upsert: true, session: fence.session });
      await this.write(fence, fields);
    });
  }

  /** Throws `LeaseLost` if it came too late, so with no fields it proves that the writes before it were in time. */
  write(fence: Fence, fields: Fields, entry?: HistoryEntry): Promise<void> {
    const update = { $set: fields, ...(entry && { $addToSet: { history: entry } }) };
    return this.#update(fence, update, { session: fence.session });
  }

  /** As `write`, for the end of a batch. */
  checkpoint(fence: Fence, fields: Fields): Promise<void> {
    return this.#update(fence, { $set: fields }, fence.unflushed);
  }

  async #update({ guard }: Fence, update: Document, options: UpdateOptions): Promise<void> {
    const { matchedCount } = await this.#run.store.migrations.updateOne(guard({ _id: this.id }), update, options);
    if (matchedCount === 0) throw new LeaseLost();
  }

  /** Where there are no transactions, this has to be on record before the first document changes. */
  async markTouched(fence: Fence, saving: boolean): Promise<void> {
    this.work = { ...this.work, touched: true };
    await this.write(fence, { work: this.work, ...(saving && { savedRun: this.work.run }) });
  }

  async markLossy(collection: string): Promise<void> {
    this.#lossyCollections.add(collection);
    await this.note({ lossy: { at: new Date(), collections: [...this.#lossyCollections] } });
  }

  async noteIndex(index: IndexRecord | null): Promise<void> {
    await this.note({ index });
    this.index = index;
  }

  note(fields: Fields): Promise<void> {
    return this.#run.lease.fenced((fence) => this.write(fence, fields));
  }

  async finish(outcome: Outcome | undefined, documents: number | undefined): Promise<HistoryEntry> {
    const entry = { ...this.#entry(), outcome, documents };
    const [event, fields] = this.#ending(entry);
    await this.#run.lease.fenced(async (fence) => {
      await this.write(fence, fields, entry);
      const kept = outcome === "kept" || undefined;
      await recordEvent(this.#run.store, event, { migration: this.id, by: entry.by, kept }, fence.session);
    });
    return entry;
  }

  async fail(message: string): Promise<void> {
    const error = message.slice(0, 2000);
    const entry: HistoryEntry = { ...this.#entry(), outcome: "failed", error };
    const fields: Fields = this.#changesStatus ? { status: "failed", error } : {};
    await this.#run.lease.fenced(async (fence) => {
      await this.write(fence, fields, entry);
      // A step that failed before it removed anything has no reason to keep older releases out.
      const removedNothing = fence.guard({ _id: this.id, "work.touched": false, "index.changed": { $ne: true } });
      await this.#run.store.migrations.updateOne(
        removedNothing,
        { $unset: { contract: "" } },
        { session: fence.session },
      );
    });
  }

  #entry(): HistoryEntry {
    const durationMs = Math.round(performance.now() - this.#startedAt);
    return { action: this.work.action, at: new Date(), durationMs, by: this.#run.by };
  }

  #ending({ action, at, by, durationMs, outcome }: HistoryEntry): [event: string, fields: Fields] {
    const done = { work: null, error: null };
    switch (action) {
      case "up":
      case "baseline": {
        const applied = { appliedAt: at, appliedBy: by, durationMs, outcome, sweptAt: null };
        return ["migration_applied", { ...done, ...applied, status: "applied" }];
      }
      case "down":
        return [
          "migration_rolled_back",
          { ...done, status: "rolledBack", index: null, collection: null, contract: null },
        ];
      case "supersede":
        return ["migration_superseded", { ...done, status: "superseded", supersededBy: this.#step.supersededBy }];
      case "sweep":
        return ["migration_swept", { ...done, sweptAt: at }];
      case "restore":
        return ["migration_restored", {}];
    }
  }
}

// Removes what has outlived its time. Every step can be cut short and repeated, and replicas may sweep side by side.

import { setImmediate } from "node:timers/promises";
import type { Access } from "../access/access.ts";
import type { Attachments } from "../attachments/attachments.ts";
import { DAY_SECONDS } from "../common/day.ts";
import type { Log } from "../common/log.ts";
import { repeat } from "../common/repeat.ts";
import { incarnationOf, type Origin } from "../domain/incarnation.ts";
import type { Files } from "../files/files.ts";
import { historyNamespace } from "../files/namespace.ts";
import { type Entry, entryRange, positionOf, type Retained } from "../journal/entry.ts";
import type { RunRecord } from "../journal/records.ts";
import { secondsAfter } from "../journal/watches.ts";
import type { Notifications } from "../notifications/notifications.ts";
import type { SetupResults } from "../sandboxes/programs/setup-results.ts";
import type { SnapshotStore } from "../sandboxes/snapshots/store.ts";
import type { Settings } from "../settings/settings.ts";
import { AGENTS_COLLECTION } from "../store/agent-reader.ts";
import { SkillBinaries } from "../tools/skills/binaries.ts";
import { checkWatch, type ExpiryParts, expireIfLatest } from "./conversation-expiry.ts";

const SWEEP_MILLISECONDS = 60_000;
/** Small, since on SQLite a page's writes share one transaction, and hold the event loop for it. */
const PAGE = 20;

export interface RetentionParts extends ExpiryParts {
  files: Files;
  attachments: Attachments;
  snapshotStore: Pick<SnapshotStore, "sweep" | "forgetConversation">;
  setupResults: Pick<SetupResults, "sweep">;
  notifications: Pick<Notifications, "sweep">;
  access: Pick<Access, "audit">;
  settings: Settings;
  log: Log;
}

export class Retention {
  readonly #stop: () => Promise<void>;
  #closed = false;

  constructor(private readonly parts: RetentionParts) {
    this.#stop = repeat(SWEEP_MILLISECONDS, parts.log, () => this.sweep());
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#stop();
  }

  async sweep(now: Date = new Date()): Promise<void> {
    const { parts } = this;
    const { settings, files, attachments, journal, watches } = parts;
    const idleSeconds = (settings.HARNESS_ENGINE_CONVERSATION_RETENTION_DAYS ?? Infinity) * DAY_SECONDS;
    // A stalled replica is stopped by finding its next entry's number taken. So entries stay for as long as a run may last.
    const fenceSeconds = settings.HARNESS_ENGINE_MAX_RUN_SECONDS;
    const runSeconds = Math.max(
      Math.min(settings.HARNESS_ENGINE_RUN_RETENTION_DAYS * DAY_SECONDS, idleSeconds),
      fenceSeconds,
    );
    const eventSeconds = Math.min(settings.HARNESS_ENGINE_EVENT_RETENTION_SECONDS, runSeconds);

    const stage = (retained: Retained, seconds: number, advance: (record: RunRecord) => Promise<void>) => {
      const where = { retained, updated_at: { $lte: secondsAfter(now, -seconds) } };
      return this.#each(() => parts.records.find({ where, limit: PAGE }), advance);
    };
    await stage("events", eventSeconds, (record) => this.#dropEvents(record));
    await stage("record", runSeconds, (record) => this.#dropRecord(record));
    await stage("cleared", runSeconds, (fence) => this.#dropCleared(fence));
    await stage("deleted", fenceSeconds, (fence) => this.#dropDeleted(fence));
    await files.sweep(now);
    await new SkillBinaries(parts.store).sweep(now);
    const epochOf = async (key: string): Promise<number | undefined> => (await journal.load(key)).binding?.epoch;
    await attachments.sweep(now, epochOf);
    const agents = parts.store.collection<Origin & { _id: string }>(AGENTS_COLLECTION);
    await parts.snapshotStore.sweep(now, {
      epochOf,
      incarnationOf: (id) => agents.get(id).then((agent) => agent && incarnationOf(agent)),
    });
    await parts.setupResults.sweep(now);
    await parts.notifications.sweep(now);
    await parts.access.audit.sweep(now, settings.HARNESS_ENGINE_AUDIT_RETENTION_DAYS);
    await this.#each(
      () => watches.due(now, PAGE),
      (watch) => checkWatch(parts, watch, now),
    );
    if (idleSeconds < Infinity) await stage("time", idleSeconds, (record) => expireIfLatest(parts, record));
  }

  /** `advance` must take an item off the list. */
  async #each<Item>(page: () => Promise<Item[]>, advance: (item: Item) => Promise<void>): Promise<void> {
    for (let more = true; more && !this.#closed; await setImmediate()) {
      const items = await page();
      await Promise.all(items.map(advance));
      more = items.length === PAGE;
    }
  }

  async #dropEvents({ _id, last_entry, throwaway }: RunRecord): Promise<void> {
    const { journal, records, files, attachments, snapshotStore } = this.parts;
    const { key, number } = positionOf(_id);
    if (throwaway) {
      await journal.erase({ key, number: last_entry ?? number });
      await Promise.all([
        files.deleteNamespace(historyNamespace(key)),
        attachments.forget(key),
        snapshotStore.forgetConversation(key),
        this.parts.access.audit.forgetArguments(entryRange(key, 1)),
      ]);
    } else await journal.strip(key, number, last_entry ?? number, ["events", "handover"]);
    await records.update({ _id, retained: "events" }, { retained: "record" });
  }

  async #dropRecord({ _id, last_entry, throwaway, status, superseded }: RunRecord): Promise<void> {
    const { journal, records } = this.parts;
    const { key, number } = positionOf(_id);
    const last = last_entry ?? number;
    if (throwaway) {
      await journal.delete({ _id: entryRange(key, number + 1, last) });
      return journal.delete({ _id });
    }
    // These held only deltas.
    await journal.delete({ _id: entryRange(key, number + 1, last - 1), facts: { $exists: false } });
    // The list of approvals is made from records, so one that still waits stays whole.
    if (status !== "paused" || superseded) await records.forget({ _id });
    await records.update({ _id, retained: "record" }, { retained: "time" });
  }

  /** The first entry stays, as it is how a conversation's agents are found. */
  async #dropCleared({ _id }: Pick<Entry, "_id">): Promise<void> {
    const { key, number } = positionOf(_id);
    await this.parts.journal.delete({ _id: entryRange(key, 2, number - 1) });
    await this.parts.records.update({ _id }, { retained: undefined });
  }

  async #dropDeleted(fence: Pick<Entry, "_id">): Promise<void> {
    const { journal } = this.parts;
    const { key, number } = positionOf(fence._id);
    // A new conversation has been started under the same id.
    if ((await journal.load(key)).head > number) return this.#dropCleared(fence);
    await journal.delete({ _id: entryRange(key, 1, number - 1) });
    await journal.delete({ _id: fence._id });
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Caller } from "../access/caller.ts";
import { repeat } from "../common/repeat.ts";
import { type Conversation, liveRunOf } from "../conversations/conversation.ts";
import { positionOf } from "../conversations/entry.ts";
import type { Binding, Fact } from "../conversations/facts.ts";
import { headOf } from "../conversations/journal.ts";
import { historyNamespace } from "../files/namespace.ts";
import { Admission, type Admitted, type RunRequest } from "./admission.ts";
import { endAbsentRun } from "./ending.ts";
import { follow, type Reader } from "./follow.ts";
import { LiveRuns } from "./live-runs.ts";
import { BEAT_MILLISECONDS, Liveness } from "./liveness.ts";
import { enterConversation } from "./predecessor.ts";
import type { Progress, RunRecord } from "./records.ts";
import { Recovery } from "./recovery.ts";
import { LeaseLost } from "./run-log.ts";
import type { RunServices } from "./services.ts";

const TEXT_FLUSH_MILLISECONDS = 500;
const CANCEL_POLL_MILLISECONDS = 200;

/** Everything that can be done with runs, on whichever replica they are. */
export class Runs {
  readonly live: LiveRuns;
  readonly #admission: Admission;
  readonly #liveness: Liveness;
  readonly #recovery: Recovery;
  #background: (() => Promise<void>)[] = [];

  constructor(private readonly services: RunServices) {
    this.live = new LiveRuns(services);
    this.#admission = new Admission(services, this.live, (recordId) => this.cancel(recordId));
    this.#liveness = new Liveness(services.store, services.journal.replica);
    this.#recovery = new Recovery(services, this.live, this.#liveness);
  }

  /** Runs that wait for a replica to carry them on. */
  get parked(): number {
    return this.#recovery.parked;
  }

  /** Starts the background work. On a store that is ours alone, what a crash left open is closed before this resolves. */
  async start(): Promise<void> {
    const { log, store } = this.services;
    if (store.exclusive) await this.#recovery.round();
    await this.#recovery.idle();
    this.#background = [
      // A beat that hangs on one bad connection must not hold up the next, or a healthy replica is taken for dead.
      repeat(BEAT_MILLISECONDS, log, () => Promise.race([this.#liveness.beat(), sleep(BEAT_MILLISECONDS)])),
      repeat(BEAT_MILLISECONDS, log, () => this.#recovery.round()),
      repeat(TEXT_FLUSH_MILLISECONDS, log, async () => this.live.tick()),
      repeat(CANCEL_POLL_MILLISECONDS, log, () => this.#noticeCancels()),
    ];
  }

  /** Hands every run over, then stops the background work. */
  async stop(): Promise<void> {
    await this.live.drain(this.services.settings.HARNESS_ENGINE_DRAIN_SECONDS);
    await Promise.all(this.#background.map((stop) => stop()));
    await this.#recovery.idle();
    // A heartbeat that cannot be removed goes stale by itself.
    await this.#liveness.leave().catch(() => {});
  }

  admit(request: RunRequest): Promise<Admitted> {
    return this.#admission.admit(request);
  }

  follow(record: RunRecord, after: number, reader: Reader): Promise<void> {
    return follow(this.services.journal, this.live, record, after, reader);
  }

  async progress(record: RunRecord): Promise<Progress> {
    const log = this.live.get(record.run_id)?.run.log;
    return log && !log.closed && !log.failure ? { lastSequence: log.sendable } : this.services.records.progress(record);
  }

  /** A conversation that the caller may read or write. */
  async conversation(
    caller: Caller,
    agentId: string,
    conversationId: string,
    action: "read" | "write",
  ): Promise<Conversation> {
    return (await enterConversation(this.services, { caller, agentId, conversationId }, action)).conversation;
  }

  /** Stops a run, and resolves once its conversation is free: to true if the run ended as cancelled just now. */
  async cancel(recordId: string): Promise<boolean> {
    const { journal, records } = this.services;
    for (let wasLive = false; ; wasLive = true) {
      const conversation = await journal.load(positionOf(recordId).key);
      const current = liveRunOf(conversation);
      if (current?.recordId !== recordId) {
        return wasLive && (await records.lastEntry(recordId))?.ended?.status === "cancelled";
      }
      const held = this.live.get(current.id);
      if (held) {
        held.run.stop({ status: "cancelled" });
        await held.released;
      } else if (current.parked) {
        await endAbsentRun(this.services, conversation, { status: "cancelled" }).catch((error: unknown) => {
          if (!(error instanceof LeaseLost)) throw error;
        });
      } else {
        await records.update({ _id: recordId }, { cancel_requested: true });
        await journal.runEnded(headOf(conversation));
      }
    }
  }

  /**
   * Cancels what is running and erases what was said. Resolves to the binding that it closed, if one was open. With
   * `asOf`, it rejects with `LeaseLost` instead if the conversation has gone past that entry.
   */
  async clear(key: string, asOf?: number): Promise<Binding | undefined> {
    const { journal, records, files, attachments } = this.services;
    for (;;) {
      const conversation = await journal.load(key);
      const { binding, latestRun, interrupt, head, transcript } = conversation;
      if (asOf !== undefined && head !== asOf) throw new LeaseLost("The conversation has gone on");
      // Imported history has no pin until its first turn here.
      if (!binding || (!binding.pin && transcript.messages().length === 0)) {
        // A crash may have come between the last clear and its erasing.
        if (head > 1) await journal.erase({ key, number: head - 1 });
        if (binding) await attachments.forget(key, binding.epoch - 1);
        return undefined;
      }
      if (latestRun && !latestRun.ended) {
        await this.cancel(latestRun.recordId);
        continue;
      }
      await files.deleteNamespace(historyNamespace(key));
      const cleared: Fact = { kind: "cleared", binding: { owner: binding.owner, epoch: binding.epoch + 1 } };
      const fence = { facts: JSON.stringify([cleared]), retained: "cleared", updated_at: new Date() } as const;
      if (!(await journal.append(headOf(conversation), fence))) continue;
      this.services.harnesses.sandboxes?.release(key);
      await journal.erase(headOf(conversation));
      await attachments.forget(key, binding.epoch);
      if (interrupt && latestRun) await records.supersede(latestRun.recordId);
      return binding;
    }
  }

  async #noticeCancels(): Promise<void> {
    const { records, journal } = this.services;
    if (this.live.size === 0) return;
    const where = { holder: journal.replica, cancel_requested: true };
    for (const { run_id } of await records.find({ where, fields: ["run_id"] })) {
      this.live.get(run_id)?.run.stop({ status: "cancelled" });
    }
  }
}

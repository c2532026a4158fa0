import { chunksOf } from "../common/chunks.ts";
import { EngineError } from "../common/errors.ts";
import { type Conversation, liveRunOf } from "../conversations/conversation.ts";
import { entryId, positionOf } from "../conversations/entry.ts";
import { StoreUnavailableError } from "../store/store.ts";
import { AgentLoop } from "./agent-loop.ts";
import { effectiveAgent, requireAgent } from "./effective-agent.ts";
import { endAbsentRun, forgetHandover } from "./ending.ts";
import { DURABILITY_UNCERTAIN } from "./events.ts";
import { openHandover } from "./handover.ts";
import type { LiveRuns } from "./live-runs.ts";
import type { Liveness } from "./liveness.ts";
import { RunFailure } from "./policy.ts";
import { PARKED, type RunRecord } from "./records.ts";
import { Run } from "./run.ts";
import { LeaseLost } from "./run-log.ts";
import type { RunServices } from "./services.ts";

const AT_ONCE = 50;
const ROUNDS_PER_AUDIT = 4;

/** Looks after runs that nobody is driving: closes those whose owner is gone, and carries on those that are parked. */
export class Recovery {
  /** Runs that were waiting for a replica at the last round. */
  parked = 0;
  /** Holders without a heartbeat, as of the last round. */
  #silent = new Set<string>();
  #rounds = 0;
  #attending: Promise<void> | undefined;

  constructor(
    private readonly services: RunServices,
    private readonly live: LiveRuns,
    private readonly liveness: Liveness,
  ) {}

  /** Resolves when the runs that the last round found have been seen to. */
  async idle(): Promise<void> {
    await this.#attending;
  }

  /**
   * While all is well this is two or three queries, however many runs there are. It does not wait for the work that it
   * finds, since a gap between readings would put off noticing the next crash.
   */
  async round(): Promise<void> {
    const beating = await this.liveness.read(this.#silent);
    const unheld = await this.services.records.find({ where: { holder: { $gt: "", $nin: beating } } });
    this.#silent = new Set(unheld.map(({ holder }) => holder as string).filter((holder) => holder !== PARKED));
    this.parked = unheld.filter(({ holder }) => holder === PARKED).length;
    if (this.#silent.size === 0) await this.liveness.bury();
    if (this.#attending) return;
    const due = unheld.filter((record) =>
      record.holder === PARKED ? this.live.hasRoomFor(record) : this.liveness.isDead(record.holder as string),
    );
    if (++this.#rounds % ROUNDS_PER_AUDIT === 0) due.push(...(await this.#orphans()));
    this.#attending = this.#attendAll(due).finally(() => {
      this.#attending = undefined;
    });
  }

  /** Runs that name this replica, which has given up on them. A write that seemed lost can land at any time. */
  #orphans(): Promise<RunRecord[]> {
    const { records, journal } = this.services;
    return records.find({ where: { holder: journal.replica, _id: { $nin: this.live.heldRecordIds() } } });
  }

  async #attendAll(due: RunRecord[]): Promise<void> {
    for (const records of chunksOf(due, AT_ONCE)) await Promise.all(records.map((record) => this.#attend(record)));
  }

  async #attend(record: RunRecord): Promise<void> {
    try {
      await this.#reconcile(record);
    } catch (error) {
      // Another replica was quicker.
      if (error instanceof LeaseLost) return;
      this.services.log.error({ err: error, run: record.run_id }, "A run could not be recovered");
    }
  }

  /** The record only led us here. What is done depends on the journal. */
  async #reconcile(record: RunRecord): Promise<void> {
    const { journal, records, log } = this.services;
    const conversation = await journal.load(positionOf(record._id).key);
    const current = liveRunOf(conversation);
    if (current?.recordId !== record._id) {
      const closing = await records.lastEntry(record._id);
      if (closing?.ended)
        await records.settle(record._id, closing.ended, closing.last ?? 0, positionOf(closing._id).number);
      return;
    }
    const { id, holder, parked } = current;
    if (parked && (await this.#adopt(record, conversation))) return;
    const isGone =
      holder === journal.replica ? !this.live.heldRecordIds().includes(record._id) : this.liveness.isDead(holder);
    if (!parked && isGone) {
      const error = new RunFailure(DURABILITY_UNCERTAIN.code, DURABILITY_UNCERTAIN.message);
      await endAbsentRun(this.services, conversation, { status: "failed", error });
      log.warn({ run: id }, "Closed a run whose owner was gone");
      return this.services.observer.recovered();
    }
    const actual = parked ? PARKED : holder;
    if (actual !== record.holder)
      await records.update({ _id: record._id, holder: { $exists: true } }, { holder: actual });
  }

  /** Resolves to false if the run has to stay parked. */
  async #adopt(record: RunRecord, conversation: Conversation): Promise<boolean> {
    const { records, journal } = this.services;
    const outcome = record.cancel_requested ? "cancelled" : await this.#prepare(record, conversation);
    if (outcome === "cancelled") await endAbsentRun(this.services, conversation, { status: "cancelled" });
    else if (outcome === "elsewhere") return false;
    else if ("error" in outcome) await endAbsentRun(this.services, conversation, { status: "failed", ...outcome });
    else if (!this.live.hasRoomFor(record)) return false;
    else if (await this.live.launch(outcome.run, outcome.loop, {})) {
      await Promise.all([
        records.update({ _id: record._id, holder: { $exists: true } }, { holder: journal.replica }),
        forgetHandover(this.services, conversation),
      ]);
    }
    return true;
  }

  async #prepare(
    record: RunRecord,
    conversation: Conversation,
  ): Promise<{ run: Run; loop: AgentLoop } | { error: unknown } | "elsewhere"> {
    const { settings, log, journal, records } = this.services;
    try {
      const where = { _id: entryId(conversation.key, conversation.head) };
      const [[parking], turn] = await Promise.all([
        journal.find({ where, fields: ["handover"] }),
        records.turnOf(record._id),
      ]);
      // Another replica has just taken it.
      if (!parking?.handover) return "elsewhere";
      const { caller, spent } = await openHandover(parking.handover, settings.HARNESS_ENGINE_SECRET);
      const stored = await requireAgent(this.services, record.agent_id);
      const use = { caller, turn, pin: conversation.binding?.pin, midRun: true };
      const { agent } = await effectiveAgent(this.services, stored, use);
      const run = new Run(this.services, { record, agent, caller, turn, conversation, spent, entrance: "adopt" });
      return { run, loop: new AgentLoop(run) };
    } catch (error) {
      // What this replica lacks, such as the harness, another may have. That wait ends with the run's time.
      const isLocal = error instanceof StoreUnavailableError || (error instanceof EngineError && error.status === 503);
      const age = Date.now() - record.created_at.getTime();
      if (isLocal && age < settings.HARNESS_ENGINE_MAX_RUN_SECONDS * 1000) return "elsewhere";
      log.error({ err: error, run: record.run_id }, "A parked run cannot be carried on");
      return { error };
    }
  }
}

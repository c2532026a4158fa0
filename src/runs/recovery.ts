import { EngineError } from "../common/errors.ts";
import { type Conversation, liveRunOf } from "../conversations/conversation.ts";
import { positionOf } from "../conversations/entry.ts";
import { StoreUnavailableError } from "../store/store.ts";
import { AgentLoop } from "./agent-loop.ts";
import { effectiveAgent, requireAgent } from "./effective-agent.ts";
import { endAbsentRun } from "./ending.ts";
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

/** Looks after runs that nobody is driving: closes those whose owner is gone, and carries on those that are parked. */
export class Recovery {
  /** Holders without a heartbeat, as of the last round. */
  #silent = new Set<string>();

  constructor(
    private readonly services: RunServices,
    private readonly live: LiveRuns,
    private readonly liveness: Liveness,
  ) {}

  /** While all is well this is two queries, however many runs there are. */
  async round(): Promise<void> {
    const { records } = this.services;
    const beating = await this.liveness.read(this.#silent);
    const unheld = await records.find({ where: { holder: { $gt: "", $nin: beating } } });
    this.#silent = new Set(unheld.map(({ holder }) => holder as string).filter((holder) => holder !== PARKED));
    const due = unheld.filter(({ holder }) => holder === PARKED || this.liveness.isDead(holder as string));
    due.push(...this.live.doubtful.values());
    for (let from = 0; from < due.length; from += AT_ONCE) {
      await Promise.all(due.slice(from, from + AT_ONCE).map((record) => this.#attend(record)));
    }
    if (this.#silent.size === 0) await this.liveness.bury();
  }

  async #attend(record: RunRecord): Promise<void> {
    try {
      await this.#reconcile(record);
      this.live.doubtful.delete(record._id);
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
    if (!parked && (holder === journal.replica ? !this.live.get(id) : this.liveness.isDead(holder))) {
      log.warn({ run: id }, "Closing a run whose owner is gone");
      const error = new RunFailure(DURABILITY_UNCERTAIN.code, DURABILITY_UNCERTAIN.message);
      return endAbsentRun(this.services, conversation, { status: "failed", error });
    }
    const actual = parked ? PARKED : holder;
    if (actual !== record.holder)
      await records.update({ _id: record._id, holder: { $exists: true } }, { holder: actual });
  }

  /** Resolves to false if the run has to stay parked. */
  async #adopt({ _id, owner_subject, harness_id }: RunRecord, conversation: Conversation): Promise<boolean> {
    const { records, journal } = this.services;
    if (!this.live.hasRoomFor({ owner_subject, harness_id })) return false;
    // Read again, now that the journal says parked: the hand-over is stored before that entry.
    const [record] = await records.find({ where: { _id } });
    if (!record?.handover) return false;
    const outcome = record.cancel_requested ? undefined : await this.#prepare(record, record.handover, conversation);
    if (outcome === "elsewhere") return false;
    if (!outcome || "error" in outcome) {
      await endAbsentRun(
        this.services,
        conversation,
        outcome ? { status: "failed", ...outcome } : { status: "cancelled" },
      );
    } else if (await this.live.launch(outcome.run, outcome.loop, {})) {
      await records.update({ _id, handover: record.handover }, { holder: journal.replica, handover: undefined });
    }
    return true;
  }

  async #prepare(
    record: RunRecord,
    handover: string,
    conversation: Conversation,
  ): Promise<{ run: Run; loop: AgentLoop } | { error: unknown } | "elsewhere"> {
    const { settings, log } = this.services;
    try {
      const { caller, turn, spent } = await openHandover(handover, settings.HARNESS_ENGINE_SECRET);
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

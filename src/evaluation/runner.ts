// Holds evaluations on this replica. A hold lapses unless it is renewed, so that another replica carries on after a
// crash; a deploy gives it up at once.
import { randomUUID } from "node:crypto";
import type { Access } from "../access/access.ts";
import type { Accounts } from "../access/accounts/accounts.ts";
import { DAY_MILLISECONDS } from "../common/day.ts";
import type { Log } from "../common/log.ts";
import { repeat } from "../common/repeat.ts";
import type { Caller } from "../domain/caller.ts";
import { isSuccessor } from "../domain/incarnation.ts";
import type { Handovers } from "../runtime/handover.ts";
import type { Settings } from "../settings/settings.ts";
import { type AgentReader, agentIfAny } from "../store/agent-reader.ts";
import { type Store, StoreUnavailableError } from "../store/store.ts";
import { type Ending, Sitting, type SittingParts } from "./sitting.ts";
import type { EvaluationRecord } from "./store.ts";

const RENEWAL_MILLISECONDS = 500;
const SEARCH_MILLISECONDS = 2000;
const HOLD_MILLISECONDS = 15_000;
const SWEEP_MILLISECONDS = 600_000;

export interface RunnerParts extends SittingParts {
  store: Pick<Store, "exclusive">;
  access: Pick<Access, "allows" | "needsCallerToken">;
  accounts: Pick<Accounts, "current" | "hasLostKey">;
  agents: Pick<AgentReader, "get">;
  handovers: Pick<Handovers, "unseal">;
  settings: SittingParts["settings"] & Pick<Settings, "HARNESS_ENGINE_RUN_RETENTION_DAYS">;
  log: Log;
}

/** The fields by which a new holder has a record. Each hold has its own name, so that a lapsed one stays lapsed. */
export const newHold = (): Pick<EvaluationRecord, "holder" | "held_until"> => ({
  holder: randomUUID(),
  held_until: new Date(Date.now() + HOLD_MILLISECONDS),
});

const heldBy = ({ record: { _id, holder = "" } }: Sitting) => ({ _id, holder });

export class Runner {
  readonly #held = new Map<Sitting, Promise<void>>();
  #background: (() => Promise<void>)[] = [];
  #isStopped = false;

  constructor(private readonly parts: RunnerParts) {}

  async start(): Promise<void> {
    const { store, evaluations, settings, log } = this.parts;
    const lapsed = new Date(0);
    if (store.exclusive) await evaluations.records.update({ held_until: { $gt: lapsed } }, { held_until: lapsed });
    const sweep = async (): Promise<void> => {
      const before = new Date(Date.now() - settings.HARNESS_ENGINE_RUN_RETENTION_DAYS * DAY_MILLISECONDS);
      await evaluations.delete({ created_at: { $lt: before }, status: { $ne: "running" } });
    };
    this.#background = [
      repeat(RENEWAL_MILLISECONDS, log, async () => void (await Promise.all([...this.#held.keys()].map(this.#renew)))),
      repeat(SEARCH_MILLISECONDS, log, () => this.#takeOver()),
      repeat(SWEEP_MILLISECONDS, log, sweep),
    ];
  }

  /** Its runs are handed over like any others, and the next holder follows them. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    for (const sitting of this.#held.keys()) sitting.stop({ status: "left" });
    await Promise.all(this.#background.map((stop) => stop()));
    await Promise.all(this.#held.values());
  }

  /** `record` has a hold that was made for this. */
  begin(record: EvaluationRecord, caller: Caller): void {
    const sitting = new Sitting(this.parts, record, caller);
    if (this.#isStopped) sitting.stop({ status: "left" });
    else if (record.cancel_requested) sitting.stop({ status: "cancelled" });
    const working = this.#work(sitting)
      .catch((err: unknown) =>
        this.parts.log.warn({ err, evaluation: record._id }, "An evaluation's end was not stored"),
      )
      .finally(() => this.#held.delete(sitting));
    this.#held.set(sitting, working);
  }

  async #work(sitting: Sitting): Promise<void> {
    const { evaluations, log } = this.parts;
    const ending = await sitting.work().catch(async (error: unknown): Promise<Ending> => {
      log.error({ err: error, evaluation: sitting.record._id }, "An evaluation was interrupted");
      if (error instanceof StoreUnavailableError) return { status: "left" };
      await sitting.cancelRuns();
      return { status: "failed", note: "It was stopped by a fault in the engine. The server's log has the cause." };
    });
    const released = { holder: undefined, held_until: new Date(0) };
    if (ending.status === "left") return void (await evaluations.records.update(heldBy(sitting), released));
    const { notes = sitting.record.notes, ...progress } = sitting.progress(true);
    await evaluations.records.update(heldBy(sitting), {
      ...progress,
      notes: ending.note ? [...notes, ending.note] : notes,
      status: ending.status,
      caller: undefined,
      holder: undefined,
      held_until: undefined,
    });
  }

  readonly #renew = async (sitting: Sitting): Promise<void> => {
    const { records } = this.parts.evaluations;
    await records.update(heldBy(sitting), { ...sitting.progress(), held_until: newHold().held_until });
    const stored = await records.get(sitting.record._id);
    if (!stored || stored.cancel_requested) return sitting.stop({ status: "cancelled" });
    if (stored.holder !== sitting.record.holder) return sitting.stop({ status: "left" });
    const loss = await this.#lossOf(sitting);
    if (loss) sitting.stop({ status: "failed", note: `It was stopped, because ${loss}.` });
  };

  /** What has been taken away from its user since it began, if anything has. */
  async #lossOf({ record: { agent_id, incarnation }, caller: began }: Sitting): Promise<string | undefined> {
    const { accounts, agents, access } = this.parts;
    const caller = await accounts.current(began);
    if (!caller || (await accounts.hasLostKey(began))) return "its user or their API key has been removed";
    if (incarnation === undefined) return undefined;
    const agent = await agentIfAny(agents, agent_id);
    if (!agent || isSuccessor(agent, { incarnation })) return "its agent has been deleted";
    // An outside authority can be asked only with the caller's token, and an evaluation may outlast that.
    if (access.needsCallerToken) return undefined;
    const [mayEdit] = await access.allows(caller, "write", "agent", [agent]);
    return mayEdit ? undefined : "its user may no longer edit the agent";
  }

  async #takeOver(): Promise<void> {
    const { evaluations, handovers } = this.parts;
    const lapsed = { held_until: { $lt: new Date() } };
    for (const record of await evaluations.records.find({ where: lapsed, limit: 10 })) {
      const { caller } = await handovers.unseal(record.caller as string, { mayLoseToken: true });
      const hold = newHold();
      if (await evaluations.records.update({ _id: record._id, ...lapsed }, hold))
        this.begin({ ...record, ...hold }, caller);
    }
  }
}

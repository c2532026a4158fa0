// What has to be true before a step may take data away.
import { whyNotUndoable } from "../data/undoable.ts";
import { Refusal } from "../errors.ts";
import { count } from "../format.ts";
import { readRecords } from "../state/store.ts";
import type { Run } from "./context.ts";
import { refuseMissingCopies, waitForReleases } from "./contract.ts";
import { type Plan, planOf } from "./plan.ts";
import { formatPlan } from "./plan-text.ts";
import { changeOf, followsChangeOfItsCollection, isLossy, needsDowntime, type Step } from "./steps.ts";
import { type Count, countOf, countsIn, keyOf, type Situation } from "./token.ts";
import { waitForWriters } from "./waiting.ts";

/** The run would lose data, and has no token for that. `plan.confirm` is the one that it needs. */
export class ConfirmationRequired extends Refusal {
  override name = "ConfirmationRequired";
  readonly plan: Plan;

  constructor(reason: string, plan: Plan) {
    super(`${reason}\n\n${formatPlan(plan)}`);
    this.plan = plan;
  }
}

/** By step key: how many documents the step may change, those of earlier attempts included. */
type Allowances = Record<string, Count>;

export class Consent {
  readonly #run: Run;
  readonly #situation: Situation;
  #allowances: Allowances = {};

  constructor(run: Run, situation: Situation) {
    this.#run = run;
    this.#situation = situation;
  }

  /** Before the first step: checks that it can be undone and the token, waits for writers, and records the token. */
  async obtain(): Promise<void> {
    const { store, confirm: token, by, lease } = this.#run;
    const { steps } = this.#situation;
    const lossy = steps.filter(isLossy);
    for (const step of lossy) {
      const change = changeOf(step);
      const obstacle = change && (await whyNotUndoable(store.db, change));
      if (obstacle) throw new Refusal(`${step.migration.id}: ${obstacle}`);
      if (!followsChangeOfItsCollection(steps, step)) await refuseMissingCopies(store, step);
    }
    this.#allowances = (await this.#confirmed(lossy)) ?? {};
    let stopsServices = false;
    for (const step of lossy) {
      if ((await this.#recount(step, steps)) !== 0 && needsDowntime(step)) stopsServices = true;
    }
    if (stopsServices) await waitForWriters(this.#run, "must know");
    for (const step of steps) await waitForReleases(this.#run, step);
    if (Object.keys(this.#allowances).length === 0) return;

    const confirmation = { token, allowances: this.#allowances, at: new Date(), by };
    await lease.fenced(({ session }) =>
      store.metadata.replaceOne({ _id: "confirmation" }, confirmation, { upsert: true, session }),
    );
  }

  /** Just before a lossy step. Returns whether it has anything to change. */
  async renew(step: Step): Promise<boolean> {
    const { steps } = this.#situation;
    const remaining = steps.slice(steps.indexOf(step));
    if ((await this.#recount(step, remaining)) === 0) return false;
    await refuseMissingCopies(this.#run.store, step);
    if (needsDowntime(step) && (await waitForWriters(this.#run, "must know"))) await this.#recount(step, remaining);
    return true;
  }

  async #confirmed(lossy: Step[]): Promise<Allowances | undefined> {
    const { store, confirm } = this.#run;
    const token = confirm?.trim();
    if (!token || lossy.length === 0) return undefined;
    const keys = lossy.map((step) => keyOf(this.#situation, step));

    const accepted = await store.metadata.findOne({ _id: "confirmation", token: confirm });
    if (accepted && keys.every((key) => key in accepted.allowances)) return accepted.allowances;

    const counts = countsIn(this.#situation, token);
    if (!counts) return undefined;
    return Object.fromEntries(
      lossy.map((step, index) => {
        const confirmed = counts[index] ?? null;
        return [keys[index], confirmed === null ? null : confirmed + changedSoFar(step)];
      }),
    );
  }

  async #recount(step: Step, remaining: Step[]): Promise<Count> {
    const { store, confirm } = this.#run;
    const matching = await countOf(store, step);
    const allowed = this.#allowances[keyOf(this.#situation, step)];
    if (matching === 0 || allowed === null) return matching;
    const inAll = (matching ?? 0) + changedSoFar(step);
    if (allowed !== undefined && inAll * 10 < allowed * 11) return matching;

    const { id } = step.migration;
    const unconfirmed = confirm
      ? "The token was made for another database, other steps or an earlier state."
      : "This run would lose data, and needs to be confirmed.";
    const reason =
      allowed === undefined
        ? unconfirmed
        : `${id} now takes from ${count(inAll, "document")}, but the token confirmed ${allowed}.`;
    const situation = { ...this.#situation, steps: remaining, records: await readRecords(store) };
    throw new ConfirmationRequired(reason, await planOf(situation));
  }
}

function changedSoFar({ action, record }: Step): number {
  return record?.work?.action === action ? record.work.changed : 0;
}

// Notices a budget reaching 80% and 100%. It looks in the background, so that no model call waits for it.
import { LRUCache } from "lru-cache";
import type { BudgetEvent } from "../domain/spend.ts";
import { type Allowance, type GuardParts, levelOf, type Standing, standingsOf } from "./guard.ts";

export interface BudgetAlert extends Standing {
  event: BudgetEvent;
  /** Every replica raises the same alert, also after a restart. They all give it this key. */
  key: string;
}

/** A budget that is raised, or deleted and made again, has its alerts anew. */
const keyOf = ({ budget, holder, period }: Allowance): string =>
  [budget._id, budget.created_at.getTime(), budget.usd, holder, period].join("/");

export class Alerts {
  readonly #watched = new Map<string, Allowance>();
  readonly #raised = new LRUCache<string, true>({ max: 10_000 });

  constructor(
    private readonly balances: GuardParts["balances"],
    private readonly raise: (alert: BudgetAlert) => Promise<void>,
  ) {}

  /** For the allowances of a call that has been charged, or refused. */
  watch(allowances: readonly Allowance[]): void {
    for (const allowance of allowances) this.#watched.set(keyOf(allowance), allowance);
  }

  /** If it rejects, the next round takes up what is left. */
  async round(): Promise<void> {
    const allowances = [...this.#watched.values()];
    this.#watched.clear();
    try {
      for (const standing of await standingsOf(this.balances, allowances)) {
        const event = levelOf(standing);
        const key = `${keyOf(standing)}/${event}`;
        if (!event || this.#raised.has(key)) continue;
        await this.raise({ ...standing, event, key });
        this.#raised.set(key, true);
      }
    } catch (error) {
      this.watch(allowances);
      throw error;
    }
  }
}

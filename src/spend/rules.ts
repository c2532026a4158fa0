// The budgets and the list of allowed models. Every model call needs both, so each replica keeps them in memory.
import type { ModelChoice } from "../domain/model.ts";
import type { NotifyTarget } from "../domain/notify.ts";
import type { Binding } from "../domain/secrets.ts";
import type { BudgetEvent, BudgetPeriod, BudgetScope } from "../domain/spend.ts";
import { FRESH_MILLISECONDS } from "../store/cached-reader.ts";
import type { Collection, Store } from "../store/store.ts";

export const BUDGETS_COLLECTION = "harness_budgets";
export const EACH_USER = "each_user";
const ALLOWED_MODELS = "allowed";

export interface Budget {
  _id: string;
  /** As an admin wrote it. */
  scope: BudgetScope;
  /** What the scope named when it was saved: a `holderName`, or `EACH_USER`. An unknown user's is their email address. */
  holder: string;
  usd: number;
  period: BudgetPeriod;
  notify?: (Omit<NotifyTarget, "on"> & { on: BudgetEvent[] })[];
  harness_bindings?: Binding[];
  created_at: Date;
  updated_at: Date;
}

export interface Rules {
  /** By `holder`. */
  budgets: ReadonlyMap<string, readonly Budget[]>;
  allowedModels: readonly ModelChoice[] | undefined;
}

export class SpendRules {
  readonly budgets: Collection<Budget>;
  readonly #lists: Collection<{ _id: string; models: ModelChoice[] }>;
  #reading: { at: number; rules: Promise<Rules> } | undefined;

  constructor(store: Store) {
    this.budgets = store.collection(BUDGETS_COLLECTION);
    this.#lists = store.collection("harness_model_lists");
  }

  /** Another replica's change shows within a second. */
  current(): Promise<Rules> {
    const now = performance.now();
    if (!this.#reading || now - this.#reading.at >= FRESH_MILLISECONDS) {
      this.#reading = { at: now, rules: this.#read() };
      this.#reading.rules.catch(() => this.forget());
    }
    return this.#reading.rules;
  }

  /** Call it after a change to a budget. */
  forget(): void {
    this.#reading = undefined;
  }

  async allowedModels(): Promise<ModelChoice[] | undefined> {
    return (await this.#lists.get(ALLOWED_MODELS))?.models;
  }

  async allowModels(models: ModelChoice[] | undefined): Promise<void> {
    await (models ? this.#lists.put({ _id: ALLOWED_MODELS, models }) : this.#lists.delete({ _id: ALLOWED_MODELS }));
    this.forget();
  }

  async #read(): Promise<Rules> {
    const [all, allowedModels] = await Promise.all([this.budgets.find({ where: {} }), this.allowedModels()]);
    const budgets = new Map<string, Budget[]>();
    for (const budget of all) budgets.set(budget.holder, [...(budgets.get(budget.holder) ?? []), budget]);
    return { budgets, allowedModels };
  }
}

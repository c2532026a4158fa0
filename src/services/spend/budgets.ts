import type { z } from "zod";
import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import { teamsOpenTo } from "../../access/caller-teams.ts";
import type { Binder, BindingPlan } from "../../access/secrets/binder.ts";
import { holderOf } from "../../access/secrets/places.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import type { BudgetPeriod, BudgetScope } from "../../domain/spend.ts";
import type { NoticeSource } from "../../notifications/notifications.ts";
import { needsOfTargets } from "../../notifications/targets.ts";
import { levelOf } from "../../spend/guard.ts";
import { usdOf } from "../../spend/ledger/amounts.ts";
import { holderName } from "../../spend/ledger/books.ts";
import { currentPeriod, dayOf, endOf, monthOf } from "../../spend/periods.ts";
import { tabulate } from "../../spend/report.ts";
import { BUDGETS_COLLECTION, type Budget, EACH_USER, type SpendRules } from "../../spend/rules.ts";
import type { Spend } from "../../spend/spend.ts";
import { emailHolder, userHolder } from "../../spend/spenders.ts";
import { agentNotFound } from "../../store/agent-reader.ts";
import { suggestion } from "../../tools/misnamed.ts";
import { requireSavable } from "../binding-plans.ts";
import type { Holders } from "./holders.ts";
import type { BudgetFields, budgetViewSchema } from "./schemas.ts";

/** Every replica reads them all, about once a second. */
const MAX_BUDGETS = 1000;

type View = z.input<typeof budgetViewSchema>;

export interface BudgetParts {
  access: Pick<Access, "isAdmin" | "requireAdmin" | "teams" | "audit">;
  accounts: Pick<Accounts, "users">;
  spend: Pick<Spend, "rules" | "balances" | "ledger" | "spenders">;
  holders: Holders;
  binder: Pick<Binder, "plan">;
}

/** What the engine knows of the names that budgets give. */
interface Known {
  isAdmin: boolean;
  /** Each user's `userHolder`, under itself and under their `emailHolder`. */
  users: Map<string, string>;
  teams: string[];
}

const notFound = (id: string): EngineError => new EngineError(404, `Budget '${id}' not found`, { code: "not_found" });

export function budgetsAsSource(access: Pick<Access, "isAdmin">, rules: Pick<SpendRules, "budgets">): NoticeSource {
  return {
    collection: BUDGETS_COLLECTION,
    managedBy: async (caller, _id) =>
      (await access.isAdmin(caller)) ? rules.budgets.find({ where: _id ? { _id } : {}, fields: ["created_at"] }) : [],
  };
}

/** Admins set budgets. Anyone else sees those that bind them, their teams and the agents that they manage. */
export class Budgets {
  constructor(private readonly parts: BudgetParts) {}

  async list(caller: Caller): Promise<View[]> {
    const [budgets, known] = await Promise.all([
      this.parts.spend.rules.budgets.find({ where: {}, sort: { _id: 1 } }),
      this.#knownTo(caller),
    ]);
    return this.#views(caller, known, known.isAdmin ? budgets : await this.#concerning(caller, known, budgets));
  }

  async get(caller: Caller, id: string): Promise<View> {
    const budget = (await this.list(caller)).find((each) => each.id === id);
    if (!budget) throw notFound(id);
    return budget;
  }

  /** Creates it, or replaces it. What has been spent in the period counts at once. */
  async set(caller: Caller, id: string, fields: BudgetFields): Promise<View> {
    const { access, spend } = this.parts;
    await access.requireAdmin(caller);
    const [stored, known] = await Promise.all([spend.rules.budgets.get(id), this.#knownTo(caller)]);
    if (!stored && (await spend.rules.budgets.count({})) >= MAX_BUDGETS) {
      throw new EngineError(400, `There can be at most ${MAX_BUDGETS} budgets`, { code: "too_many_budgets" });
    }
    const now = new Date();
    const holder = await this.#holderOf(fields.scope, known);
    const budget: Budget = { _id: id, ...fields, holder, created_at: stored?.created_at ?? now, updated_at: now };
    const { findings, bindingsFor } = await this.#planTargets(caller, stored, budget);
    budget.harness_bindings = await bindingsFor(holderOf("budget", budget));
    const act = { action: "budget.set", target: id, details: { ...fields, notify: fields.notify?.length } } as const;
    await access.audit.recordChange(caller, act, () => spend.rules.budgets.put(budget));
    spend.rules.forget();
    const view = (await this.#views(caller, known, [budget]))[0] as View;
    return findings.length > 0 ? { ...view, notify_warnings: findings.map(({ message }) => message) } : view;
  }

  async delete(caller: Caller, id: string): Promise<void> {
    const { access, spend } = this.parts;
    await access.requireAdmin(caller);
    await access.audit.recordChange(caller, { action: "budget.delete", target: id }, async () => {
      if ((await spend.rules.budgets.delete({ _id: id })) === 0) throw notFound(id);
    });
    spend.rules.forget();
  }

  /** Refuses a fault in `notify`. What is left in the plan's findings are warnings. */
  async #planTargets(caller: Caller, stored: Budget | undefined, { notify }: Budget): Promise<BindingPlan> {
    const [before, after] = [needsOfTargets(stored?.notify), needsOfTargets(notify)];
    const plan = await this.parts.binder.plan({ caller, stored: stored && holderOf("budget", stored), before, after });
    return requireSavable(plan, notify, 422);
  }

  async #knownTo(caller: Caller): Promise<Known> {
    const { access, accounts, spend } = this.parts;
    const [isAdmin, teams] = await Promise.all([access.isAdmin(caller), teamsOpenTo(access, caller)]);
    const users = new Map<string, string>();
    const spenders = isAdmin ? (await spend.spenders.find()).values() : [];
    const recorded = isAdmin ? (await accounts.users()).map(({ _id, email }) => ({ subject: _id, email })) : [];
    // An address may have passed to another user, so the later ones count.
    for (const { subject, email } of [...spenders, ...recorded, caller]) {
      const holder = userHolder(subject);
      users.set(holder, holder);
      if (email) users.set(emailHolder(email), holder);
    }
    return { isAdmin, users, teams: teams.map(({ slug }) => slug) };
  }

  async #concerning(caller: Caller, { users, teams }: Known, budgets: Budget[]): Promise<Budget[]> {
    const agents = [...(await this.parts.holders.managedBy(caller))].map((key) => holderName("agent", key));
    const own = new Set([EACH_USER, ...users.keys(), ...teams.map((slug) => holderName("team", slug)), ...agents]);
    return budgets.filter(({ holder }) => own.has(holder));
  }

  /** A user or a team may be the issuer's and not have been seen yet, so an unknown one is taken, with a warning. */
  async #holderOf(scope: BudgetScope, { users }: Known): Promise<string> {
    if ("each_user" in scope) return EACH_USER;
    if ("team" in scope) return holderName("team", scope.team);
    if ("user" in scope) {
      const named = scope.user.includes("@") ? emailHolder(scope.user) : userHolder(scope.user);
      return users.get(userHolder(scope.user)) ?? users.get(named) ?? named;
    }
    const key = await this.parts.holders.keyOfAgent(scope.agent);
    if (key) return holderName("agent", key);
    throw agentNotFound(scope.agent);
  }

  async #views(caller: Caller, known: Known, budgets: Budget[]): Promise<View[]> {
    const { spend, holders } = this.parts;
    const own = userHolder(caller.subject);
    const questions = budgets.map(({ holder, period }) => ({
      holder: holder === EACH_USER ? own : (known.users.get(holder) ?? holder),
      period: currentPeriod(period),
    }));
    const keyOf = ({ holder }: Budget): string => holder.slice(holderName("agent", "").length);
    const hasTop = (period: BudgetPeriod): boolean =>
      known.isAdmin && budgets.some((budget) => budget.holder === EACH_USER && budget.period === period);
    const [spent, agents, day, month] = await Promise.all([
      spend.balances.spent(questions),
      holders.agentNames(budgets.flatMap(({ scope }) => ("agent" in scope ? scope.agent : []))),
      hasTop("day") ? this.#topUser(dayOf()) : undefined,
      hasTop("month") ? this.#topUser(`${monthOf(dayOf())}-01`) : undefined,
    ]);
    return budgets.map((budget, index) => {
      const { _id: id, scope, usd, period, holder } = budget;
      const top = holder === EACH_USER ? { day, month }[period] : undefined;
      const spent_usd = top?.spent_usd ?? (spent[index] as number);
      const isGone = "agent" in scope && !agents.has(keyOf(budget));
      // Whoever has spent something exists, even if the engine has no record of them.
      const warning = isGone ? "The agent has been deleted." : spent_usd === 0 ? doubtAbout(budget, known) : undefined;
      const status = levelOf({ budget, spent: spent_usd }) ?? "ok";
      const [notify, resets_at] = [known.isAdmin ? budget.notify : undefined, endOf(currentPeriod(period))];
      return { id, scope, usd, period, notify, spent_usd, ...top, status, resets_at, warning };
    });
  }

  async #topUser(from: string): Promise<{ top_user: string; spent_usd: number } | undefined> {
    const sums = await tabulate(this.parts.spend.ledger, { by: "user", from, to: dayOf() });
    const [top] = [...sums].sort(([, one], [, other]) => usdOf(other) - usdOf(one));
    if (!top) return undefined;
    const [key, amounts] = top;
    return { top_user: (await this.parts.holders.users([key])).get(key)?.name ?? key, spent_usd: usdOf(amounts) };
  }
}

function doubtAbout({ scope, holder }: Budget, { users, teams }: Known): string | undefined {
  const unknown = (kind: string, name: string, names: string[]): string =>
    `The engine knows no ${kind} '${name}'.${suggestion(name, names)}`;
  if ("team" in scope && !teams.includes(scope.team)) return unknown("team", scope.team, teams);
  if (!("user" in scope) || users.has(holder)) return undefined;
  const names = [...users.keys()].map((name) => name.slice(holderName("user", "").length));
  return unknown("user", scope.user, names);
}

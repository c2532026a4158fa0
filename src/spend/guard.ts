// Decides whether a model call may start.

import { formatUsd } from "../common/usd.ts";
import type { ModelChoice, ModelGateway, Price } from "../domain/model.ts";
import { RunFailure } from "../domain/policy.ts";
import { type BudgetEvent, isAllowed, type Payer, WARNING_SHARE } from "../domain/spend.ts";
import type { Balances } from "./ledger/balances.ts";
import { holdersOf } from "./ledger/books.ts";
import { currentPeriod, endOf } from "./periods.ts";
import { type Budget, EACH_USER, type Rules, type SpendRules } from "./rules.ts";
import { emailHolder, userHolder, userKey } from "./spenders.ts";

/** A budget as it applies to one holder in one period. `each_user` has one for every user. */
export interface Allowance {
  budget: Budget;
  holder: string;
  period: string;
  /** As people are told of it, such as "the team 'ops'". */
  whose: string;
  /** Set if the holder is a user. */
  subject?: string;
}

export interface Standing extends Allowance {
  spent: number;
}

export function levelOf({ spent, budget }: Pick<Standing, "spent" | "budget">): BudgetEvent | undefined {
  if (spent >= budget.usd) return "exhausted";
  return spent >= budget.usd * WARNING_SHARE ? "warning" : undefined;
}

function whoseIs({ scope }: Budget, { subject, email }: Payer["user"]): string {
  if ("team" in scope) return `the team '${scope.team}'`;
  return "agent" in scope ? `the agent '${scope.agent}'` : `the user ${email ?? subject}`;
}

function allowancesOf({ budgets }: Rules, { user, agents }: Payer): Allowance[] {
  if (budgets.size === 0) return [];
  const own = userHolder(user.subject);
  const namedAs = (holder: string): string[] =>
    holder === own ? [...new Set([own, EACH_USER, user.email ? emailHolder(user.email) : own])] : [holder];
  return holdersOf({ user: userKey(user.subject), agents }).flatMap((holder) =>
    namedAs(holder)
      .flatMap((name) => budgets.get(name) ?? [])
      .map((budget) => ({
        budget,
        holder,
        period: currentPeriod(budget.period),
        whose: whoseIs(budget, user),
        subject: holder === own ? user.subject : undefined,
      })),
  );
}

export function describeAllowance({ budget, whose }: Allowance): string {
  return `budget '${budget._id}' of ${whose}, ${formatUsd(budget.usd)} a ${budget.period}`;
}

export function describeReset({ period }: Allowance): string {
  return `It resets at ${endOf(period).toISOString().replace(".000", "")}`;
}

export const notAllowed = ({ id, provider }: ModelChoice): string =>
  `'${id}' on ${provider} is not among the models that an admin has allowed.`;

/** A harness that calls a model of its own has no provider of ours. That model is the operator's choice. */
export function modelRefusal(
  { allowedModels }: Rules,
  { providers }: Pick<ModelGateway, "providers">,
  model: ModelChoice,
): RunFailure | undefined {
  if (isAllowed(allowedModels, model) || !providers.includes(model.provider)) return undefined;
  return new RunFailure("model_not_allowed", notAllowed(model));
}

function unpriced({ id, provider }: ModelChoice, allowance: Allowance): RunFailure {
  const fix = "Choose another model, or have an operator state its price in MODEL_CAPABILITIES_JSON.";
  return new RunFailure(
    "model_unpriced",
    `'${id}' on ${provider} has no known price, so the ${describeAllowance(allowance)}, cannot cover it. ${fix}`,
  );
}

export interface GuardParts {
  rules: Pick<SpendRules, "current">;
  balances: Pick<Balances, "spent">;
  models: Pick<ModelGateway, "priceOf" | "providers">;
}

export interface Clearance {
  price: Price | undefined;
  standings: Standing[];
  /** Set if the call must not start. */
  refusal?: RunFailure;
}

export async function standingsOf(balances: GuardParts["balances"], allowances: Allowance[]): Promise<Standing[]> {
  const spent = allowances.length > 0 ? await balances.spent(allowances) : [];
  return allowances.map((allowance, index) => ({ ...allowance, spent: spent[index] as number }));
}

export async function clear(parts: GuardParts, payer: Payer, model: ModelChoice): Promise<Clearance> {
  const { balances, models } = parts;
  const [rules, price] = await Promise.all([parts.rules.current(), models.priceOf(model)]);
  const refusal = modelRefusal(rules, models, model);
  if (refusal) return { price, standings: [], refusal };
  const allowances = allowancesOf(rules, payer);
  if (allowances[0] && !price) return { price, standings: [], refusal: unpriced(model, allowances[0]) };
  const standings = await standingsOf(balances, allowances);
  // Of several, the one that resets last says when the turn can go on.
  const [used] = standings
    .filter((standing) => levelOf(standing) === "exhausted")
    .sort((one, other) => endOf(other.period).getTime() - endOf(one.period).getTime());
  if (!used) return { price, standings };
  const message = `The ${describeAllowance(used)}, is used up. ${describeReset(used)}, and an admin can raise it.`;
  return { price, standings, refusal: new RunFailure("budget_exceeded", message) };
}

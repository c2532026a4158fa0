// What the ledger adds up. Amounts are stored as a list of whole numbers, so that sums are exact and lines are short.
import type { Usage } from "../../domain/model.ts";

/** The order is the stored form: add new names only at the end. */
const NAMES = [
  "nano_usd",
  "calls",
  "input_tokens",
  "output_tokens",
  "cached_input_tokens",
  "cache_write_tokens",
  "reasoning_tokens",
  "unpriced_calls",
  "failed_calls",
  "estimated_calls",
  "estimated_tokens",
] as const;

export const NANO = 1e9;

export type Amounts = number[];
export type NamedAmounts = Record<(typeof NAMES)[number], number>;

/** Of one call. Without `cost_usd` it is unpriced, unless it used nothing. */
export function amountsOf(usage: Usage, failed = false): Amounts {
  const hasUsed = Boolean(usage.input_tokens || usage.output_tokens);
  const named: Partial<NamedAmounts> = {
    ...usage,
    nano_usd: (usage.cost_usd ?? 0) * NANO,
    calls: 1,
    unpriced_calls: Number(hasUsed && usage.cost_usd === undefined),
    failed_calls: Number(failed),
    estimated_calls: Number(usage.estimated_tokens !== undefined),
  };
  // The counts are the provider's, and one that is negative or no number must not spoil everyone's sums.
  return NAMES.map((name) => Math.min(Math.max(Math.round(named[name] ?? 0), 0), Number.MAX_SAFE_INTEGER) || 0);
}

/** Changes `total`, and gives it back. */
export function addAmounts(total: Amounts, more: Readonly<Amounts>, sign = 1): Amounts {
  for (let index = 0; index < more.length; index++) total[index] = (total[index] ?? 0) + sign * (more[index] ?? 0);
  return total;
}

export function namedAmounts(amounts: Readonly<Amounts> = []): NamedAmounts {
  return Object.fromEntries(NAMES.map((name, index) => [name, amounts[index] ?? 0])) as NamedAmounts;
}

export const usdOf = (amounts: Readonly<Amounts> = []): number => (amounts[0] ?? 0) / NANO;

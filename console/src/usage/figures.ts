import { formatUsd } from "@engine/common/usd.ts";
import type { UsageTotals } from "../api.ts";

export const costOf = ({ cost_usd, unpriced_calls }: UsageTotals): string =>
  cost_usd === null ? "Unpriced" : `${formatUsd(cost_usd)}${unpriced_calls > 0 ? " + unpriced" : ""}`;

export const whole = (number: number): string => number.toLocaleString("en");

export interface Measure {
  name: string;
  of(totals: UsageTotals): number;
  show(value: number): string;
}

/** Charts show money, or tokens where nothing has cost any. */
export function measureFor({ cost_usd }: UsageTotals): Measure {
  if (cost_usd) return { name: "Cost", of: (totals) => totals.cost_usd ?? 0, show: formatUsd };
  return { name: "Tokens", of: (totals) => totals.input_tokens + totals.output_tokens, show: whole };
}

export const percentOf = (value: number, most: number): string => `${most > 0 ? (100 * value) / most : 0}%`;

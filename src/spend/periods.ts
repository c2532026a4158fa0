// Days and months in UTC, named as ISO 8601 names them: `2027-01-31` and `2027-01`.

import { DAY_MILLISECONDS } from "../common/day.ts";
import type { BudgetPeriod } from "../domain/spend.ts";

export const dayOf = (time: number = Date.now()): string => new Date(time).toISOString().slice(0, 10);

export const monthOf = (day: string): string => day.slice(0, 7);

export const currentPeriod = (period: BudgetPeriod): string => (period === "day" ? dayOf() : monthOf(dayOf()));

/** When the day or the month of this name is over. */
export function endOf(period: string): Date {
  const start = new Date(period);
  if (period !== monthOf(period)) return new Date(start.getTime() + DAY_MILLISECONDS);
  return new Date(Date.UTC(start.getUTCFullYear(), start.getUTCMonth() + 1));
}

export const daysBetween = (from: string, to: string): number => (Date.parse(to) - Date.parse(from)) / DAY_MILLISECONDS;

/** The days from one to another, both included. With `wholeMonths`, a month stands for all of its days up to today. */
export function periodsCovering(from: string, to: string, { wholeMonths }: { wholeMonths: boolean }): string[] {
  const periods: string[] = [];
  const last = Date.parse(to);
  const isOpenEnded = to >= dayOf();
  for (let time = Date.parse(from); time <= last; time = endOf(periods.at(-1) as string).getTime()) {
    const day = dayOf(time);
    const month = monthOf(day);
    const isWhole = day.endsWith("-01") && (isOpenEnded || endOf(month).getTime() <= last + DAY_MILLISECONDS);
    periods.push(wholeMonths && isWhole ? month : day);
  }
  return periods;
}

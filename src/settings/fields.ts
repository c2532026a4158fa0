// The kinds of value that an environment variable can hold.
import { z } from "zod";
import { DAY_SECONDS } from "../common/day.ts";

/** A century. Any longer counts as forever, as it may not fit a date. */
export const LONGEST_TTL_SECONDS = 100 * 365 * DAY_SECONDS;

export const text = z.string();
export const flag = z.stringbool();
export const url = z.url({ protocol: /^https?$/ }).transform((value) => value.replace(/\/+$/, ""));

export function integer(minimum: number, maximum = Number.MAX_SAFE_INTEGER): z.ZodCoercedNumber {
  return z.coerce.number().int().min(minimum).max(maximum);
}

export function seconds(minimum: number, maximum = Number.MAX_SAFE_INTEGER): z.ZodCoercedNumber {
  return z.coerce.number().min(minimum).max(maximum);
}

export const commaList = z.string().transform((value) =>
  value
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean),
);

export function json<Value>(schema: z.ZodType<Value>): z.ZodType<Value, string> {
  const parsed = z.string().transform((value, context): unknown => {
    try {
      return JSON.parse(value);
    } catch {
      context.addIssue("Expected JSON");
      return z.NEVER;
    }
  });
  return parsed.pipe(schema);
}

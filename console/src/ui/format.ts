import { stringifyJson } from "@engine/common/exact-json.ts";
import { formatUsd } from "@engine/common/usd.ts";
import type { Usage } from "../api.ts";

const RELATIVE = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const UNITS = [
  ["year", 31_536_000],
  ["month", 2_592_000],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function relativeTime(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  return unit ? RELATIVE.format(Math.round(seconds / unit[1]), unit[0]) : "just now";
}

export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${Math.floor(milliseconds / 60_000)} min ${Math.floor(milliseconds / 1000) % 60} s`;
}

export const count = (number: number, noun: string): string =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function tokens(usage: Usage | null | undefined): string {
  if (usage?.input_tokens === undefined && usage?.output_tokens === undefined) return "";
  return `${count(usage.input_tokens ?? 0, "token")} in, ${(usage.output_tokens ?? 0).toLocaleString("en")} out`;
}

export function cost(usage: Usage | null | undefined): string {
  const { cost_usd, priced_tokens = 0, input_tokens = 0, output_tokens = 0 } = usage ?? {};
  const hasUnpriced = input_tokens + output_tokens > priced_tokens;
  return [cost_usd !== undefined && formatUsd(cost_usd), hasUnpriced && "unpriced"].filter(Boolean).join(" + ");
}

/** `max_turns` as `Max turns`. */
export const inWords = (name: string): string =>
  name.replace(/[_.]/g, " ").replace(/^./, (first) => first.toUpperCase());

/** Such as `a, b, and c`. */
export const andList = (names: Iterable<string>): string => new Intl.ListFormat("en").format(names);

export const dotted = (...parts: unknown[]): string => parts.filter(Boolean).join(" · ");

/** Characters that reorder the text around them are spelt out, so that what is read is what would run. */
export const withVisibleBidi = (text: string): string =>
  text.replace(/\p{Bidi_Control}/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const asJson = (value: unknown): string => withVisibleBidi(stringifyJson(value, null, 2));

/** A string as it is, and any other value as JSON. */
export const asText = (value: unknown): string => (typeof value === "string" ? value : asJson(value));

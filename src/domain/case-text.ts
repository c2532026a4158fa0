// Cases as people read and edit them. The console imports this file.
import { stringify } from "yaml";
import { ExactNumber, stringifyJson } from "../common/exact-json.ts";

/** YAML would round a number of many digits, so it is written as text, which `covers` takes for that number. */
export function casesAsYaml(value: object): string {
  const exactly = (_key: unknown, part: unknown): unknown => (part instanceof ExactNumber ? stringifyJson(part) : part);
  return stringify(value, exactly, { lineWidth: 0, aliasDuplicateObjects: false });
}

export const LONG_NUMBER = "Put a number of so many digits in quotes.";

/** The paths of the numbers that reading has rounded. An id of 19 digits would match the wrong one. */
export function longNumbers(value: unknown, path: string[] = []): string[][] {
  if (typeof value === "number") return Number.isInteger(value) && !Number.isSafeInteger(value) ? [path] : [];
  if (typeof value !== "object" || !value) return [];
  return Object.entries(value).flatMap(([key, part]) => longNumbers(part, [...path, key]));
}

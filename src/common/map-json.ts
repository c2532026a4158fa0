// Deep copies of JSON data, with parts changed on the way.
import { isJsonObject } from "./exact-json.ts";
import { mapValues } from "./map-values.ts";

/** `replace` sees every value, outermost first. Where it returns undefined, the value is copied and its parts are seen. */
function mapJson(value: unknown, replace: (value: unknown) => unknown): unknown {
  const replaced = replace(value);
  if (replaced !== undefined) return replaced;
  if (Array.isArray(value)) return value.map((item) => mapJson(item, replace));
  return isJsonObject(value) ? mapValues(value, (part) => mapJson(part, replace)) : value;
}

/** Unlike `structuredClone`, it keeps every digit of an `ExactNumber`. */
export const cloneJson = <Value>(value: Value): Value => mapJson(value, () => undefined) as Value;

/** Changes each value that is neither an array nor an object. */
export const mapLeaves = (value: unknown, change: (leaf: unknown) => unknown): unknown =>
  mapJson(value, (part) => (Array.isArray(part) || isJsonObject(part) ? undefined : change(part)));

export const mapTexts = (value: unknown, change: (text: string) => string): unknown =>
  mapJson(value, (part) => (typeof part === "string" ? change(part) : undefined));

/** Replaces objects at any depth. Where `replace` returns undefined, it is asked about the objects inside that one. */
export const mapObjects = (value: unknown, replace: (object: Record<string, unknown>) => unknown): unknown =>
  mapJson(value, (part) => (isJsonObject(part) ? replace(part) : undefined));

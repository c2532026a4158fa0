// Reads JSON that no schema has checked. A value of the wrong type counts as empty.
import { isJsonObject } from "./exact-json.ts";

export const objectOf = (value: unknown): Record<string, unknown> => (isJsonObject(value) ? value : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const objectsOf = (value: unknown): Record<string, unknown>[] => listOf(value).filter(isJsonObject);
export const stringOf = (value: unknown): string => (typeof value === "string" ? value : "");

/** The value at a path such as `model.id` or `triggers.0.id`. */
export const valueAt = (root: unknown, path: string): unknown =>
  path.split(".").reduce((value, name) => (value as Record<string, unknown> | null)?.[name], root);

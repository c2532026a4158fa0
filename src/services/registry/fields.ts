// A save names only the fields that it changes, so it can be checked only once it is merged with what is stored.
import type { z } from "zod";
import { EngineError } from "../../common/errors.ts";
import type { JsonObject } from "../../domain/messages.ts";

/** A stored model, MCP server or skill. Other programs write these too, so its fields may be anything. */
export interface Registered {
  _id: string;
  version?: number;
  [field: string]: unknown;
}

/** A null in either of the two removes the field. */
export function merged(stored: Registered | undefined, changes: JsonObject = {}): JsonObject {
  return Object.fromEntries(Object.entries({ ...stored, ...changes }).filter(([, value]) => value != null));
}

/** Refuses with a 400 that names the first field at fault. */
export function parseFields<Output>(schema: z.ZodType<Output>, fields: JsonObject): Output {
  const result = schema.safeParse(fields, { reportInput: true });
  if (result.success) return result.data;
  const { code, path, input, message } = result.error.issues[0] as z.core.$ZodIssue;
  const field = path.join(".");
  // Our own messages name their field already. Zod's do not.
  const text = code === "custom" ? message : `${field}: ${input === undefined ? "Field required" : message}`;
  throw new EngineError(400, text, { code: "INVALID_REQUEST", data: { field } });
}

/** Refuses a value of `field` that another item has. */
export function duplicate(field: string, message: string): EngineError {
  return new EngineError(409, message, { data: { field } });
}

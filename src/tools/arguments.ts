// Checks a call's arguments against its tool's schema. A rule that cannot be checked here is left to the tool itself.
import type { JsonObject } from "../domain/messages.ts";
import { type Check, compileCheck } from "./schemas/check.ts";

/** The arguments to call the tool with, or why there are none. */
export type Checked = { args: JsonObject; fault?: undefined } | { args?: undefined; fault: string };

const TOO_SLOW: Checked = { fault: "arguments take too long to check against the tool's schema" };

const checks = new WeakMap<JsonObject, Check>();

/** A schema that does not compile checks nothing. */
function compile(schema: JsonObject): Check {
  try {
    return compileCheck(schema, "arguments");
  } catch {
    return (value) => ({ value });
  }
}

/** `subject` is whose time budget a slow check is charged to. */
export function checkArguments(schema: JsonObject, args: JsonObject, subject: string): Checked {
  const check = checks.get(schema) ?? compile(schema);
  checks.set(schema, check);
  const verdict = check(args, subject);
  if (!verdict) return TOO_SLOW;
  return verdict.fault === undefined ? { args: verdict.value as JsonObject } : { fault: verdict.fault };
}

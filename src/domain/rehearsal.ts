// A rehearsal is the turn of an evaluation. Its tools are answered from its case, and it changes nothing outside itself.
import { ExactNumber, isJsonObject, stringifyJson } from "../common/exact-json.ts";
import type { Agent } from "./agent.ts";
import { type Case, listOf, type ToolAnswer } from "./cases.ts";
import type { JsonObject } from "./messages.ts";

export interface Rehearsal extends Pick<Case, "tools" | "live" | "files"> {
  evaluationId: string;
  /** What it runs, whether or not that is stored. */
  agent: Agent;
}

/** The code of the warning that a call has no answer in the case. */
export const UNANSWERED_CALL = "unanswered_call";

/** Of a replica's places and sandboxes, and of its caller's. The rest stay free for live runs. */
export const REHEARSAL_SHARE = 0.5;

/** Whether `actual` has every field of `expected`, at any depth. Lists must be equally long. */
export function covers(actual: unknown, expected: unknown): boolean {
  // YAML rounds a number of many digits, so a case writes it as text.
  if (actual instanceof ExactNumber) return stringifyJson(actual) === stringifyJson(expected).replaceAll('"', "");
  if (Array.isArray(expected)) {
    return (
      Array.isArray(actual) && actual.length === expected.length && expected.every((one, at) => covers(actual[at], one))
    );
  }
  if (!isJsonObject(expected)) return actual === expected;
  return (
    isJsonObject(actual) &&
    Object.entries(expected).every(([key, one]) => Object.hasOwn(actual, key) && covers(actual[key], one))
  );
}

/** The answers for a call, in the order in which calls like it get them. Those that name the most arguments count. */
export function answersTo({ tools = {} }: Rehearsal, name: string, args: JsonObject): ToolAnswer[] {
  const given = Object.hasOwn(tools, name) ? tools[name] : undefined;
  const fitting = listOf(typeof given === "string" ? { result: given } : given).filter((one) =>
    covers(args, one.args ?? {}),
  );
  const precision = (answer: ToolAnswer): number => Object.keys(answer.args ?? {}).length;
  const highest = Math.max(...fitting.map(precision));
  return fitting.filter((answer) => precision(answer) === highest);
}

export const asksLive = ({ live = [] }: Rehearsal, name: string): boolean => live.includes(name) || live.includes("*");

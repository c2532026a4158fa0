// The checks that need only what a turn said and did. They do no I/O.
import { stringifyJson } from "../common/exact-json.ts";
import { shortened } from "../common/shortened.ts";
import { formatUsd } from "../common/usd.ts";
import { type Case, type ExpectedCall, expectedCalls, listOf, patternOf } from "../domain/cases.ts";
import type { Usage } from "../domain/model.ts";
import { covers } from "../domain/rehearsal.ts";
import type { ToolPart } from "../domain/views.ts";
import { withinBudget } from "../tools/schemas/time-budget.ts";
import type { CheckResult } from "./schemas.ts";

/** What a turn that completed said and did. */
export interface Observed {
  answer: string;
  output?: unknown;
  /** Its subagents' too, in order. */
  calls: ToolPart[];
  usage: Usage;
  milliseconds: number;
}

type Expectation = NonNullable<Case["expect"]>;

const quoted = (value: unknown): string => shortened(stringifyJson(value), 300);

export const isUnpriced = ({ input_tokens = 0, output_tokens = 0, priced_tokens = 0 }: Usage): boolean =>
  input_tokens + output_tokens > priced_tokens;

export const decided = (check: string, passes: boolean, message: string): CheckResult => ({
  check,
  status: passes ? "passed" : "failed",
  message,
});

export const undecided = (check: string, message: string): CheckResult => ({ check, status: "error", message });

function textChecks(expect: Expectation, answer: string, subject: string): CheckResult[] {
  const presence = (check: string, isWanted: boolean) => (text: string) => {
    const isThere = answer.includes(text);
    return decided(check, isThere === isWanted, `The answer ${isThere ? "contains" : "lacks"} ${quoted(text)}.`);
  };
  const equality = (text: string): CheckResult => {
    const isEqual = answer.trim() === text.trim();
    return decided("equals", isEqual, `The answer is ${isEqual ? "" : "not "}${quoted(text)}.`);
  };
  const matching = (pattern: string): CheckResult => {
    const matches = withinBudget(subject, () => patternOf(pattern).test(answer));
    if (matches === undefined) return undecided("matches", `The pattern /${pattern}/ took too long. Simplify it.`);
    return decided("matches", matches, `The answer ${matches ? "matches" : "does not match"} /${pattern}/.`);
  };
  return [
    ...listOf(expect.equals).map(equality),
    ...listOf(expect.contains).map(presence("contains", true)),
    ...listOf(expect.not_contains).map(presence("not_contains", false)),
    ...listOf(expect.matches).map(matching),
  ];
}

function outputCheck(expected: unknown, output: unknown): CheckResult {
  if (output === undefined)
    return decided("output", false, "There is no typed output: the agent has no output_schema.");
  const fits = covers(output, expected);
  return decided("output", fits, `The output ${quoted(output)} ${fits ? "has" : "lacks"} ${quoted(expected)}.`);
}

function callCheck(check: "calls" | "no_calls", { name, args, times }: ExpectedCall, calls: ToolPart[]): CheckResult {
  const named = calls.filter((call) => call.name === name || name === "*");
  const count = named.filter((call) => covers(call.args, args ?? {})).length;
  const passes = check === "no_calls" ? count === 0 : times ? count === times : count > 0;
  const often = count === 0 ? "not called" : count === 1 ? "called once" : `called ${count} times`;
  const tool = name === "*" ? "A tool" : name;
  const rest = !passes && times && count > 0 ? `, not ${times}` : "";
  const others = !passes && args && count < named.length ? ` It got ${quoted(named.map((call) => call.args))}.` : "";
  return decided(check, passes, `${tool} was ${often}${args ? ` with ${quoted(args)}` : ""}${rest}.${others}`);
}

function costCheck(most: number, usage: Usage): CheckResult {
  if (isUnpriced(usage)) return undecided("max_usd", "The cost is not known, since a model has no price.");
  const cost = usage.cost_usd ?? 0;
  return decided("max_usd", cost <= most, `It cost ${formatUsd(cost)}, and may cost ${formatUsd(most)}.`);
}

function timeCheck(most: number, milliseconds: number): CheckResult {
  const seconds = milliseconds / 1000;
  return decided("max_seconds", seconds <= most, `It took ${seconds} s, and may take ${most} s.`);
}

/** `subject` pays for the time that patterns take. */
export function plainChecks(expect: Expectation, observed: Observed, subject: string): CheckResult[] {
  const { answer, output, calls, usage, milliseconds } = observed;
  return [
    ...textChecks(expect, answer, subject),
    ...(expect.output === undefined ? [] : [outputCheck(expect.output, output)]),
    ...expectedCalls(expect.calls).map((call) => callCheck("calls", call, calls)),
    ...expectedCalls(expect.no_calls).map((call) => callCheck("no_calls", call, calls)),
    ...listOf(expect.max_usd).map((most) => costCheck(most, usage)),
    ...listOf(expect.max_seconds).map((most) => timeCheck(most, milliseconds)),
  ];
}

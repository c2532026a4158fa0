// An evaluation's results: for a person, and as JUnit.
import type { CaseResult, Evaluation, Trial, VariantReport } from "../../client/index.ts";
import { formatUsd } from "../../common/usd.ts";
import { describeDifferences, describeRate } from "../../domain/evaluation-words.ts";
import { inSeconds, totalTokens } from "../figures.ts";
import { print, printTable, remark } from "../terminal.ts";

export interface Finished extends Evaluation {
  results: CaseResult[];
}

const MOST_PRINTED = 50;

function faultsOf({ error, checks }: Trial): string[] {
  if (error) return [error];
  return checks
    .filter(({ status }) => status !== "passed")
    .map(({ check, message, judged_by }) => `${check}${judged_by ? ` (the opinion of ${judged_by})` : ""}: ${message}`);
}

function printTrials({ variants, repeats, results }: Finished): void {
  const notable = results.flatMap(({ name, trials }) =>
    trials
      .filter((trial) => trial.status !== "passed" || trial.unanswered.length > 0)
      .map((trial) => ({ name, trial })),
  );
  notable.sort((one, other) => Number(one.trial.status === "passed") - Number(other.trial.status === "passed"));
  for (const { name, trial } of notable.slice(0, MOST_PRINTED)) {
    const which = [variants.length > 1 && variants[trial.variant]?.label, repeats > 1 && `repeat ${trial.repeat + 1}`];
    const place = which.filter(Boolean).join(", ");
    print(`${trial.status}: ${name}${place && ` (${place})`}\n`, trial.status === "passed" ? "yellow" : "red");
    for (const line of [...faultsOf(trial), ...trial.unanswered]) print(`${line.replace(/^/gm, "  ")}\n`);
  }
  if (notable.length > MOST_PRINTED) print(`… and ${notable.length - MOST_PRINTED} more. --json has them all.\n`);
  if (notable.length > 0) print("\n");
}

function rowOf(variant: VariantReport): string[] {
  const { label, passed, failed, errors, usage, median_ms } = variant;
  return [
    label,
    ...[passed, failed, errors].map(String),
    describeRate(variant),
    usage.cost_usd === undefined ? "unpriced" : formatUsd(usage.cost_usd),
    String(totalTokens(usage)),
    median_ms === null ? "" : inSeconds(median_ms),
  ];
}

export function printReport(evaluation: Finished): void {
  const { variants, notes, results, status, done, total } = evaluation;
  const trials = results.flatMap((result) => result.trials);
  printTrials(evaluation);
  printTable(
    ["VARIANT", "PASSED", "FAILED", "ERRORS", "PASS RATE (95%)", "COST", "TOKENS", "MEDIAN"],
    variants.map(rowOf),
  );
  for (const line of describeDifferences(variants)) print(`${line}\n`);
  const judges = new Set(trials.flatMap(({ checks }) => checks.flatMap(({ judged_by }) => judged_by ?? [])));
  if (judges.size > 0) print(`The judge checks are the opinion of a model: ${[...judges].join(", ")}.\n`);
  for (const line of [...new Set(trials.flatMap(({ warnings }) => warnings))].slice(0, 10)) remark(line, "yellow");
  for (const line of notes) remark(line, "yellow");
  if (status !== "completed") remark(`${status}: ${done} of ${total} trials have ended.`, "red");
}

/** XML 1.0 has no way to write most control characters. */
const escaped = (text: string): string =>
  text
    .toWellFormed()
    .replace(/[^\P{Cc}\t\n\r]|[\ufffe\uffff]/gu, "\ufffd")
    .replace(/[<>&"\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);

function element(name: string, attributes: Record<string, string | number>, inner = ""): string {
  const written = Object.entries(attributes).map(([key, value]) => ` ${key}="${escaped(String(value))}"`);
  return `<${name}${written.join("")}>${inner}</${name}>`;
}

/** A trial that never ended is an error, so that an evaluation which was cut short does not look green. */
function testCase(classname: string, name: string, trial: Trial | undefined, why: string): string {
  if (!trial) return element("testcase", { classname, name }, element("error", { message: `Not run: ${why}` }));
  const faults = faultsOf(trial);
  const tag = trial.status === "failed" ? "failure" : "error";
  const fault = faults[0] === undefined ? "" : element(tag, { message: faults[0] }, escaped(faults.join("\n")));
  const output = element("system-out", {}, escaped([...trial.unanswered, trial.answer].join("\n")));
  return element("testcase", { classname, name, time: trial.duration_ms / 1000 }, fault + output);
}

export function junitOf(evaluations: readonly Finished[]): string {
  const suites = evaluations.flatMap(({ agent_id, variants, repeats, results, status }) =>
    variants.map(({ label, passed, failed }, variant) => {
      const suite = `${agent_id}: ${label}`;
      const tests = results.flatMap(({ name, trials }) =>
        Array.from({ length: repeats }, (_, repeat) => {
          const trial = trials.find((one) => one.variant === variant && one.repeat === repeat);
          return testCase(suite, repeats > 1 ? `${name} #${repeat + 1}` : name, trial, status);
        }),
      );
      const counts = { tests: tests.length, failures: failed, errors: tests.length - passed - failed };
      return element("testsuite", { name: suite, ...counts }, `\n${tests.join("\n")}\n`);
    }),
  );
  return `<?xml version="1.0" encoding="UTF-8"?>\n${element("testsuites", {}, `\n${suites.join("\n")}\n`)}\n`;
}

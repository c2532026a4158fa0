// An evaluation's results, for a person.
import type { CaseResult, Evaluation, Trial, VariantReport } from "../../client/index.ts";
import { formatUsd } from "../../common/usd.ts";
import { describeDifferences, describeRate } from "../../domain/evaluation-words.ts";
import { totalTokens } from "../../domain/model.ts";
import { inSeconds } from "../figures.ts";
import { print, printTable, remark } from "../terminal.ts";

export interface Finished extends Evaluation {
  results: CaseResult[];
}

const MOST_PRINTED = 50;

export function faultsOf({ error, checks }: Trial): string[] {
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

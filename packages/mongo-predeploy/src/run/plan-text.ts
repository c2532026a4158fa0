import { count } from "../format.ts";
import type { Plan, PlannedStep } from "./plan.ts";

export function formatPlan({ database, steps, confirm }: Plan): string {
  if (steps.length === 0) return `Nothing to do in ${database}.`;
  const ending = confirm ? ["", `To accept the loss, run with --confirm ${confirm}`] : [];
  return [`Plan for ${database}:`, ...steps.flatMap(linesOf), ...ending].join("\n");
}

function linesOf(step: PlannedStep): string[] {
  const { id, action, summary, documents, lossy, losses, duplicates, invalid, usage = [], warnings, exportedTo } = step;
  const size = documents || (lossy && documents === 0) ? ` (${count(documents ?? 0, "document")})` : "";
  const details = losses.flatMap(({ field, documents, examples }) => [
    `${lossy ? "takes" : "overwrites"} ${field ?? "everything"} in ${count(documents, "document")}, such as`,
    ...examples.map(({ _id, value }) => `  ${_id}: ${value}`),
  ]);
  if (duplicates?.keys) {
    details.push(
      `would fail on ${count(duplicates.keys, "duplicate key")}, such as`,
      ...duplicates.examples.map(({ key, documents }) => `  ${key} in ${count(documents, "document")}`),
    );
  }
  if (invalid?.documents) {
    details.push(
      `${count(invalid.documents, "document")} would fail the validator, such as`,
      ...invalid.examples.map(({ _id, value }) => `  ${_id}: ${value}`),
    );
  }
  for (const use of usage) {
    details.push(
      "unknown" in use
        ? `its use on ${use.member} is unknown: ${use.unknown}`
        : `used ${count(use.operations, "time")} on ${use.member} since ${use.since.toISOString()}`,
    );
  }
  details.push(...warnings, ...(exportedTo ? [`exported to ${exportedTo}`] : []));
  const mark = lossy && documents !== 0 ? ", LOSSY" : "";
  return [`  ${id} (${action}${mark}): ${summary}${size}`, ...details.map((line) => `      ${line}`)];
}

import type { Finding, Review } from "../files/review.ts";
import { count, describePlace, describeWriters } from "../format.ts";
import type { RunResult } from "../run/runner.ts";
import type { MigrationStatus, Status } from "../run/status.ts";
import type { Binding } from "../state/binding.ts";

/** What a command has to say: `value` under `--json`, else `text`. */
export interface Report {
  value: unknown;
  text: string;
  exitCode?: number;
}

export function runReport(result: RunResult): Report {
  const { version, pending, steps } = result;
  const sentences = [
    steps.length === 0 && "Nothing to do.",
    `The database is at version ${version}${pending.length > 0 ? `, with ${pending.length} pending` : ""}.`,
  ];
  return { value: result, text: sentences.filter(Boolean).join(" ") };
}

export function reviewReport(review: Review, format: "text" | "github"): Report {
  const { added, findings } = review;
  const asText = ({ file, level, risk, message }: Finding): string =>
    `${file}: ${level}: ${risk}: ${message.replace(/\s+/g, " ")}`;
  const summary = `Reviewed ${count(added.length, "new migration")}: ${count(findings.length, "finding")}.`;
  return {
    value: review,
    text: [...findings.map(format === "github" ? asAnnotation : asText), summary].join("\n"),
    exitCode: findings.some(({ level }) => level === "error") ? 1 : 0,
  };
}

/** A workflow command of GitHub Actions. A file's own text, such as its `irreversible`, must not start another one. */
function asAnnotation({ file, level, risk, message }: Finding): string {
  const path = file.replace(/[%\r\n:,]/g, encodeURIComponent);
  return `::${level} file=${path},line=1,title=This migration is ${risk}::${message.replace(/[%\r\n]/g, encodeURIComponent)}`;
}

export function bindingReport(binding: Binding): Report {
  return { value: binding, text: `Bound to ${describeBinding(binding)}.` };
}

export function statusReport(status: Status): Report {
  const { database, version, pending, migrations, binding, clusterFingerprint, lease, writers, warnings } = status;
  const width = Math.max(0, ...migrations.map(({ id }) => id.length));
  const lines = [
    `Database  ${database}, at version ${version} with ${pending.length} pending`,
    `Cluster   ${clusterFingerprint ?? "unavailable"}`,
    `Binding   ${binding ? describeBinding(binding) : "none"}`,
    `Lease     ${lease ? `held by ${lease.holder.actor} on ${lease.holder.host} until ${lease.expiresAt.toISOString()}` : "free"}`,
    `Writers   ${describeWriters(writers) || "none"}`,
    "",
    ...migrations.map((migration) => `${migration.id.padEnd(width)}  ${describeMigration(migration)}`),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ];
  return { value: status, text: lines.join("\n") };
}

function describeBinding(binding: Binding): string {
  return `${describePlace(binding)}, epoch ${binding.bindingEpoch}`;
}

function describeMigration({ status, outcome, appliedAt, error, known }: MigrationStatus): string {
  const details = status === "applied" ? [outcome !== "applied" && outcome, appliedAt?.toISOString()] : [error];
  return [status, ...details, !known && "not in this folder"].filter(Boolean).join(", ");
}

import { parseArgs } from "node:util";
import type { Grouping, UsageTotals } from "../../client/index.ts";
import { formatUsd } from "../../common/usd.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect } from "../connection.ts";
import { printJson, printTable, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine usage [OPTIONS]

Shows tokens and cost: your own and your agents', or as an admin everyone's.

  --by GROUP     user, team, agent, model or day. By default agent
  --from DATE    The first day, in UTC, such as 2027-01-31. By default the first of the month
  --to DATE      The last day. By default today
  --csv, --json

${CONNECTION_HELP}`;

const OPTIONS = {
  by: { type: "string", default: "agent" },
  from: { type: "string" },
  to: { type: "string" },
  csv: { type: "boolean" },
  json: { type: "boolean" },
} as const;

function cellsOf({ calls, input_tokens, output_tokens, cost_usd, unpriced_calls }: UsageTotals): string[] {
  const cost = cost_usd === null ? "unpriced" : `${formatUsd(cost_usd)}${unpriced_calls > 0 ? " + unpriced" : ""}`;
  return [...[calls, input_tokens, output_tokens].map((count) => count.toLocaleString("en")), cost];
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { by, from, to, csv, json } = parseArgs({ args, options: OPTIONS }).values;
  if (csv && json) throw new UsageError("Give --csv or --json, not both.");
  const { usage } = connect(environment);
  const query = { group_by: by as Grouping, from, to };
  if (csv) {
    process.stdout.write(new Uint8Array(await (await usage.csv(query)).arrayBuffer()));
    return 0;
  }
  const report = await usage.report(query);
  if (json) {
    printJson(report);
    return 0;
  }
  const rows = report.rows.map((row) => [
    `${row.name || `(no ${by})`}${row.deleted ? " (deleted)" : ""}`,
    ...cellsOf(row),
  ]);
  printTable(
    [by.toUpperCase(), "CALLS", "TOKENS IN", "TOKENS OUT", "COST"],
    [...rows, ["Total", ...cellsOf(report.total)]],
  );
  const { estimated_calls: estimated } = report.total;
  remark(
    `From ${report.from} to ${report.to}.${estimated > 0 ? ` Calls that are estimates: ${estimated}.` : ""}`,
    "dim",
  );
  return 0;
}

import type { Client, Evaluation } from "../../client/index.ts";
import { formatUsd } from "../../common/usd.ts";
import { labelWithRate } from "../../domain/evaluation-words.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { printReport } from "../evaluation/reports.ts";
import { withResults } from "../evaluation/watch.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { print, printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine evaluations COMMAND [--json]

  list [AGENT]   Your latest 50
  show ID        Its report so far
  cancel ID      Stop it. The trials that have ended stay

\`eval\` and \`compare\` start them. ${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

function rowOf({ id, agent_id, status, done, total, variants, spent_usd, created_at }: Evaluation): string[] {
  const rates = variants.map(labelWithRate);
  return [id, created_at, agent_id, status, `${done}/${total}`, formatUsd(spent_usd), rates.join(", ")];
}

async function list(client: Client, { json }: Options, agent_id?: string): Promise<void> {
  const { items } = await client.evaluations.list({ agent_id, page_size: 50 });
  if (json) printJson(items);
  else printTable(["ID", "TIME", "AGENT", "STATUS", "TRIALS", "COST", "PASS RATE"], items.map(rowOf));
}

async function show(client: Client, { json }: Options, id: string): Promise<void> {
  const evaluation = await withResults(client, await client.evaluations.get(id));
  if (json) printJson(evaluation);
  else printReport(evaluation);
}

async function cancel(client: Client, { json }: Options, id: string): Promise<void> {
  const evaluation = await client.evaluations.cancel(id);
  if (json) printJson(evaluation);
  else print(`${evaluation.status} ${id}\n`);
}

export const run = clientCommand(USAGE, OPTIONS, {
  list: { operands: [0, 1], run: list },
  show: { operands: 1, run: show },
  cancel: { operands: 1, run: cancel },
});

import { parseArgs } from "node:util";
import type { Client, Evaluation } from "../../client/index.ts";
import { formatUsd } from "../../common/usd.ts";
import { percent } from "../../domain/evaluation-words.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect } from "../connection.ts";
import { printReport } from "../evaluation/reports.ts";
import { withResults } from "../evaluation/watch.ts";
import { printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine evaluations COMMAND [--json]

  list [AGENT]   Your latest 50
  show ID        Its report so far
  cancel ID      Stop it. The trials that have ended stay

\`eval\` and \`compare\` start them. ${CONNECTION_HELP}`;

function rowOf({ id, agent_id, status, done, total, variants, spent_usd, created_at }: Evaluation): string[] {
  const rates = variants.map(
    ({ label, pass_rate }) => `${label}${pass_rate === null ? "" : `: ${percent(pass_rate)}`}`,
  );
  return [id, created_at, agent_id, status, `${done}/${total}`, formatUsd(spent_usd), rates.join(", ")];
}

async function list(client: Client, agent_id: string | undefined, json: boolean | undefined): Promise<void> {
  const { items } = await client.evaluations.list({ agent_id, page_size: 50 });
  if (json) printJson(items);
  else printTable(["ID", "TIME", "AGENT", "STATUS", "TRIALS", "COST", "PASS RATE"], items.map(rowOf));
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: { json: { type: "boolean" } }, allowPositionals: true });
  const [verb, operand, ...rest] = positionals;
  const isKnown = verb === "list" || (operand && (verb === "show" || verb === "cancel"));
  if (!isKnown || rest.length > 0) throw new UsageError(USAGE);
  const client = connect(environment);
  if (verb === "list" || !operand) await list(client, operand, values.json);
  else if (verb === "cancel") await client.evaluations.cancel(operand);
  else (values.json ? printJson : printReport)(await withResults(client, await client.evaluations.get(operand)));
  return 0;
}

import { parseArgs } from "node:util";
import type { BudgetFields, BudgetView, Client } from "../../client/index.ts";
import { formatUsd } from "../../common/usd.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect } from "../connection.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine budgets COMMAND [--json]

  list          List the budgets that concern you, and how much of each is spent
  set ID        As an admin, create a budget, or change the parts that you give
      --user EMAIL, --team SLUG, --agent ID or --each-user   Whom it binds
      --usd AMOUNT
      --period day|month   For a new one, month by default
      --notify URL [--format standard|slack|teams]   Where to post at 80% and 100%. "" removes it
  delete ID     As an admin, delete one

${CONNECTION_HELP}`;

const OPTIONS = {
  json: { type: "boolean" },
  user: { type: "string" },
  team: { type: "string" },
  agent: { type: "string" },
  "each-user": { type: "boolean" },
  usd: { type: "string" },
  period: { type: "string" },
  notify: { type: "string" },
  format: { type: "string" },
} as const;

type Options = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>["values"];

function show(budgets: BudgetView[]): void {
  const whose = ({ scope }: BudgetView): string =>
    "each_user" in scope ? "each user" : Object.entries(scope).flat().join(" ");
  printTable(
    ["ID", "FOR", "SPENT", "BUDGET", "STATUS", "RESETS"],
    budgets.map((one) => [
      one.id,
      whose(one),
      `${formatUsd(one.spent_usd)}${one.top_user ? ` by ${one.top_user}` : ""}`,
      `${formatUsd(one.usd)} a ${one.period}`,
      one.status,
      one.resets_at,
    ]),
  );
  for (const { id, warning, notify_warnings = [] } of budgets) {
    for (const text of [warning ?? [], notify_warnings].flat()) remark(`${id}: ${text}`, "yellow");
  }
}

async function set(client: Client, id: string, options: Options): Promise<BudgetView> {
  const { user, team, agent, "each-user": each_user, usd, period, notify: url, format } = options;
  if (format && !url) throw new UsageError("--format goes with --notify.");
  const scopes = Object.entries({ user, team, agent, each_user }).filter(([, value]) => value !== undefined);
  if (usd !== undefined && !/^\$?(\d+\.?\d*|\.\d+)$/.test(usd))
    throw new UsageError("--usd takes an amount such as 12.50.");
  const stored = (await client.budgets.list()).items.find((budget) => budget.id === id);
  if (scopes.length > 1 || (!stored && (scopes.length === 0 || usd === undefined))) {
    throw new UsageError("Give --usd, and one of --user, --team, --agent and --each-user.");
  }
  const fields = {
    scope: scopes.length > 0 ? Object.fromEntries(scopes) : stored?.scope,
    usd: usd === undefined ? stored?.usd : Number(usd.replace("$", "")),
    period: period ?? stored?.period ?? "month",
    notify: url === undefined ? stored?.notify : url ? [{ on: ["warning", "exhausted"], url, format }] : [],
  };
  return client.budgets.set(id, fields as BudgetFields);
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [verb = "", id = ""] = positionals;
  const isWellFormed = ["list", "set", "delete"].includes(verb) && positionals.length === (verb === "list" ? 1 : 2);
  if (!isWellFormed) throw new UsageError(USAGE);
  const stray = verb !== "set" && Object.keys(values).find((key) => key !== "json");
  if (stray) throw new UsageError(`\`budgets ${verb}\` does not take --${stray}.`);
  const client = connect(environment);
  if (verb === "delete") {
    const deleted = await client.budgets.delete(id);
    if (values.json) printJson(deleted);
    else print(`deleted ${id}\n`, "green");
    return 0;
  }
  const result = verb === "set" ? await set(client, id, values) : (await client.budgets.list()).items;
  if (values.json) printJson(result);
  else show([result].flat());
  return 0;
}

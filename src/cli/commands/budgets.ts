import type { BudgetFields, BudgetView, Client } from "../../client/index.ts";
import { formatUsd } from "../../common/usd.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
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

type Options = OptionsOf<typeof OPTIONS>;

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

async function list(client: Client, { json }: Options): Promise<void> {
  const { items } = await client.budgets.list();
  if (json) printJson(items);
  else show(items);
}

async function set(client: Client, options: Options, id: string): Promise<void> {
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
  const budget = await client.budgets.set(id, fields as BudgetFields);
  if (options.json) printJson(budget);
  else show([budget]);
}

async function remove(client: Client, { json }: Options, id: string): Promise<void> {
  const deleted = await client.budgets.delete(id);
  if (json) printJson(deleted);
  else print(`deleted ${id}\n`, "green");
}

export const run = clientCommand(USAGE, OPTIONS, {
  list: { operands: 0, run: list },
  set: { operands: 1, options: ["user", "team", "agent", "each-user", "usd", "period", "notify", "format"], run: set },
  delete: { operands: 1, run: remove },
});

import type { Client } from "../../client/index.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { gather } from "../reading.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine ratings COMMAND [--json]

  up RUN, down RUN     Rate an answer that you got
      --comment TEXT   For the agent's owners
      --share          Let them make a case of the conversation, up to this answer
  withdraw RUN         Take your rating back
  list AGENT           Its latest 1,000 ratings. \`cases add RUN\` makes a case of one that is shared

${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" }, comment: { type: "string" }, share: { type: "boolean" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

async function rate(value: "up" | "down", { ratings }: Client, options: Options, runId: string): Promise<void> {
  const rating = await ratings.rate(runId, { value, comment: options.comment, shared: options.share });
  if (options.json) printJson(rating);
}

async function withdraw({ ratings }: Client, { json }: Options, runId: string): Promise<void> {
  const deleted = await ratings.withdraw(runId);
  if (json) printJson(deleted);
}

async function list({ ratings }: Client, { json }: Options, agent_id: string): Promise<void> {
  const all = await gather((page) => ratings.list({ ...page, agent_id }), 1000);
  const rows = all.map((one) => [
    one.created_at,
    String(one.agent_version),
    one.value,
    one.shared ? "yes" : "no",
    one.run_id,
    one.comment ?? "",
  ]);
  if (json) printJson(all);
  else printTable(["TIME", "VERSION", "RATING", "SHARED", "RUN", "COMMENT"], rows);
}

export const run = clientCommand(USAGE, OPTIONS, {
  up: { operands: 1, options: ["comment", "share"], run: rate.bind(null, "up") },
  down: { operands: 1, options: ["comment", "share"], run: rate.bind(null, "down") },
  withdraw: { operands: 1, run: withdraw },
  list: { operands: 1, run: list },
});

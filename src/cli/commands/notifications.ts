import type { Client, DeliveryFilter, DeliveryView } from "../../client/index.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { toTheSecond } from "../figures.ts";
import { gather } from "../reading.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { print, printJson, printTable } from "../terminal.ts";
import { limitOf } from "../values.ts";

export const USAGE = `Usage: harness-engine notifications COMMAND [--json]

  list [--agent ID] [--status STATUS] [--limit N]
              List the latest notifications of what you may edit, by default 20. STATUS is pending, delivered or failed
  resend ID   Send one again, under the same id

${CONNECTION_HELP}`;

const OPTIONS = {
  agent: { type: "string" },
  status: { type: "string" },
  limit: { type: "string" },
  json: { type: "boolean" },
} as const;

type Options = OptionsOf<typeof OPTIONS>;

const COLUMNS = ["ID", "FROM", "TYPE", "STATUS", "ATTEMPTS", "MADE", "TO", "ERROR"];

function rowOf({ id, source, type, status, attempts, created_at, url, error }: DeliveryView): string[] {
  return [id, source.id, type, status, String(attempts), toTheSecond(created_at), url, error ?? "-"];
}

async function list(client: Client, { json, agent, status, limit }: Options): Promise<void> {
  // A misspelt agent would look like one that has sent nothing.
  if (agent) await client.agents.get(agent);
  const filter = { agent_id: agent, status } as DeliveryFilter;
  const found = await gather((page) => client.notifications.list({ ...filter, ...page }), limitOf(limit));
  if (json) printJson(found);
  else printTable(COLUMNS, found.map(rowOf));
}

async function resend(client: Client, { json }: Options, id: string): Promise<void> {
  const delivery = await client.notifications.resend(id);
  if (json) printJson(delivery);
  else print(`resending ${id}\n`);
}

export const run = clientCommand(USAGE, OPTIONS, {
  list: { operands: 0, options: ["agent", "status", "limit"], run: list },
  resend: { operands: 1, run: resend },
});

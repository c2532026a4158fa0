import { parseArgs } from "node:util";
import type { DeliveryFilter, DeliveryView } from "../../client/index.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect, gather } from "../connection.ts";
import { print, printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine notifications COMMAND [--json]

  list [--agent ID] [--status STATUS] [--limit N]
              List the latest notifications of what you may edit, by default 20. STATUS is pending, delivered or failed
  resend ID   Send one again, under the same id

${CONNECTION_HELP}`;

const OPTIONS = {
  agent: { type: "string" },
  status: { type: "string" },
  limit: { type: "string", default: "20" },
  json: { type: "boolean" },
} as const;

const COLUMNS = ["ID", "FROM", "TYPE", "STATUS", "ATTEMPTS", "MADE", "TO", "ERROR"];

function rowOf({ id, source, type, status, attempts, created_at, url, error }: DeliveryView): string[] {
  return [id, source.id, type, status, String(attempts), created_at.replace(/\.\d+/, ""), url, error ?? "-"];
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [name, id] = positionals;
  if (name === "resend" && id && positionals.length === 2) {
    const delivery = await connect(environment).notifications.resend(id);
    if (values.json) printJson(delivery);
    else print(`resending ${id}\n`);
    return 0;
  }
  if (name !== "list" || id) throw new UsageError(USAGE);
  if (!/^[1-9]\d*$/.test(values.limit)) throw new UsageError("--limit takes a whole number from 1.");
  const client = connect(environment);
  // A misspelt agent would look like one that has sent nothing.
  if (values.agent) await client.agents.get(values.agent);
  const filter = { agent_id: values.agent, status: values.status } as DeliveryFilter;
  const found = await gather((page) => client.notifications.list({ ...filter, ...page }), Number(values.limit));
  if (values.json) printJson(found);
  else printTable(COLUMNS, found.map(rowOf));
  return 0;
}

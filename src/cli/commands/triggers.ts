import { parseArgs } from "node:util";
import { type Client, parseJson, type TriggerEvent, type TriggerView } from "../../client/index.ts";
import { messageOf } from "../../common/errors.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect, gather } from "../connection.ts";
import { readText } from "../files/text.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine triggers COMMAND [--json]

  list [AGENT]            Schedules with their next times, and webhooks with their paths
  history AGENT TRIGGER   What became of each tick and delivery, newest first
      --limit N           How many (20)
  run AGENT TRIGGER       Run it now, and print the run's id. Exits with 1 if no turn begins
      --body FILE         For a webhook: the JSON that it is sent

An agent's file says what its triggers are. ${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" }, limit: { type: "string" }, body: { type: "string" } } as const;

type Options = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>["values"];

const outcomeOf = ({ status, run_status }: TriggerEvent): string => run_status ?? status;

function sourceOf({ schedule, time_zone = "UTC", webhook, path }: TriggerView): string {
  return webhook ? `${path} (${webhook.verify})` : `${schedule} (${time_zone})`;
}

async function list(client: Client, { json }: Options, agent_id?: string): Promise<number> {
  const triggers = await gather((page) => client.triggers.list({ ...page, agent_id }));
  if (json) printJson(triggers);
  else {
    printTable(
      ["AGENT", "TRIGGER", "SOURCE", "NEXT", "LAST"],
      triggers.map((one) => [
        ...[one.agent_id, one.id, sourceOf(one), one.next_times[0] ?? ""],
        one.last_event ? `${outcomeOf(one.last_event)} ${one.last_event.created_at}` : "",
      ]),
    );
  }
  for (const { agent_id, id, faults } of triggers) {
    for (const fault of faults) remark(`${agent_id} ${id}: ${fault}`, "yellow");
  }
  return 0;
}

async function history(client: Client, { json, limit = "20" }: Options, agent: string, id: string): Promise<number> {
  if (!/^[1-9]\d*$/.test(limit)) throw new UsageError("--limit takes a number from 1.");
  const events = await gather((page) => client.triggers.history(agent, id, page), Number(limit));
  if (json) printJson(events);
  else {
    printTable(
      ["TIME", "SOURCE", "OUTCOME", "RUN", "NOTE"],
      events.map((one) => [one.created_at, one.source, outcomeOf(one), one.run_id ?? "", one.note ?? ""]),
    );
  }
  return 0;
}

function readBody(file: string): unknown {
  const text = readText(file);
  try {
    return parseJson(text.trim());
  } catch (error) {
    throw new UsageError(`${file} is not JSON: ${messageOf(error)}`);
  }
}

async function runNow(client: Client, { json, body }: Options, agent: string, id: string): Promise<number> {
  const event = await client.triggers.run(agent, id, { payload: body === undefined ? undefined : readBody(body) });
  if (json) printJson(event);
  else if (event.run_id) print(`${event.run_id}\n`);
  if (event.status === "waiting") remark("It waits for its conversation, or for room on a replica.");
  else if (event.status !== "started") remark(`${event.status}: ${event.note}`, "yellow");
  return event.status === "started" || event.status === "waiting" ? 0 : 1;
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [verb, agent, id, ...rest] = positionals;
  const stray = (values.limit && verb !== "history" && "limit") || (values.body && verb !== "run" && "body");
  if (stray) throw new UsageError(`\`triggers ${verb}\` does not take --${stray}.`);
  if (verb === "list" && !id) return list(connect(environment), values, agent);
  if (!agent || !id || rest.length > 0 || (verb !== "history" && verb !== "run")) throw new UsageError(USAGE);
  return (verb === "run" ? runNow : history)(connect(environment), values, agent, id);
}

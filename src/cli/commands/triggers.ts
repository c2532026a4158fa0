import { type Client, parseJson, type TriggerEvent, type TriggerView } from "../../client/index.ts";
import { messageOf } from "../../common/errors.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { readText } from "../files/text.ts";
import { gather } from "../reading.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";
import { limitOf } from "../values.ts";

export const USAGE = `Usage: harness-engine triggers COMMAND [--json]

  list [AGENT]            Schedules with their next times, and webhooks with their paths
  history AGENT TRIGGER   What became of each tick and delivery, newest first
      --limit N           How many (20)
  run AGENT TRIGGER       Run it now, and print the run's id. Exits with 1 if no turn begins
      --body FILE         For a webhook: the JSON that it is sent

An agent's file says what its triggers are. ${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" }, limit: { type: "string" }, body: { type: "string" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

const outcomeOf = ({ status, run_status }: TriggerEvent): string => run_status ?? status;

function sourceOf({ schedule, time_zone = "UTC", webhook, path }: TriggerView): string {
  return webhook ? `${path} (${webhook.verify})` : `${schedule} (${time_zone})`;
}

async function list(client: Client, { json }: Options, agent_id?: string): Promise<void> {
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
}

async function history(client: Client, { json, limit }: Options, agent: string, id: string): Promise<void> {
  const events = await gather((page) => client.triggers.history(agent, id, page), limitOf(limit));
  if (json) printJson(events);
  else {
    printTable(
      ["TIME", "SOURCE", "OUTCOME", "RUN", "NOTE"],
      events.map((one) => [one.created_at, one.source, outcomeOf(one), one.run_id ?? "", one.note ?? ""]),
    );
  }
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

export const run = clientCommand(USAGE, OPTIONS, {
  list: { operands: [0, 1], run: list },
  history: { operands: 2, options: ["limit"], run: history },
  run: { operands: 2, options: ["body"], run: runNow },
});

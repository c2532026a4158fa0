import { parseArgs } from "node:util";
import type { Client, RunQuery, RunSummary, Timeline } from "../../client/index.ts";
import { describeDecision } from "../../domain/interrupt.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect, gather } from "../connection.ts";
import { EXIT_CODES, endingOf, printNextRun, printRun, remarkHowToAnswer } from "../run-printer.ts";
import { oneLine, print, printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine runs COMMAND [--json]

  list [--agent ID] [--conversation ID] [--status STATUS] [--limit N] [--all]
               List your latest runs, by default 20. STATUS is running, paused, completed, failed or cancelled
               With --all, an admin lists everyone's
  follow RUN   Print a run from its start until it ends, and exit as \`chat\` does. Ctrl-C leaves it running
               With --turn, wait for each approval and print the rest of the turn
  cancel RUN   Stop a run
  continue RUN Carry a failed or cancelled run on from its last stored step, and follow it. No tool call is repeated
  timeline RUN Print the model calls, tool calls and decisions of the run's whole turn
  log RUN      Print what the programs of its turn have logged, if you may edit their agents
  failures AGENT
               List the latest failed runs of an agent that you may edit, whoever ran them

${CONNECTION_HELP}`;

const JSON_OPTION = { json: { type: "boolean" } } as const;
const FILTERS = {
  agent: { type: "string" },
  conversation: { type: "string" },
  status: { type: "string" },
  all: { type: "boolean" },
  limit: { type: "string", default: "20" },
} as const;

const COLUMNS = ["RUN", "AGENT", "STATUS", "TOKENS", "STARTED", "CONVERSATION"];

const toSeconds = (time: string): string => time.replace(/\.\d+/, "");

function rowOf({
  run_id,
  agent_id,
  status,
  waiting,
  usage,
  created_at,
  conversation_title,
  conversation_id,
}: RunSummary): string[] {
  const tokens = usage ? String((usage.input_tokens ?? 0) + (usage.output_tokens ?? 0)) : "-";
  const shown = status === "paused" && !waiting ? "answered" : status;
  return [run_id, agent_id, shown, tokens, toSeconds(created_at), oneLine(conversation_title ?? conversation_id, 80)];
}

async function list(args: string[], environment: Environment): Promise<number> {
  const { values } = parseArgs({ args, options: { ...JSON_OPTION, ...FILTERS } });
  if (!/^[1-9]\d*$/.test(values.limit)) throw new UsageError("--limit takes a whole number from 1.");
  const client = connect(environment);
  const filter = { agent_id: values.agent, conversation_id: values.conversation, status: values.status } as RunQuery;
  const runs = await gather((page) => client.runs.list({ ...filter, all: values.all, ...page }), Number(values.limit));
  if (values.json) printJson(runs);
  else if (values.all)
    printTable(
      ["OWNER", ...COLUMNS],
      runs.map((run) => [run.owner_subject, ...rowOf(run)]),
    );
  else printTable(COLUMNS, runs.map(rowOf));
  return 0;
}

async function follow(client: Client, runId: string, json: boolean | undefined, toItsEnd = false): Promise<number> {
  // First, so that an engine which is not there is not waited for.
  const { agent_id, conversation_id } = await client.runs.get(runId);
  let last = await printRun(client, runId, json);
  while (toItsEnd && last.interrupt && last.runId) last = await printNextRun(client, last.runId, json);
  const { status, interrupt } = last;
  if (interrupt) remarkHowToAnswer(interrupt, agent_id, conversation_id);
  return EXIT_CODES[status];
}

async function cancel(client: Client, runId: string, json: boolean | undefined): Promise<number> {
  const ended = await client.runs.cancel(runId);
  if (ended.status !== "cancelled") throw new Error(`The run had already ended as ${ended.status}.`);
  if (json) printJson(ended);
  else print(`cancelled ${runId}\n`);
  return 0;
}

async function carryOn(client: Client, runId: string, json: boolean | undefined): Promise<number> {
  return follow(client, (await client.runs.continue(runId)).run_id, json);
}

const seconds = (milliseconds: number | null): string =>
  milliseconds === null ? "-" : `${(milliseconds / 1000).toFixed(1)} s`;

function stepRow(step: Timeline["steps"][number]): string[] {
  const times = [seconds(step.start_ms), seconds(step.duration_ms)];
  const within = "> ".repeat(step.namespace.length);
  if (step.kind === "model") {
    return [
      ...times,
      within + step.model.id,
      `${(step.usage.input_tokens ?? 0) + (step.usage.output_tokens ?? 0)} tokens`,
    ];
  }
  if (step.kind === "request")
    return [...times, `${within}${step.method} ${step.url}`, String(step.error ?? step.status ?? "")];
  return [...times, within + step.name, endingOf(step)];
}

async function timeline(client: Client, runId: string, json: boolean | undefined): Promise<number> {
  const turn = await client.runs.turn(runId);
  if (json) {
    printJson(turn);
    return 0;
  }
  printTable(["AT", "TOOK", "STEP", "OUTCOME"], turn.steps.map(stepRow));
  for (const { reason, ...decision } of turn.decisions) {
    print(`${describeDecision(decision)}${reason ? `: ${oneLine(reason, 200)}` : ""}\n`);
  }
  if (turn.error) print(`The turn failed: ${turn.error.message} (${turn.error.code})\n`);
  return 0;
}

async function log(client: Client, runId: string, json: boolean | undefined): Promise<number> {
  for await (const item of client.runs.log(runId)) {
    if (json) printJson(item);
    else if (item.kind === "log") print(item.text);
    else print(`[${item.model}] ${item.text}\n`, "dim");
  }
  return 0;
}

async function failures(client: Client, agentId: string, json: boolean | undefined): Promise<number> {
  const runs = await client.runs.failures(agentId);
  const rows = runs.map((run) => [
    run.run_id,
    `${run.agent_version}`,
    run.error_code ?? "-",
    toSeconds(run.created_at),
  ]);
  if (json) printJson(runs);
  else printTable(["RUN", "VERSION", "ERROR", "STARTED"], rows);
  return 0;
}

const ON_ONE_ID = new Map<string, typeof follow>(
  Object.entries({ follow, cancel, continue: carryOn, timeline, log, failures }),
);

export async function run([name, ...args]: string[], environment: Environment): Promise<number> {
  if (name === "list") return list(args, environment);
  const options = { ...JSON_OPTION, turn: { type: "boolean" } } as const;
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  const [id] = positionals;
  const command = ON_ONE_ID.get(name ?? "");
  if (!command || !id || positionals.length > 1 || (values.turn && name !== "follow")) throw new UsageError(USAGE);
  return command(connect(environment), id, values.json, values.turn);
}

import type { Client, RunQuery, RunSummary, Timeline } from "../../client/index.ts";
import { describeDecision } from "../../domain/interrupt.ts";
import { totalTokens } from "../../domain/model.ts";
import { shownStatus } from "../../domain/run-words.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { inSeconds, toTheSecond } from "../figures.ts";
import { gather } from "../reading.ts";
import { EXIT_CODES, endingOf, printNextRun, printRun, remarkHowToAnswer } from "../run-printer.ts";
import { clientCommand, type OptionsOf } from "../subcommands.ts";
import { oneLine, print, printJson, printTable } from "../terminal.ts";
import { limitOf } from "../values.ts";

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

const OPTIONS = {
  json: { type: "boolean" },
  turn: { type: "boolean" },
  agent: { type: "string" },
  conversation: { type: "string" },
  status: { type: "string" },
  all: { type: "boolean" },
  limit: { type: "string" },
} as const;

type Options = OptionsOf<typeof OPTIONS>;

const COLUMNS = ["RUN", "AGENT", "STATUS", "TOKENS", "STARTED", "CONVERSATION"];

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
  const tokens = usage ? String(totalTokens(usage)) : "-";
  const shown = shownStatus({ status, waiting });
  return [run_id, agent_id, shown, tokens, toTheSecond(created_at), oneLine(conversation_title ?? conversation_id, 80)];
}

async function list(client: Client, { json, agent, conversation, status, all, limit }: Options): Promise<void> {
  const filter = { agent_id: agent, conversation_id: conversation, status, all } as RunQuery;
  const runs = await gather((page) => client.runs.list({ ...filter, ...page }), limitOf(limit));
  if (json) printJson(runs);
  else if (all)
    printTable(
      ["OWNER", ...COLUMNS],
      runs.map((run) => [run.owner_subject, ...rowOf(run)]),
    );
  else printTable(COLUMNS, runs.map(rowOf));
}

async function follow(client: Client, { json, turn: toItsEnd }: Options, runId: string): Promise<number> {
  // First, so that an engine which is not there is not waited for.
  const { agent_id, conversation_id } = await client.runs.get(runId);
  let last = await printRun(client, runId, json);
  while (toItsEnd && last.interrupt && last.runId) last = await printNextRun(client, last.runId, json);
  const { status, interrupt } = last;
  if (interrupt) remarkHowToAnswer(interrupt, agent_id, conversation_id);
  return EXIT_CODES[status];
}

async function cancel(client: Client, { json }: Options, runId: string): Promise<void> {
  const ended = await client.runs.cancel(runId);
  if (ended.status !== "cancelled") throw new Error(`The run had already ended as ${ended.status}.`);
  if (json) printJson(ended);
  else print(`cancelled ${runId}\n`);
}

async function carryOn(client: Client, options: Options, runId: string): Promise<number> {
  return follow(client, options, (await client.runs.continue(runId)).run_id);
}

const seconds = (milliseconds: number | null): string => (milliseconds === null ? "-" : inSeconds(milliseconds));

function stepRow(step: Timeline["steps"][number]): string[] {
  const times = [seconds(step.start_ms), seconds(step.duration_ms)];
  const within = "> ".repeat(step.namespace.length);
  if (step.kind === "model") return [...times, within + step.model.id, `${totalTokens(step.usage)} tokens`];
  if (step.kind === "request")
    return [...times, `${within}${step.method} ${step.url}`, String(step.error ?? step.status ?? "")];
  return [...times, within + step.name, endingOf(step)];
}

async function timeline(client: Client, { json }: Options, runId: string): Promise<void> {
  const turn = await client.runs.turn(runId);
  if (json) return printJson(turn);
  printTable(["AT", "TOOK", "STEP", "OUTCOME"], turn.steps.map(stepRow));
  for (const { reason, ...decision } of turn.decisions) {
    print(`${describeDecision(decision)}${reason ? `: ${oneLine(reason, 200)}` : ""}\n`);
  }
  if (turn.error) print(`The turn failed: ${turn.error.message} (${turn.error.code})\n`);
}

async function log(client: Client, { json }: Options, runId: string): Promise<void> {
  for await (const item of client.runs.log(runId)) {
    if (json) printJson(item);
    else if (item.kind === "log") print(item.text);
    else print(`[${item.model}] ${item.text}\n`, "dim");
  }
}

async function failures(client: Client, { json }: Options, agentId: string): Promise<void> {
  const runs = await client.runs.failures(agentId);
  const rows = runs.map((run) => [
    run.run_id,
    `${run.agent_version}`,
    run.error_code ?? "-",
    toTheSecond(run.created_at),
  ]);
  if (json) printJson(runs);
  else printTable(["RUN", "VERSION", "ERROR", "STARTED"], rows);
}

export const run = clientCommand(USAGE, OPTIONS, {
  list: { operands: 0, options: ["agent", "conversation", "status", "all", "limit"], run: list },
  follow: { operands: 1, options: ["turn"], run: follow },
  cancel: { operands: 1, run: cancel },
  continue: { operands: 1, run: carryOn },
  timeline: { operands: 1, run: timeline },
  log: { operands: 1, run: log },
  failures: { operands: 1, run: failures },
});

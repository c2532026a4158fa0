import { fstatSync } from "node:fs";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import type { StartRun } from "../../client/index.ts";
import { isJsonObject } from "../../common/exact-json.ts";
import type { Environment } from "../../settings/settings.ts";
import { Chat, converse } from "../chat-session.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect } from "../connection.ts";
import { readDocuments } from "../files/documents.ts";
import { parseObject } from "../questions.ts";
import { EXIT_CODES, type Printed, remarkHowToAnswer } from "../run-printer.ts";
import { versionOf } from "../values.ts";

export const USAGE = `Usage: harness-engine chat AGENT [MESSAGE] [options]

Sends MESSAGE and whatever is piped in, and prints the answer. With neither, it begins a chat.

  -c, --conversation ID   Carry on this conversation
  --approve INTERRUPT     Approve the tool calls that it waits on
  --reject INTERRUPT      Reject them, or dismiss the form
  --reason TEXT           With --approve or --reject: why. The agent is told why a call was rejected
  --fill INTERRUPT        Answer the form, with MESSAGE as a JSON object
  --steer                 If your run is at work in the conversation, add MESSAGE to it rather than wait
  --edit TURN             Send MESSAGE in the place of this turn's, on a new branch
  --regenerate TURN       Send this turn's message again, on a new branch
  --branch TURN           Send MESSAGE on the branch that has this turn
  --agent-version N       Run this version of an agent that you may edit
  --output-schema FILE    Print the answer as JSON that fits the JSON Schema in FILE
  --json                  Print each event as a line of JSON

TURN is \`last\`, or an id from \`harness-engine conversations history\`.

Exits with 0 once the agent has answered, 1 if the run failed or was cancelled, and 3 if it waits for you.
${CONNECTION_HELP}`;

const OPTIONS = {
  conversation: { type: "string", short: "c" },
  approve: { type: "string" },
  reject: { type: "string" },
  reason: { type: "string" },
  fill: { type: "string" },
  steer: { type: "boolean" },
  edit: { type: "string" },
  regenerate: { type: "string" },
  branch: { type: "string" },
  "agent-version": { type: "string" },
  "output-schema": { type: "string" },
  json: { type: "boolean" },
} as const;

const ANSWERS = ["approve", "reject", "fill"] as const;
const BRANCHES = ["edit", "regenerate", "branch"] as const;

const INTERRUPTED = 130;

/** Beside a message, an input that is only left open, as by a parent process, is not waited for. */
async function readInput(hasMessage: boolean): Promise<string> {
  const input = fstatSync(0);
  const isGiven = !process.stdin.isTTY && (!hasMessage || input.isFIFO() || input.isFile());
  return isGiven ? text(process.stdin) : "";
}

function readSchema(file: string): StartRun["output_schema"] {
  const [first, ...others] = readDocuments(file);
  if (!isJsonObject(first?.value) || others.length > 0) throw new UsageError(`${file} must hold one JSON Schema.`);
  return first.value;
}

async function answerByOption(
  chat: Chat,
  option: string,
  id: string,
  message: string,
  reason?: string,
): Promise<Printed> {
  if (option === "fill") {
    const values = parseObject(message);
    if (!values) throw new UsageError(`--fill needs the values as a JSON object, such as '{"team": "red"}'.`);
    return chat.answer(id, { type: "form_input", values });
  }
  if (message) throw new UsageError(`--${option} takes no message.`);
  const asked = await chat.pending();
  if (asked?.interrupt_id !== id)
    throw new Error("Nothing with that id is waiting in this conversation. It may have been answered already.");
  if (asked.interrupt_type === "form_input") {
    if (option === "approve") throw new UsageError("That is a form. Answer it with --fill.");
    if (reason) throw new UsageError("That is a form, which is dismissed without a --reason.");
    return chat.answer(id, { type: "form_input", dismissed: true });
  }
  if (asked.interrupt_type === "client_tools") {
    if (option === "approve" || reason)
      throw new UsageError("Those calls are for another app to run. Use only --reject.");
    return chat.answer(id, { type: "client_tools", dismissed: true });
  }
  const decision = option === "approve" ? "approve" : "reject";
  return chat.answer(id, { type: "tool_approval", decisions: asked.tool_approvals.map(() => ({ decision, reason })) });
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [agentId, ...words] = positionals;
  const given = [...ANSWERS, ...BRANCHES, "steer" as const].filter((name) => values[name] !== undefined);
  const [option, branching] = [ANSWERS.find((name) => given[0] === name), BRANCHES.find((name) => given[0] === name)];
  if (!agentId) throw new UsageError("Name an agent. `harness-engine agents list` shows them.");
  if (given.length > 1) throw new UsageError(`Give only one of --${given.join(" and --")}.`);
  if (given[0] && !values.conversation) throw new UsageError(`--${given[0]} needs --conversation.`);
  if (branching === "regenerate" && words.length > 0)
    throw new UsageError("--regenerate takes no message. Use --edit.");
  if (values.reason && (!option || option === "fill")) throw new UsageError("--reason needs --approve or --reject.");

  const schema = values["output-schema"] === undefined ? undefined : readSchema(values["output-schema"]);
  const agent_version = versionOf(values["agent-version"]);
  const chat = new Chat(connect(environment), agentId, values.conversation, values.json, {
    output_schema: schema,
    agent_version,
  });
  const piped = (option && option !== "fill") || branching === "regenerate" ? "" : await readInput(words.length > 0);
  const message = [words.join(" "), piped.trimEnd()].filter((part) => part.trim()).join("\n\n");
  const canAsk = process.stdin.isTTY && process.stderr.isTTY && !values.json;
  if ((values.steer || (branching && branching !== "regenerate")) && !message)
    throw new UsageError(`--${given[0]} needs a message.`);
  let last: Printed;
  if (option) last = await answerByOption(chat, option, values[option] as string, message, values.reason);
  else if (branching) last = await chat.send(message, { [branching]: await chat.turnId(values[branching] as string) });
  else if (message) last = await chat.send(message, values.steer ? { on_conflict: "steer" } : {});
  else {
    last = { status: "paused", interrupt: await chat.pending() };
    if (!last.interrupt && !canAsk) throw new UsageError("Give a message, or pipe one in.");
  }
  if (canAsk) last = await converse(chat, last, !given[0] && !message);
  if (last.interrupt) remarkHowToAnswer(last.interrupt, agentId, chat.conversation_id ?? "");
  return chat.wasStopped ? INTERRUPTED : EXIT_CODES[last.status];
}

import { fstatSync } from "node:fs";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import {
  type AdmittedRun,
  ApiError,
  type Client,
  type InterruptView,
  type ResumeData,
  type StartRun,
} from "../../client/index.ts";
import { isJsonObject } from "../../common/exact-json.ts";
import { describeApprovers } from "../../domain/approver-names.ts";
import type { ConnectView } from "../../domain/views.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect } from "../connection.ts";
import { readDocuments } from "../files/documents.ts";
import { type Ask, createAsker, dropTypedAhead, Left } from "../prompt.ts";
import { askFor, confirm, parseObject } from "../questions.ts";
import { EXIT_CODES, type Printed, printNextRun, printRun, remarkHowToAnswer } from "../run-printer.ts";
import { oneLine, printJson, remark } from "../terminal.ts";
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

class Chat {
  /** Whether Ctrl-C cancelled the latest run. */
  wasStopped = false;

  constructor(
    private readonly client: Client,
    readonly agent_id: string,
    public conversation_id: string | undefined,
    private readonly json: boolean | undefined,
    private readonly options: Pick<StartRun, "output_schema" | "agent_version">,
  ) {}

  async pending(): Promise<InterruptView | undefined> {
    const { client, agent_id, conversation_id } = this;
    if (!conversation_id) return undefined;
    return (await client.conversations.history(conversation_id, { agent_id, limit: 1 })).interrupt ?? undefined;
  }

  async turnId(given: string): Promise<string> {
    const { client, agent_id, conversation_id = "" } = this;
    if (given !== "last") return given;
    const [last] = (await client.conversations.history(conversation_id, { agent_id, limit: 1 })).turns;
    if (!last) throw new Error("The conversation has no turns.");
    return last.id;
  }

  async send(message: string, more: Partial<StartRun> = {}): Promise<Printed> {
    const { client, agent_id, options } = this;
    if (!this.conversation_id) {
      const created = await client.conversations.create({
        agent_id,
        title: oneLine(message.trim(), 2000),
        client_type: "cli",
      });
      this.conversation_id = created.conversation._id;
      if (this.json) printJson({ type: "conversation.created", data: { conversation_id: this.conversation_id } });
      else remark(`Conversation ${this.conversation_id}`, "dim");
    }
    return this.#show(
      client.runs.start({
        agent_id,
        conversation_id: this.conversation_id,
        message,
        ...options,
        on_conflict: "queue",
        ...more,
      }),
    );
  }

  answer(interrupt_id: string, resume_data: ResumeData): Promise<Printed> {
    const { agent_id, conversation_id = "" } = this;
    return this.#show(this.client.runs.resume({ agent_id, conversation_id, interrupt_id, resume_data }));
  }

  /** If only others may answer what a run paused on, waits for them. */
  async awaitOthers({ interrupt, runId }: Printed): Promise<Printed | undefined> {
    if (!runId || interrupt?.interrupt_type !== "tool_approval" || !interrupt.approvers) return undefined;
    if ((await this.client.runs.approval(runId)).can_answer) return undefined;
    remark(`It is for ${describeApprovers(interrupt.approvers)}, to approve.`, "yellow");
    return printNextRun(this.client, runId, this.json);
  }

  /** Has the user connect the account that the turn waits for, or go on without it. */
  async connect(ask: Ask, interruptId: string, { run_id, server, agents }: ConnectView): Promise<Printed> {
    const names = agents.map(({ name }) => name).join(" and ");
    remark(`${names} would like to use your account at ${server.name} (${server.host}).`, "yellow");
    if (!(await confirm(ask, "Allow that"))) return this.answer(interruptId, { type: "form_input", dismissed: true });
    const { authorization_url, turn } = await this.client.connections.connect({ run_id });
    if (turn?.error) throw new Error(turn.error);
    if (authorization_url) remark(`Connect it in a browser that is signed in to the console:\n${authorization_url}`);
    return printNextRun(this.client, run_id, this.json);
  }

  /** The first Ctrl-C cancels the run, and the next ends the process. */
  async #show(starting: Promise<AdmittedRun>): Promise<Printed> {
    const cancel = (): void => {
      this.wasStopped = true;
      starting
        .then(({ run_id }) => this.client.runs.cancel(run_id))
        .catch(({ message }: Error) => remark(message, "red"));
    };
    this.wasStopped = false;
    process.once("SIGINT", cancel);
    try {
      const { run_id, steered, last_sequence } = await starting;
      if (steered && !this.json) remark(`Added to ${run_id}`, "dim");
      return await printRun(this.client, run_id, this.json, steered ? last_sequence : 0);
    } finally {
      process.off("SIGINT", cancel);
    }
  }
}

/** Asks for what the agent waits on, and if `goesOn`, for message after message. */
async function converse(chat: Chat, first: Printed, goesOn: boolean): Promise<Printed> {
  const ask = createAsker();
  let last = first;
  while (last.interrupt || goesOn) {
    try {
      const answered = await chat.awaitOthers(last);
      if (answered) last = answered;
      else if (last.interrupt) {
        await dropTypedAhead();
        const { interrupt } = last;
        last =
          interrupt.interrupt_type === "form_input" && interrupt.connect
            ? await chat.connect(ask, interrupt.interrupt_id, interrupt.connect)
            : await chat.answer(interrupt.interrupt_id, await askFor(ask, interrupt));
      } else {
        const message = await ask("you> ");
        if (message) last = await chat.send(message);
      }
    } catch (error) {
      if (error instanceof Left) {
        remark("");
        chat.wasStopped = false;
        return last.interrupt ? last : { status: "completed" };
      }
      if (!(error instanceof ApiError) || !chat.conversation_id) throw error;
      remark(error.message, "red");
      const interrupt = await chat.pending();
      last = { status: interrupt ? "paused" : "failed", interrupt };
    }
  }
  return last;
}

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
  const chat = new Chat(connect(environment), agentId, values.conversation, values.json, {
    output_schema: schema,
    agent_version: versionOf(values["agent-version"]),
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

import {
  type AdmittedRun,
  ApiError,
  type Client,
  type InterruptView,
  type ResumeData,
  type StartRun,
} from "../client/index.ts";
import { describeApprovers } from "../domain/approver-names.ts";
import type { ConnectView } from "../domain/views.ts";
import { type Ask, createAsker, dropTypedAhead, Left } from "./prompt.ts";
import { askFor, confirm } from "./questions.ts";
import { type Printed, printNextRun, printRun } from "./run-printer.ts";
import { oneLine, printJson, remark } from "./terminal.ts";

export class Chat {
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
export async function converse(chat: Chat, first: Printed, goesOn: boolean): Promise<Printed> {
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

// A run as one answer in OpenAI's Chat Completions format, whole or in chunks.
import { z } from "zod";
import { EngineError } from "../../common/errors.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { printsItsAnswer, type RunEvent } from "../../domain/events.ts";
import { addUsage, type Usage } from "../../domain/model.ts";
import type { InterruptView } from "../../domain/views.ts";
import type { RunRecord } from "../../journal/records.ts";
import { writeChatUsage } from "../../models/formats/chat-completions.ts";
import { errorBody } from "../../models/formats/openai-error.ts";
import { dataFrame, type Encoder } from "../streams/frames.ts";

export const completionSchema = z.object({
  id: z.string().describe("The run's."),
  object: z.string(),
  created: z.number(),
  model: z.string().describe("The agent's id."),
  choices: z.array(
    z.object({
      index: z.number(),
      message: z.object({
        role: z.string(),
        content: z.string(),
        refusal: z.null(),
        reasoning_content: z.string().optional(),
      }),
      logprobs: z.null(),
      finish_reason: z.string(),
    }),
  ),
  usage: z.object({
    prompt_tokens: z.number(),
    completion_tokens: z.number(),
    total_tokens: z.number(),
    prompt_tokens_details: z.object({ cached_tokens: z.number() }),
  }),
});

type Completion = z.output<typeof completionSchema>;

export const errorBodySchema = z
  .object({
    error: z.object({
      message: z.string(),
      type: z.string(),
      code: z.string().nullable(),
      param: z.string().nullable(),
    }),
  })
  .meta({ id: "OpenAiError", description: "The request is malformed or refused" });

/** Leaves out the calls' arguments: the model wrote them, and chat pages would render them as Markdown. */
function pauseNotice(asked: InterruptView, { agent_id, conversation_id }: RunRecord, origin: string): string {
  const need =
    asked.interrupt_type === "form_input"
      ? "I need you to fill in a form"
      : `I need your approval to run ${asked.tool_approvals.map(({ tool_name }) => tool_name).join(", ")}`;
  const command = `harness-engine chat ${agent_id} --conversation ${conversation_id}`;
  return `${need}. Answer at ${origin}/console/approvals, or with \`${command}\`. A new message here declines it.`;
}

/** The answer is all that the top-level agent says. Tool calls and subagents' text are not shown. */
export class ChatCompletion {
  content = "";
  /** Set if the run failed or was cancelled. */
  failure: EngineError | undefined;
  #reasoning = "";
  #startsParagraph = false;
  #isPrinted = false;
  /** A client parses the whole content, so it gets nothing but the checked answer. */
  #isTyped = false;
  readonly #usage: Usage = {};

  constructor(
    private readonly record: RunRecord,
    private readonly origin: string,
  ) {}

  /** Takes an event, and gives what it adds to the message. */
  add({ type, data }: RunEvent): object | undefined {
    if (type === "run.started") {
      this.#isPrinted = printsItsAnswer(data);
      this.#isTyped = data.typed ?? false;
      return { role: "assistant", content: "" };
    }
    if (type === "usage.updated") addUsage(this.#usage, data.usage);
    if ((type === "usage.updated" && !this.#isPrinted) || type === "interrupt.requested") {
      this.#startsParagraph = this.content !== "";
    }
    if (type === "run.failed") this.failure = new EngineError(500, data.message, { code: data.code });
    if (type === "run.cancelled") {
      this.failure = new EngineError(409, "The run was cancelled", { code: "harness_run_cancelled" });
    }
    if (type === "interrupt.requested") return this.#say(pauseNotice(data, this.record, this.origin));
    if (type === "run.completed" && this.#isTyped) return this.#say(stringifyJson(data.output));
    if ((type !== "content.delta" && type !== "reasoning.delta") || data.namespace.length > 0) return undefined;
    if (type === "content.delta") return this.#isTyped ? undefined : this.#say(data.text);
    this.#reasoning += data.text;
    return { reasoning_content: data.text };
  }

  whole(): Completion {
    const { content } = this;
    const message = { role: "assistant", content, refusal: null, reasoning_content: this.#reasoning || undefined };
    const choices = [{ index: 0, message, logprobs: null, finish_reason: "stop" }];
    return { ...this.#about("chat.completion"), choices, usage: writeChatUsage(this.#usage) };
  }

  encoder(includeUsage: boolean): Encoder {
    const about = this.#about("chat.completion.chunk");
    const chunk = (delta: object, finish_reason: string | null): string =>
      dataFrame({ ...about, choices: [{ index: 0, delta, finish_reason }] });
    return (event) => {
      const delta = this.add(event);
      const added = delta ? chunk(delta, null) : "";
      if (this.failure) return dataFrame(errorBody(this.failure));
      if (event.type !== "run.completed" && event.type !== "run.paused") return added;
      const usage = includeUsage ? dataFrame({ ...about, choices: [], usage: writeChatUsage(this.#usage) }) : "";
      return `${added}${chunk({}, "stop")}${usage}data: [DONE]\n\n`;
    };
  }

  #say(text: string): object {
    const content = this.#startsParagraph ? `\n\n${text}` : text;
    this.#startsParagraph = false;
    this.content += content;
    return { content };
  }

  #about(object: string): Omit<Completion, "choices" | "usage"> {
    const { run_id, created_at, agent_id } = this.record;
    return { id: run_id, object, created: Math.floor(created_at.getTime() / 1000), model: agent_id };
  }
}

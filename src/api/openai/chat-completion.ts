// A run as one answer in OpenAI's Chat Completions format, whole or in chunks.
import { z } from "zod";
import { EngineError } from "../../common/errors.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import type { RunEvent } from "../../domain/events.ts";
import type { RunRecord } from "../../journal/records.ts";
import { writeChatUsage } from "../../models/formats/chat-completions.ts";
import { errorBody } from "../../models/formats/openai-error.ts";
import { pauseNotice } from "../pauses.ts";
import { partId } from "../replies.ts";
import { DONE, dataFrame, type Encoder, TEXT, textFrames } from "../streams/frames.ts";
import { reasoningOf, Speech } from "../streams/speech.ts";

const toolCall = z.object({
  id: z.string(),
  type: z.literal("function"),
  function: z.object({ name: z.string(), arguments: z.string() }),
});

export const warningsSchema = z
  .array(z.object({ message: z.string(), code: z.string().optional() }))
  .optional()
  .describe("What the run left out or changed, such as a parameter that its model does not take.");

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
        tool_calls: z.array(toolCall).optional().describe("Calls of the request's own `tools`."),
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
  warnings: warningsSchema,
});

type Completion = z.output<typeof completionSchema>;
type Delta = { content?: string; [field: string]: unknown };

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

/** The answer is all that the top-level agent says. Its own tool calls and subagents' text are not shown. */
export class ChatCompletion {
  content = "";
  /** Set if the run failed or was cancelled. */
  failure: EngineError | undefined;
  readonly #speech = new Speech();
  #reasoning = "";
  #calls: z.output<typeof toolCall>[] | undefined;

  constructor(
    private readonly record: RunRecord,
    private readonly origin: string,
  ) {}

  /** Takes an event, and gives what it adds to the message. */
  readonly add = (event: RunEvent): Delta | undefined => {
    const { type, data } = event;
    if (type === "interrupt.requested" && data.interrupt_type === "client_tools") {
      this.#calls = data.tool_calls.map(({ tool_name: name, tool_args }, index) => ({
        id: partId("call", this.record.run_id, index),
        type: "function",
        function: { name, arguments: stringifyJson(tool_args) },
      }));
      return { tool_calls: this.#calls.map((call, index) => ({ index, ...call })) };
    }
    const notice = type === "interrupt.requested" ? pauseNotice(data, this.record, this.origin) : undefined;
    const content = this.#speech.readJoined(event, notice);
    this.content += content;
    if (content) return { content };
    if (type === "run.started") return { role: "assistant", content: "" };
    if (type === "run.failed") {
      // A spent budget is no fault of the server's. Gateways retry a 429 or a 500, and not a 402.
      this.failure = new EngineError(data.code === "budget_exceeded" ? 402 : 500, data.message, { code: data.code });
    }
    if (type === "run.cancelled") {
      this.failure = new EngineError(409, "The run was cancelled", { code: "harness_run_cancelled" });
    }
    const reasoning_content = reasoningOf(event);
    this.#reasoning += reasoning_content;
    return reasoning_content ? { reasoning_content } : undefined;
  };

  whole(): Completion {
    const more = { reasoning_content: this.#reasoning || undefined, tool_calls: this.#calls };
    const message = { role: "assistant", content: this.content, refusal: null, ...more };
    const choices = [{ index: 0, message, logprobs: null, finish_reason: this.#finishReason }];
    const { usage, warnings } = this.#speech;
    return { ...this.#about("chat.completion"), choices, usage: writeChatUsage(usage), warnings };
  }

  encoder(includeUsage: boolean): Encoder {
    const about = this.#about("chat.completion.chunk");
    const chunk = (delta: object, finish_reason: string | null = null, more?: object): string =>
      dataFrame({ ...about, choices: [{ index: 0, delta, finish_reason }], ...more });
    const textChunk = textFrames(chunk({ content: TEXT }));
    return (event) => {
      const delta = this.add(event);
      const added = delta?.content ? textChunk(delta.content) : delta ? chunk(delta) : "";
      if (this.failure) return dataFrame(errorBody(this.failure));
      if (event.type !== "run.completed" && event.type !== "run.paused") return added;
      const usage = includeUsage ? dataFrame({ ...about, choices: [], usage: writeChatUsage(this.#speech.usage) }) : "";
      const last = chunk({}, this.#finishReason, { warnings: this.#speech.warnings });
      return added + last + usage + DONE;
    };
  }

  get #finishReason(): string {
    return this.#calls ? "tool_calls" : this.#speech.isTruncated ? "length" : "stop";
  }

  #about(object: string): Omit<Completion, "choices" | "usage"> {
    const { run_id, created_at, agent_id } = this.record;
    return { id: run_id, object, created: Math.floor(created_at.getTime() / 1000), model: agent_id };
  }
}

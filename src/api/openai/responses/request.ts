// A request of OpenAI's Responses API, and what its `input` comes to.
import { z } from "zod";
import type { InputFile } from "../../../attachments/screening.ts";
import type { TurnOptions } from "../../../domain/turn.ts";
import type { ListedMessage } from "../../../services/runs/stateless-chats.ts";
import { clientToolsSchema } from "../../../tools/client-tools.ts";
import { contextOf, documentOf, fileAt, listedMessage, MAX_MESSAGES } from "../../message-list.ts";
import { answerOf, type PauseAnswer, type Reply, runIdIn } from "../../replies.ts";
import { parseRequest } from "../../validation.ts";
import { answerFormat, effort, FUNCTION, only, sharedOptions, turnOptionsOf, UNSUPPORTED } from "../options.ts";

const id = z.string().max(256);
const textPart = z.object({ type: z.enum(["input_text", "output_text"]), text: z.string() });
const NO_FILE_IDS = z.null("The engine keeps no uploads. Send the file's data, or its URL").optional();

const part = z.discriminatedUnion("type", [
  textPart,
  z.object({ type: z.literal("refusal"), refusal: z.string() }),
  z.object({ type: z.literal("input_image"), file_id: NO_FILE_IDS, image_url: z.string().nullish() }),
  z.object({
    type: z.literal("input_file"),
    file_id: NO_FILE_IDS,
    file_data: z.string().nullish(),
    file_url: z.string().nullish(),
    filename: z.string().nullish(),
  }),
]);

const item = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("message").optional(),
    id: id.nullish(),
    role: z.enum(["user", "assistant", "system", "developer"]),
    content: z.union([z.string(), z.array(part)]),
  }),
  z.object({ type: z.literal("function_call"), call_id: id }),
  z.object({
    type: z.literal("function_call_output"),
    call_id: id,
    output: z.union([z.string(), z.array(textPart)], "Expected text"),
  }),
  z.object({
    type: z.literal("mcp_approval_response"),
    approval_request_id: id,
    approve: z.boolean(),
    reason: z.string().max(10_000).nullish(),
  }),
  z.object({ type: z.enum(["item_reference", "reasoning", "mcp_call", "mcp_approval_request"]), id: id.nullish() }),
]);

/** They have no bearing on the answer. */
const INERT = [
  ...["store", "stream_options", "truncation", "service_tier", "user", "safety_identifier"],
  ...["prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"],
];

export const responseRequest = z.strictObject({
  ...(Object.fromEntries(INERT.map((name) => [name, z.unknown().optional()])) as object),
  ...sharedOptions.shape,
  input: z.union([z.string(), z.array(z.looseObject({})).max(MAX_MESSAGES)]),
  instructions: z.string().nullish(),
  previous_response_id: id.nullish(),
  background: z.boolean().nullish(),
  tools: z.array(z.looseObject({ type: FUNCTION })).nullish(),
  text: z.object({ format: answerFormat.nullish(), verbosity: only("medium") }).nullish(),
  reasoning: z.object({ effort }).nullish(),
  max_output_tokens: z.int().min(1).nullish(),
  top_logprobs: only(0),
  metadata: z.record(z.string(), z.string()).nullish(),
  include: z.array(z.string().refine((name) => !name.endsWith("logprobs"), "An agent has no logprobs")).nullish(),
  max_tool_calls: UNSUPPORTED,
  conversation: z.null("Use `previous_response_id`").optional(),
  prompt: UNSUPPORTED,
});

export type ResponseRequest = z.output<typeof responseRequest>;
type Item = z.output<typeof item>;

export interface Input {
  /** All that was said, as far as the input spells it out. */
  messages: ListedMessage[];
  /** The run whose response this follows, and the messages that come after that. */
  previous?: { runId: string; since: ListedMessage[] };
  /** Some of the history is given only by ids, so `messages` cannot stand in for the previous response. */
  needsPrevious: boolean;
  answer?: PauseAnswer;
  turn: TurnOptions;
}

function readPart(given: z.output<typeof part>): string | InputFile {
  if (given.type === "refusal") return given.refusal;
  if (given.type === "input_image") return fileAt(given.image_url ?? "", "image/jpeg");
  if (given.type !== "input_file") return given.text;
  const { file_data, file_url, filename } = given;
  return file_data ? documentOf(file_data, filename) : fileAt(file_url ?? "", "application/pdf", filename);
}

/** A response may have several messages. Clients send them back as they are, or as one `output_text`. */
export function joinAnswers(messages: readonly ListedMessage[]): ListedMessage[] {
  const joined: ListedMessage[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (last?.role === "assistant" && message.role === "assistant") last.text += message.text;
    else joined.push({ ...message });
  }
  return joined;
}

function messagesIn(items: readonly Item[]): ListedMessage[] {
  return joinAnswers(
    items.flatMap((given) => {
      if (!("role" in given)) return [];
      const { role, content } = given;
      return [listedMessage(role, Array.isArray(content) ? content.map(readPart) : [content])];
    }),
  );
}

function replyIn(given: Item): Reply[] {
  if (given.type === "mcp_approval_response") {
    const decision = { decision: given.approve ? "approve" : "reject", reason: given.reason } as const;
    return [{ id: given.approval_request_id, decision }];
  }
  if (given.type !== "function_call_output") return [];
  const output = Array.isArray(given.output) ? given.output.map(({ text }) => text).join("\n") : given.output;
  return [{ id: given.call_id, result: { output } }];
}

function runOf(given: Item): string | undefined {
  return runIdIn("call_id" in given ? given.call_id : "approve" in given ? given.approval_request_id : given.id);
}

function optionsOf(body: ResponseRequest, messages: readonly ListedMessage[]): TurnOptions {
  const instructions = body.instructions ? [listedMessage("system", [body.instructions])] : [];
  return {
    context: contextOf([...instructions, ...messages], [], "input"),
    ...turnOptionsOf(body, {
      format: body.text?.format,
      tools: parseRequest(clientToolsSchema, body.tools ?? [], ["body", "tools"]),
      maxOutputTokens: body.max_output_tokens,
      reasoningEffort: body.reasoning?.effort,
    }),
  };
}

/** A client that sends a response's items back names that response by their ids, as `previous_response_id` would. */
export function readInput(body: ResponseRequest): Input {
  // Parsed here, since a fault within a union with a string would not say where it is.
  const given = typeof body.input === "string" ? [{ role: "user", content: body.input }] : body.input;
  const items = parseRequest(z.array(item), given, ["body", "input"]);
  const messages = messagesIn(items);
  const at = items.findLastIndex(runOf);
  const since = at < 0 ? messages : messagesIn(items.slice(at + 1));
  const runId = at < 0 ? runIdIn(body.previous_response_id) : runOf(items[at] as Item);
  const answer = answerOf(items.flatMap(replyIn));
  return {
    messages,
    previous: runId ? { runId, since } : undefined,
    needsPrevious: Boolean(body.previous_response_id) || items.some(({ type }) => type === "item_reference"),
    answer: answer?.runId === runId ? answer : undefined,
    turn: optionsOf(body, messages),
  };
}

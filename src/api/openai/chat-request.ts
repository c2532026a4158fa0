// A request of OpenAI's Chat Completions API.
import { z } from "zod";
import type { InputFile } from "../../attachments/screening.ts";
import type { TurnOptions } from "../../domain/turn.ts";
import { namedSchema } from "../../models/relay/plain.ts";
import type { ListedMessage } from "../../services/runs/stateless-chats.ts";
import { clientToolsSchema } from "../../tools/client-tools.ts";
import { outputSchemaField } from "../../tools/schemas/output.ts";
import { contextOf, documentOf, fileAt, listedMessage, MAX_MESSAGES } from "../message-list.ts";
import { answerOf, type PauseAnswer } from "../replies.ts";
import { parseRequest } from "../validation.ts";
import { effort, FUNCTION, only, outputLimit, sharedOptions, turnOptionsOf, UNSUPPORTED } from "./options.ts";

const part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("refusal"), refusal: z.string() }),
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: z.string() }) }),
  z.object({ type: z.literal("file"), file: z.object({ file_data: z.string(), filename: z.string().nullish() }) }),
]);

const textOrParts = z.union(
  [z.string(), z.array(part)],
  "Expected text, or parts that are `text`, `image_url`, or `file` with `file_data`",
);

const message = z.object({ role: z.string(), content: textOrParts.nullish(), tool_call_id: z.string().nullish() });

const responseFormat = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }),
  z.object({ type: z.literal("json_object") }),
  z.object({ type: z.literal("json_schema"), json_schema: z.object({ ...namedSchema, schema: outputSchemaField }) }),
]);

const NONE = "An agent cannot obey this. Leave it out, or send it empty";

export const completionRequest = sharedOptions.extend({
  messages: z.array(message).max(MAX_MESSAGES),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  tools: z.array(z.object({ type: FUNCTION, function: z.looseObject({}) })).nullish(),
  response_format: responseFormat.nullish(),
  max_tokens: outputLimit,
  max_completion_tokens: outputLimit,
  reasoning_effort: effort,
  n: only(1),
  frequency_penalty: only(0),
  presence_penalty: only(0),
  logprobs: only(false),
  verbosity: only("medium"),
  modalities: z.array(z.literal("text")).nullish(),
  stop: z.array(z.string(), NONE).max(0, NONE).nullish(),
  logit_bias: z.strictObject({}).nullish(),
  seed: UNSUPPORTED,
  top_k: UNSUPPORTED,
  min_p: only(0),
  repetition_penalty: only(1),
  audio: UNSUPPORTED,
  functions: UNSUPPORTED,
  web_search_options: UNSUPPORTED,
});

type CompletionRequest = z.output<typeof completionRequest>;

function readPart(given: z.output<typeof part>): string | InputFile {
  if (given.type === "text") return given.text;
  if (given.type === "refusal") return given.refusal;
  if (given.type === "image_url") return fileAt(given.image_url.url, "image/jpeg");
  return documentOf(given.file.file_data, given.file.filename);
}

export function readMessage({ role, content }: z.output<typeof message>): ListedMessage {
  return listedMessage(role, Array.isArray(content) ? content.map(readPart) : [content ?? ""]);
}

/** What the client's own tools gave, since the agent last spoke. */
export function resultsOf({ messages }: CompletionRequest): PauseAnswer | undefined {
  const since = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  return answerOf(
    since.flatMap((given) =>
      given.tool_call_id ? [{ id: given.tool_call_id, result: { output: readMessage(given).text } }] : [],
    ),
  );
}

export function optionsOf(body: CompletionRequest, messages: readonly ListedMessage[]): TurnOptions {
  const format = body.response_format;
  const tools = body.tools?.map((tool) => tool.function) ?? [];
  return {
    context: contextOf(messages),
    ...turnOptionsOf(body, {
      format: format?.type === "json_schema" ? { type: format.type, ...format.json_schema } : format,
      tools: parseRequest(clientToolsSchema, tools, ["body", "tools"]),
      maxOutputTokens: body.max_completion_tokens ?? body.max_tokens,
      reasoningEffort: body.reasoning_effort,
    }),
  };
}

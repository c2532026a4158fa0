// A request of OpenAI's Chat Completions API.
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { InputFile } from "../../attachments/screening.ts";
import type { ToolDescriptor } from "../../domain/messages.ts";
import type { TurnOptions } from "../../domain/turn.ts";
import { namedSchema } from "../../models/relay/plain.ts";
import type { ListedMessage } from "../../services/runs/stateless-chats.ts";
import { clientToolsSchema } from "../../tools/client-tools.ts";
import { outputSchemaField } from "../../tools/schemas/output.ts";
import { contextOf, documentOf, fileAt, listedMessage, MAX_MESSAGES, sinceAgentSpoke } from "../message-list.ts";
import type { Offer } from "../offered-tools.ts";
import { answerOf, type PauseAnswer } from "../replies.ts";
import { parseRequest } from "../validation.ts";
import { effort, FUNCTION, only, sharedOptions, turnOptionsOf } from "./options.ts";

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

/** Parameters that no agent obeys, each with the value that asks for nothing. Any other value gets a warning. */
const UNOBEYED: Record<string, unknown[]> = {
  logprobs: [false],
  top_logprobs: [0],
  logit_bias: [{}],
  top_k: [0, -1],
  min_p: [0],
  repetition_penalty: [1],
  verbosity: ["medium"],
  modalities: [["text"]],
  audio: [],
  functions: [[]],
  web_search_options: [],
};

const stopSequence = z.string().max(1000);
const penalty = z.number().min(-2).max(2).nullish();
const outputLimit = z.int().nullish().describe("Zero or less sets no limit, as on local model servers.");

export const completionRequest = sharedOptions
  .extend({
    messages: z.array(message).max(MAX_MESSAGES),
    stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
    tools: z.array(z.looseObject({})).nullish().describe("Tools of type `function`, if the agent has `client_tools`."),
    response_format: responseFormat.nullish(),
    max_tokens: outputLimit,
    max_completion_tokens: outputLimit,
    reasoning_effort: effort,
    n: only(1),
    frequency_penalty: penalty,
    presence_penalty: penalty,
    stop: z.union([stopSequence, z.array(stopSequence).max(16)]).nullish(),
    seed: z.int().nullish(),
  })
  .loose();

const functionTools = z.array(
  z.object({ type: FUNCTION, function: z.looseObject({}) }).transform((tool) => tool.function),
);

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
  return answerOf(
    sinceAgentSpoke(messages).flatMap((given) =>
      given.tool_call_id ? [{ id: given.tool_call_id, result: { output: readMessage(given).text } }] : [],
    ),
  );
}

export function toolsOf({ tools }: CompletionRequest): ToolDescriptor[] {
  const place = ["body", "tools"];
  return parseRequest(clientToolsSchema, parseRequest(functionTools, tools ?? [], place), place);
}

function unobeyedIn(body: CompletionRequest): string[] {
  return Object.entries(UNOBEYED)
    .filter(([name, neutral]) => body[name] != null && !neutral.some((value) => isDeepStrictEqual(value, body[name])))
    .map(([name]) => `An agent cannot obey \`${name}\`, and goes on without it.`);
}

export function optionsOf(body: CompletionRequest, messages: readonly ListedMessage[], offer: Offer): TurnOptions {
  const format = body.response_format;
  const stop = [body.stop ?? []].flat().filter(Boolean);
  const limit = body.max_completion_tokens ?? body.max_tokens ?? 0;
  return {
    context: contextOf(messages),
    bestEffort: { warnings: [...offer.warnings, ...unobeyedIn(body)] },
    ...turnOptionsOf(body, {
      format: format?.type === "json_schema" ? { type: format.type, ...format.json_schema } : format,
      tools: offer.tools,
      maxOutputTokens: limit > 0 ? limit : undefined,
      reasoningEffort: body.reasoning_effort,
      stop: stop.length > 0 ? stop : undefined,
      seed: body.seed,
      frequencyPenalty: body.frequency_penalty || undefined,
      presencePenalty: body.presence_penalty || undefined,
    }),
  };
}

import { z } from "zod";
import type { Message } from "../../../domain/messages.ts";
import { PDF } from "../../files.ts";
import type { Translation } from "../api.ts";
import { descriptor, newId, unixTime } from "../json.ts";
import {
  attachmentAt,
  callOf,
  contentOf,
  effort,
  jsonObject,
  lessUnset,
  namedSchema,
  noBearing,
  OPENAI_LABELS,
  outputOf,
  partsOf,
  VERBOSITY_WARNING,
  withToolNames,
} from "../plain.ts";

const text = z
  .strictObject({ type: z.literal("text"), text: z.string(), cache_control: noBearing })
  .transform(({ text }) => text);
const image = z
  .strictObject({ type: z.literal("image_url"), image_url: z.object({ url: z.string() }), cache_control: noBearing })
  .transform(({ image_url }) => attachmentAt(image_url.url, "image/jpeg"));
const file = z
  .strictObject({ type: z.literal("file"), file: z.object({ file_data: z.string(), filename: z.string().optional() }) })
  .transform(({ file }) => attachmentAt(file.file_data, PDF, file.filename));

const texts = partsOf(z.discriminatedUnion("type", [text]), "text");
const parts = partsOf(z.discriminatedUnion("type", [text, image, file]), "text");
const name = z.string().optional();

const call = z
  .object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) })
  .transform(({ id, function: called }) => callOf(id, called.name, called.arguments));

const message = z.discriminatedUnion("role", [
  z.strictObject({ role: z.enum(["system", "developer"]), content: texts.default([]), name, cache_control: noBearing }),
  z.strictObject({ role: z.literal("user"), content: parts.default([]), name, cache_control: noBearing }),
  z.strictObject({
    role: z.literal("tool"),
    content: parts.default([]),
    name,
    tool_call_id: z.string(),
    cache_control: noBearing,
  }),
  z.strictObject({
    role: z.literal("assistant"),
    content: texts.default([]),
    name,
    tool_calls: z.array(call).optional(),
    parsed: noBearing,
    cache_control: noBearing,
  }),
]);

const tool = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("function"),
    function: z.object({ name: z.string(), description: z.string().nullish(), parameters: jsonObject.nullish() }),
  }),
]);

const format = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }).transform(() => undefined),
  z
    .object({ type: z.literal("json_schema"), json_schema: z.object(namedSchema) })
    .transform(({ json_schema }) => outputOf(json_schema)),
]);

const request = lessUnset(
  z.strictObject({
    messages: z.array(lessUnset(message)),
    tools: z.array(tool).default([]),
    tool_choice: z
      .union([
        z.enum(["auto", "none", "required"]),
        z.object({ function: z.object({ name: z.string() }) }).transform((choice) => choice.function),
      ])
      .optional(),
    parallel_tool_calls: z.boolean().optional(),
    response_format: format.optional(),
    temperature: z.coerce.number().optional(),
    max_tokens: z.int().optional(),
    max_completion_tokens: z.int().optional(),
    reasoning_effort: effort.optional(),
    verbosity: z.string().optional(),
    // These are taken only at the values that ask for nothing.
    n: z.literal(1).optional(),
    top_p: z.literal(1).optional(),
    frequency_penalty: z.literal(0).optional(),
    presence_penalty: z.literal(0).optional(),
    logprobs: z.literal(false).optional(),
    ...OPENAI_LABELS,
  }),
);

function messageOf(given: z.output<typeof message>): Message[] {
  const content = contentOf(given.content);
  if (given.role === "assistant") return [{ role: given.role, text: content.text, calls: given.tool_calls }];
  if (given.role === "tool") return [{ role: given.role, callId: given.tool_call_id, name: "", ...content }];
  if (given.role !== "user") return [];
  return [{ role: given.role, ...content, text: given.name ? `${given.name}: ${content.text}` : content.text }];
}

export const translation: Translation = {
  read(body, warn) {
    const given = request.parse(body);
    if (given.verbosity) warn(VERBOSITY_WARNING);
    const instructions = given.messages.filter(({ role }) => role === "system" || role === "developer");
    return {
      system: contentOf(instructions.flatMap(({ content }) => content)).text,
      messages: withToolNames(given.messages.flatMap(messageOf)),
      tools: given.tools.map(({ function: { name, description, parameters } }) =>
        descriptor(name, description, parameters),
      ),
      options: {
        temperature: given.temperature,
        maxOutputTokens: given.max_completion_tokens ?? given.max_tokens,
        reasoningEffort: given.reasoning_effort,
        toolChoice: given.tool_choice,
        parallelCalls: given.parallel_tool_calls,
        output: given.response_format,
      },
    };
  },

  opening: () => ({ id: newId("chatcmpl-"), created: unixTime() }),
  ending: ({ truncated, message }) => ({ finish_reason: truncated ? "length" : message.calls ? "tool_calls" : "stop" }),
  textItem: (content) => ({ role: "assistant", content }),
  callItem: (id, name, json) => ({ id, type: "function", function: { name, arguments: json } }),
};

import { z } from "zod";
import type { Attachment, Message } from "../../../domain/messages.ts";
import { PDF } from "../../files.ts";
import type { Translation } from "../api.ts";
import { descriptor, newId } from "../json.ts";
import { contentOf, effort, jsonObject, lessUnset, noBearing, partsOf, withToolNames } from "../plain.ts";
import { withArguments } from "./replies.ts";

const cache_control = noBearing;

const text = z
  .strictObject({ type: z.literal("text"), text: z.string(), parsed_output: noBearing, cache_control })
  .transform(({ text }) => text);

const file = z
  .strictObject({
    type: z.enum(["image", "document"]),
    source: z.discriminatedUnion("type", [
      z.object({ type: z.literal("base64"), media_type: z.string(), data: z.string() }),
      z.object({ type: z.literal("url"), url: z.string() }),
    ]),
    title: z.string().optional(),
    cache_control,
  })
  .transform(
    ({ type, source, title: name }): Attachment =>
      source.type === "url"
        ? { mimeType: type === "image" ? "image/jpeg" : PDF, uri: source.url, name }
        : { mimeType: source.media_type, data: source.data, name },
  );

const call = z.strictObject({
  type: z.literal("tool_use"),
  id: z.string(),
  name: z.string(),
  input: jsonObject,
  caller: z.object({ type: z.literal("direct") }).optional(),
  cache_control,
});

const result = z.strictObject({
  type: z.literal("tool_result"),
  tool_use_id: z.string(),
  content: partsOf(z.discriminatedUnion("type", [text, file]), "text").default([]),
  is_error: z.boolean().optional(),
  cache_control,
});

const texts = partsOf(z.discriminatedUnion("type", [text]), "text");

const message = z.discriminatedUnion("role", [
  z.strictObject({ role: z.literal("system"), content: texts }),
  z.strictObject({
    role: z.literal("user"),
    content: partsOf(z.discriminatedUnion("type", [text, file, result]), "text"),
  }),
  z.strictObject({
    role: z.literal("assistant"),
    content: partsOf(z.discriminatedUnion("type", [text, call]), "text"),
  }),
]);

const format = z
  .object({ type: z.literal("json_schema"), schema: jsonObject })
  .transform(({ schema }) => ({ name: "output", schema, strict: false }));

const request = lessUnset(
  z.strictObject({
    system: texts.default([]),
    messages: z.array(message),
    tools: z
      .array(
        z.object({
          type: z.literal("custom").nullish(),
          name: z.string(),
          description: z.string().nullish(),
          input_schema: jsonObject.optional(),
        }),
      )
      .default([]),
    tool_choice: z
      .object({
        type: z.enum(["auto", "none", "any", "tool"]),
        name: z.string().default(""),
        disable_parallel_tool_use: z.boolean().optional(),
      })
      .optional(),
    output_config: lessUnset(z.strictObject({ format: format.optional(), effort: effort.optional() })).optional(),
    output_format: format.optional(),
    temperature: z.coerce.number().optional(),
    max_tokens: z.int().optional(),
    // These are taken only at the values that ask for nothing.
    thinking: z.object({ type: z.literal("disabled") }).optional(),
    top_p: z.literal(1).optional(),
    service_tier: z.enum(["auto", "standard_only"]).optional(),
    model: noBearing,
    stream: noBearing,
    metadata: noBearing,
    cache_control,
  }),
);

function messagesOf(given: z.output<typeof message>): Message[] {
  if (given.role === "system") return [];
  if (given.role === "assistant") {
    const calls = given.content.filter((block) => typeof block !== "string");
    const { text } = contentOf(given.content.filter((block) => typeof block === "string"));
    return [{ role: "assistant", text, calls: calls.map(({ id, name, input }) => ({ id, name, args: input })) }];
  }
  const messages: Message[] = [];
  const said: (string | Attachment)[] = [];
  for (const block of given.content) {
    if (typeof block === "string" || "mimeType" in block) said.push(block);
    else {
      const { tool_use_id: callId, content, is_error: isError } = block;
      messages.push({ role: "tool", callId, name: "", ...contentOf(content), isError });
    }
  }
  return said.length > 0 ? [...messages, { role: "user", ...contentOf(said) }] : messages;
}

export const translation: Translation = {
  read(body) {
    const { tool_choice: choice, output_config: config, ...given } = request.parse(body);
    const instructions = given.messages.flatMap(({ role, content }) => (role === "system" ? content : []));
    return {
      system: contentOf([...given.system, ...instructions]).text,
      messages: withToolNames(given.messages.flatMap(messagesOf)),
      tools: given.tools.map(({ name, description, input_schema }) => descriptor(name, description, input_schema)),
      options: {
        temperature: given.temperature,
        maxOutputTokens: given.max_tokens,
        reasoningEffort: config?.effort,
        toolChoice:
          choice?.type === "tool" ? { name: choice.name } : choice?.type === "any" ? "required" : choice?.type,
        parallelCalls: choice?.disable_parallel_tool_use ? false : undefined,
        output: config?.format ?? given.output_format,
      },
    };
  },

  opening: () => ({ id: newId("msg_") }),
  ending: ({ truncated, message }) => ({
    stop_reason: truncated ? "max_tokens" : message.calls ? "tool_use" : "end_turn",
  }),
  textItem: (text) => ({ type: "text", text }),
  callItem: (id, name, json) => withArguments({ type: "tool_use", id, name }, json),
};

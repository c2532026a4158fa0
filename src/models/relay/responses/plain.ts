import { z } from "zod";
import { isJsonObject } from "../../../common/exact-json.ts";
import type { Attachment, Message } from "../../../domain/messages.ts";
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

const text = z.object({ type: z.enum(["input_text", "output_text"]), text: z.string() }).transform(({ text }) => text);
const image = z
  .strictObject({ type: z.literal("input_image"), image_url: z.string(), detail: noBearing })
  .transform(({ image_url }) => attachmentAt(image_url, "image/jpeg"));
const file = z
  .strictObject({ type: z.literal("input_file"), file_data: z.string(), filename: z.string().optional() })
  .transform(({ file_data, filename }) => attachmentAt(file_data, PDF, filename));

const parts = partsOf(z.discriminatedUnion("type", [text, image, file]), "input_text").default([]);
const labels = { id: noBearing, status: noBearing };

const item = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.literal("message"),
    role: z.enum(["system", "developer", "user", "assistant"]),
    content: parts,
    phase: noBearing,
    ...labels,
  }),
  z.strictObject({
    type: z.literal("function_call"),
    call_id: z.string(),
    name: z.string(),
    arguments: z.string(),
    parsed_arguments: noBearing,
    ...labels,
  }),
  z.strictObject({ type: z.literal("function_call_output"), call_id: z.string(), output: parts, ...labels }),
]);

/** The input may be one text, and a message need not say that it is one. */
function withTypes(input: unknown): unknown {
  if (typeof input === "string") return [{ type: "message", role: "user", content: input }];
  if (!Array.isArray(input)) return input;
  return input.map((entry) =>
    isJsonObject(entry) && entry.role ? { ...entry, type: entry.type ?? "message" } : entry,
  );
}

const tool = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("function"),
    name: z.string(),
    description: z.string().nullish(),
    parameters: jsonObject.nullish(),
  }),
]);

const format = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }).transform(() => undefined),
  z.object({ type: z.literal("json_schema"), ...namedSchema }).transform(outputOf),
]);

const request = lessUnset(
  z.strictObject({
    instructions: z.string().optional(),
    input: z.preprocess(withTypes, z.array(lessUnset(item))),
    tools: z.array(tool).default([]),
    tool_choice: z
      .union([z.enum(["auto", "none", "required"]), z.object({ type: z.literal("function"), name: z.string() })])
      .optional(),
    parallel_tool_calls: z.boolean().optional(),
    text: lessUnset(z.strictObject({ format: format.optional(), verbosity: z.string().optional() })).optional(),
    temperature: z.coerce.number().optional(),
    max_output_tokens: z.int().optional(),
    // These two allow a reply to have reasoning, and do not demand it. So `context` has none to choose from.
    reasoning: lessUnset(
      z.strictObject({
        effort: effort.optional(),
        summary: z.literal("auto").optional(),
        context: noBearing,
        mode: z.literal("standard").optional(),
      }),
    ).optional(),
    include: z.array(z.literal("reasoning.encrypted_content")).optional(),
    // These are taken only at the values that ask for nothing.
    top_p: z.literal(1).optional(),
    truncation: z.literal("disabled").optional(),
    background: z.literal(false).optional(),
    client_metadata: noBearing,
    ...OPENAI_LABELS,
  }),
);

export const translation: Translation = {
  read(body, warn) {
    const given = request.parse(body);
    if (given.text?.verbosity) warn(VERBOSITY_WARNING);
    const instructions: (string | Attachment)[] = given.instructions ? [given.instructions] : [];
    const messages: Message[] = [];
    for (const entry of given.input) {
      const last = messages.at(-1);
      if (entry.type === "function_call") {
        const call = callOf(entry.call_id, entry.name, entry.arguments);
        if (last?.role === "assistant") last.calls = [...(last.calls ?? []), call];
        else messages.push({ role: "assistant", text: "", calls: [call] });
      } else if (entry.type === "function_call_output") {
        messages.push({ role: "tool", callId: entry.call_id, name: "", ...contentOf(entry.output) });
      } else if (entry.role === "assistant" && last?.role === "assistant") {
        last.text = contentOf([last.text, ...entry.content].filter(Boolean)).text;
      } else if (entry.role === "user" || entry.role === "assistant") {
        messages.push({ role: entry.role, ...contentOf(entry.content) });
      } else instructions.push(...entry.content);
    }
    return {
      system: contentOf(instructions).text,
      messages: withToolNames(messages),
      tools: given.tools.map(({ name, description, parameters }) => descriptor(name, description, parameters)),
      options: {
        temperature: given.temperature,
        maxOutputTokens: given.max_output_tokens,
        reasoningEffort: given.reasoning?.effort,
        toolChoice: given.tool_choice,
        parallelCalls: given.parallel_tool_calls,
        output: given.text?.format,
      },
    };
  },

  opening: () => ({ id: newId("resp_"), created_at: unixTime() }),
  ending: ({ truncated }) =>
    truncated ? { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } } : { status: "completed" },
  textItem: (text) => ({
    id: newId("msg_"),
    type: "message",
    role: "assistant",
    status: "completed",
    content: [{ type: "output_text", text, annotations: [] }],
  }),
  callItem: (call_id, name, json) => ({
    id: newId("fc_"),
    type: "function_call",
    status: "completed",
    call_id,
    name,
    arguments: json,
  }),
};

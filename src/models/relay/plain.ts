// The parts of a plain request that the APIs share. A schema here is strict, so that whatever it lacks is refused.
import { z } from "zod";
import { isJsonObject } from "../../common/exact-json.ts";
import type { Attachment, JsonObject, Message, ToolCall, UserMessage } from "../../domain/messages.ts";
import type { ModelOptions, OutputSchema } from "../../domain/model.ts";
import { parseArguments } from "../reply-builder.ts";

const isUnset = (value: unknown): boolean => value == null || (Array.isArray(value) && value.length === 0);

/** SDKs write a field that is not set as null or as an empty list. */
export function lessUnset<Schema extends z.ZodType>(schema: Schema): z.ZodPreprocess<Schema> {
  return z.preprocess(
    (value) =>
      isJsonObject(value) ? Object.fromEntries(Object.entries(value).filter(([, part]) => !isUnset(part))) : value,
    schema,
  );
}

/** Content that is a text, or a list of parts. */
export function partsOf<Part extends z.ZodType>(part: Part, textType: string): z.ZodType<z.output<Part>[]> {
  return z.preprocess(
    (content) => (typeof content === "string" ? [{ type: textType, text: content }] : (content ?? [])),
    z.array(lessUnset(part)),
  );
}

/** A field that has no bearing on the answer, such as an id, a label or a cache mark. */
export const noBearing = z.unknown().optional();
export const jsonObject = z.custom<JsonObject>(isJsonObject);

export const effort = z
  .enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"])
  .transform((asked): ModelOptions["reasoningEffort"] => {
    if (asked === "none") return undefined;
    if (asked === "minimal") return "low";
    return asked === "xhigh" || asked === "max" ? "high" : asked;
  });

/** The fields with no bearing that both of OpenAI's APIs have. */
export const OPENAI_LABELS = {
  model: noBearing,
  stream: noBearing,
  stream_options: noBearing,
  store: noBearing,
  user: noBearing,
  metadata: noBearing,
  safety_identifier: noBearing,
  prompt_cache_key: noBearing,
  prompt_cache_retention: noBearing,
  prompt_cache_options: noBearing,
  service_tier: z.enum(["auto", "default"]).optional(),
};

export const namedSchema = {
  name: z.string(),
  description: z.string().nullish(),
  schema: jsonObject,
  strict: z.boolean().nullish(),
};

export function outputOf({
  name,
  description,
  schema,
  strict,
}: z.output<z.ZodObject<typeof namedSchema>>): OutputSchema {
  return { name, schema: description ? { description, ...schema } : schema, strict: strict ?? false };
}

/** OpenAI's agent SDKs set it unasked, so refusing it would refuse all their requests. */
export const VERBOSITY_WARNING =
  "The program's `verbosity` was not passed on: its provider has no such setting. " +
  "OpenAI's Agents SDK sets it by default, and the call works without it.";

/** A file that is given by a data URL or by its address. */
export function attachmentAt(url: string, mimeType: string, name?: string): Attachment {
  const [prefix, ownType] = /^data:([^,]*);base64,/.exec(url) ?? [];
  return prefix
    ? { mimeType: ownType || mimeType, data: url.slice(prefix.length), name }
    : { mimeType, uri: url, name };
}

export function contentOf(parts: readonly (string | Attachment)[]): Pick<UserMessage, "text" | "attachments"> {
  const attachments = parts.filter((part) => typeof part !== "string");
  const text = parts.filter((part) => typeof part === "string").join("\n\n");
  return attachments.length > 0 ? { text, attachments } : { text };
}

export const callOf = (id: string, name: string, json: string): ToolCall => ({
  id,
  name,
  args: parseArguments(json) ?? {},
});

/** These APIs give a result only its call's id. Some providers want the tool's name as well. */
export function withToolNames(messages: Message[]): Message[] {
  const names = new Map<string, string>();
  for (const message of messages) {
    if (message.role === "assistant") for (const { id, name } of message.calls ?? []) names.set(id, name);
    else if (message.role === "tool") message.name = names.get(message.callId) ?? "unknown";
  }
  return messages;
}

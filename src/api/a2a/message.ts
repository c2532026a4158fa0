// A message of A2A's, as the start of a turn or the answer to a pause.
import { z } from "zod";
import { type InputFile, inputFiles } from "../../attachments/screening.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import type { InterruptView } from "../../domain/views.ts";
import type { Start } from "../../runtime/run-request.ts";
import { type Answer, answerSchema } from "../../tools/answers.ts";
import { formFields } from "../../tools/builtin/form-fields.ts";
import { listedMessage } from "../message-list.ts";
import { messageSchema } from "../turn-fields.ts";
import { parseRequest } from "../validation.ts";
import { refuse } from "./errors.ts";

const PARTS = ["body", "params", "message", "parts"];
const CONTENTS = ["text", "raw", "url", "data"] as const;

export const id = z.string().max(256);

const part = z
  .object({
    text: z.string().optional(),
    raw: z.string().optional(),
    url: z.string().optional(),
    data: z.unknown().optional(),
    filename: z.string().optional(),
    mediaType: z.string().optional(),
  })
  .refine(
    (given) => CONTENTS.filter((content) => given[content] !== undefined).length === 1,
    "A part has one of `text`, `raw`, `url` and `data`",
  );

export const sendParams = z.object({
  message: z.object({
    messageId: id.min(1),
    contextId: id.optional(),
    taskId: id.optional(),
    role: z.literal(["ROLE_USER", 1]),
    parts: z.array(part).min(1).max(1000),
  }),
  configuration: z
    .object({
      acceptedOutputModes: z.array(z.string()).optional(),
      taskPushNotificationConfig: z.unknown().optional(),
      returnImmediately: z.boolean().optional(),
    })
    .nullish(),
});

export type Send = z.output<typeof sendParams>;
type Part = z.output<typeof part>;

function readPart({ text, raw, url, data, filename, mediaType }: Part): string | InputFile {
  if (raw === undefined && url === undefined) return text ?? stringifyJson(data);
  return { mime_type: mediaType || "application/octet-stream", data: raw, uri: url, name: filename };
}

export function startFrom(parts: readonly Part[]): Start {
  const { text, files } = listedMessage("user", parts.map(readPart));
  if (!text.trim() && files.length === 0) refuse("INVALID_PARAMS", "The message is empty");
  return {
    kind: "start",
    message: { role: "user", text: parseRequest(messageSchema, text, PARTS) },
    files: parseRequest(inputFiles, files, PARTS),
  };
}

/** A data part is the runs API's `resume_data`. Text approves only if it says just that, and else is why not. */
export function answerFrom(parts: readonly Part[], { interrupt_type: type, ...asked }: InterruptView): Answer {
  const { message, files } = startFrom(parts);
  if (files?.length) refuse("CONTENT_TYPE_NOT_SUPPORTED", "An answer to a task that waits for input takes no files");
  const data = parts.find((given) => given.data !== undefined)?.data;
  if (data !== undefined) return { ...parseRequest(answerSchema, data, PARTS), type };
  const text = message.text.trim();
  if (type === "tool_approval") {
    const answer = /^(approve|yes)[.!]?$/i.test(text) ? { decision: "approve" } : { decision: "reject", reason: text };
    return parseRequest(answerSchema, { type, ...answer }, PARTS);
  }
  const [field, ...others] = "fields" in asked ? formFields(asked.fields) : [];
  const takesText = field?.type === "text" && others.length === 0 && (field.choices?.includes(text) ?? true);
  if (!takesText) refuse("INVALID_PARAMS", `Answer with a data part that has \`${field ? "values" : "results"}\``);
  return { type, values: { [field.name]: text } };
}

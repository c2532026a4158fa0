// What the AI SDK's `useChat` sends: a chat's id, and all its messages.
import { z } from "zod";
import type { InputFile } from "../../attachments/screening.ts";
import { isJsonObject, stringifyJson } from "../../common/exact-json.ts";
import type { TurnOptions } from "../../domain/turn.ts";
import type { ListedMessage } from "../../services/runs/stateless-chats.ts";
import { clientToolsSchema } from "../../tools/client-tools.ts";
import { contextOf, fileAt, listedMessage, MAX_MESSAGES } from "../message-list.ts";
import { type Reply, runIdIn } from "../replies.ts";
import { runTarget } from "../runs/schemas.ts";
import { turnFields, turnOptionsOf } from "../turn-fields.ts";
import { parseRequest } from "../validation.ts";
import type { Shown } from "./encoder.ts";

/** One shape for all kinds, since a tool's part has the tool's name in its `type`. */
const part = z.object({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  mediaType: z.string().optional(),
  filename: z.string().nullish(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  output: z.unknown().optional(),
  errorText: z.string().nullish(),
  providerExecuted: z.boolean().nullish(),
  approval: z
    .object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().max(10_000).nullish() })
    .nullish(),
});

const message = z.object({
  id: z.string().max(256),
  role: z.enum(["system", "user", "assistant"]),
  parts: z.array(part),
});

export const chatId = runTarget.shape.conversation_id;

export const chatRequest = z.object({
  id: chatId,
  messages: z.array(message).max(MAX_MESSAGES),
  trigger: z.enum(["submit-message", "regenerate-message"]).default("submit-message"),
  messageId: z.string().nullish(),
  system: z.string().nullish(),
  tools: z
    .record(z.string(), z.looseObject({}))
    .nullish()
    .describe("The page's own tools by name, each with a `description` and the JSON Schema of its `parameters`."),
  ...turnFields.shape,
});

export type ChatRequest = z.output<typeof chatRequest>;
type Message = z.output<typeof message>;
type Part = z.output<typeof part>;

export function readMessage({ role, parts }: Message): ListedMessage {
  const read = parts.flatMap(
    ({ type, text, url = "", mediaType = "application/octet-stream", filename }): (string | InputFile)[] => {
      if (type === "file") return [fileAt(url, mediaType, filename)];
      return type === "text" && text ? [text] : [];
    },
  );
  return listedMessage(role, read);
}

export function optionsOf(body: ChatRequest, messages: readonly ListedMessage[]): TurnOptions {
  const tools = Object.entries(body.tools ?? {}).map(([name, tool]) => ({
    parameters: tool.inputSchema,
    ...tool,
    name,
  }));
  return {
    ...turnOptionsOf(body),
    context: contextOf(
      messages,
      [body.system, body.context].flatMap((text) => text || []),
    ),
    clientTools: tools.length > 0 ? parseRequest(clientToolsSchema, tools, ["body", "tools"]) : undefined,
  };
}

function replyIn({ toolCallId: id = "", state, output, errorText, approval, providerExecuted }: Part): Reply[] {
  if (state === "approval-responded" && approval) {
    return [
      { id: approval.id, decision: { decision: approval.approved ? "approve" : "reject", reason: approval.reason } },
    ];
  }
  if (providerExecuted || !runIdIn(id) || (state !== "output-available" && state !== "output-error")) return [];
  const is_error = state === "output-error";
  if (id.startsWith("form_"))
    return [{ id, form: !is_error && isJsonObject(output) ? { values: output } : { dismissed: true } }];
  const text = typeof output === "string" ? output : stringifyJson(output ?? null);
  return [{ id, result: is_error ? { output: errorText ?? "", is_error } : { output: text } }];
}

/** The answers in an assistant message that the engine has not confirmed yet. */
export function repliesIn(given: Message | undefined): Reply[] {
  return given?.role === "assistant" ? given.parts.flatMap(replyIn) : [];
}

export function shownIn({ parts }: Message): Shown {
  const calls = parts.filter((each): each is Part & { toolCallId: string } => each.toolCallId !== undefined);
  const receipts = calls.flatMap((call): Shown["receipts"] => {
    const { toolCallId, state, output, errorText, approval } = call;
    if (replyIn(call).length === 0 || approval?.approved) return [];
    if (approval) return [{ type: "tool-output-denied", toolCallId }];
    if (state === "output-error") {
      return [{ type: "tool-output-error", toolCallId, errorText: errorText ?? "", providerExecuted: true }];
    }
    return [{ type: "tool-output-available", toolCallId, output: output ?? null, providerExecuted: true }];
  });
  const idsOf = (some: typeof calls): string[] => some.map(({ toolCallId }) => toolCallId);
  return { calls: idsOf(calls), open: idsOf(calls.filter(({ state }) => state === "input-available")), receipts };
}

/// <reference lib="es2024.string" />
// Turns the transcript into messages that no provider refuses.
import type { AssistantMessage, Attachment, Message, ToolMessage, UserMessage } from "../conversations/messages.ts";
import { unreadNote } from "./files.ts";
import { wireCallId, wireToolName } from "./wire-names.ts";

type Reads = (file: Attachment) => boolean;

/** Several providers refuse text that is blank, or that holds half of a surrogate pair. */
export function sayable(text: string, ifBlank = ""): string {
  return /\S/.test(text) ? text.toWellFormed() : ifBlank;
}

/** The model may have changed since a file was attached. */
function prepareUser({ text, attachments = [] }: UserMessage, reads: Reads): UserMessage {
  const read = attachments.filter((file) => (file.data || file.uri) && reads(file));
  const notes = attachments
    .filter((file) => !read.includes(file))
    .map((file) => unreadNote(file, "you do not take its type"));
  return {
    role: "user",
    text: sayable(text + notes.join(""), "(no text)"),
    attachments: read.length ? read : undefined,
  };
}

function prepareAssistant({ text, calls, reasoning }: AssistantMessage, provider: string): AssistantMessage {
  return {
    role: "assistant",
    text: sayable(text),
    calls: calls?.length
      ? calls.map(({ id, name, args }) => ({ id: wireCallId(id), name: wireToolName(name), args }))
      : undefined,
    reasoning: reasoning?.provider === provider ? reasoning : undefined,
  };
}

function prepareResult({ callId, name, text, isError }: ToolMessage): ToolMessage {
  return {
    role: "tool",
    callId: wireCallId(callId),
    name: wireToolName(name),
    text: sayable(text, "(no output)"),
    isError,
  };
}

export function prepareMessages(messages: readonly Message[], provider: string, reads: Reads): Message[] {
  const prepared: Message[] = [];
  // Results are stored as they finish. Gemini pairs them with their calls by position, so they go in the calls' order.
  const placeOfResult = new Map<string, number>();
  for (const message of messages) {
    if (message.role === "user") prepared.push(prepareUser(message, reads));
    else if (message.role === "tool")
      prepared[placeOfResult.get(message.callId) ?? prepared.length] = prepareResult(message);
    else {
      const assistant = prepareAssistant(message, provider);
      if (assistant.text || assistant.calls) prepared.push(assistant);
      for (const [index, { id }] of (message.calls ?? []).entries()) placeOfResult.set(id, prepared.length + index);
    }
  }
  return prepared;
}

/// <reference lib="es2024.string" />
// Turns the transcript into messages that no provider refuses.
import type { AssistantMessage, Message } from "../conversations/messages.ts";
import type { ModelChoice } from "./model.ts";
import { wireCallId, wireToolName } from "./wire-names.ts";

/** Several providers refuse text that is blank, or that holds half of a surrogate pair. */
export function sayable(text: string, ifBlank = ""): string {
  return /\S/.test(text) ? text.toWellFormed() : ifBlank;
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

export function prepareMessages(messages: readonly Message[], model: ModelChoice): Message[] {
  const prepared: Message[] = [];
  for (const message of messages) {
    if (message.role === "user") {
      const attachments = message.attachments?.length ? message.attachments : undefined;
      prepared.push({ role: "user", text: sayable(message.text, "(no text)"), attachments });
    } else if (message.role === "tool") {
      const { callId, name, text, isError } = message;
      const output = sayable(text, "(no output)");
      prepared.push({ role: "tool", callId: wireCallId(callId), name: wireToolName(name), text: output, isError });
    } else {
      const assistant = prepareAssistant(message, model.provider);
      if (assistant.text || assistant.calls) prepared.push(assistant);
    }
  }
  return prepared;
}

// Estimates of a request's size. Each provider counts in its own way, so these only have to be near.
import type { Message } from "../../domain/messages.ts";
import type { ModelRequest } from "../../domain/model.ts";

export const BYTES_PER_TOKEN = 4;
const TOKENS_PER_MESSAGE = 4;
const TOKENS_PER_FILE = 1500;

const sizes = new WeakMap<object, number>();

export function textTokens(text: string): number {
  return Buffer.byteLength(text) / BYTES_PER_TOKEN;
}

/** For values that never change, and that would otherwise be encoded again at each call. */
function jsonTokens(value: object): number {
  let size = sizes.get(value);
  if (size === undefined) {
    size = textTokens(JSON.stringify(value));
    sizes.set(value, size);
  }
  return size;
}

export function messageTokens(message: Message): number {
  const size = TOKENS_PER_MESSAGE + textTokens(message.text);
  if (message.role !== "assistant") return size + (message.attachments?.length ?? 0) * TOKENS_PER_FILE;
  return message.calls ? size + jsonTokens(message.calls) : size;
}

export function historyTokens(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + messageTokens(message), 0);
}

/** A low estimate. A provider may count an image as a hundred tokens, and a letter of three bytes as it does any other. */
export function fewestTokens(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => {
    const calls = message.role === "assistant" && message.calls ? jsonTokens(message.calls) : 0;
    return sum + calls + message.text.length / BYTES_PER_TOKEN;
  }, 0);
}

/** The part of a request that condensing its history cannot shrink. */
export function promptTokens({ system, tools }: ModelRequest): number {
  return tools.reduce(
    (sum, tool) => sum + textTokens(tool.description) + jsonTokens(tool.inputSchema),
    textTokens(system),
  );
}

/** Cuts the middle out of a text that is larger than `tokens`. */
export function clip(text: string, tokens: number): string {
  const size = textTokens(text);
  if (size <= tokens) return text;
  const kept = Math.max(1, Math.floor((text.length * tokens) / size / 2));
  const clipped = `${text.slice(0, kept)}\n[… ${text.length - 2 * kept} characters left out …]\n${text.slice(-kept)}`;
  return clipped.length < text.length ? clipped : text;
}

// Hides old tool results from the model. A provider's cache holds only up to the first change in a request, so results
// go in batches, and between two batches each request extends the one before.
import { z } from "zod";
import type { Message } from "../../domain/messages.ts";
import { count, defineMiddleware } from "./middleware.ts";
import { firstUnsummarized } from "./summarization.ts";
import { messageTokens } from "./tokens.ts";

/**
 * The share of `trigger` by which the history grows between two batches. With less, the history is written to the
 * cache more often; with more, each request reads more of it.
 */
const BATCH = 0.25;

/**
 * How many messages the request had that last cleared a batch. It follows from the history alone, so that every
 * replica and every branch finds the same.
 */
function lastBatch(messages: readonly Message[], from: number, trigger: number): number {
  let [length, tokens, threshold] = [0, 0, trigger];
  for (let index = from; index < messages.length; index++) {
    tokens += messageTokens(messages[index] as Message);
    const endsRequest = (messages[index + 1]?.role ?? "assistant") === "assistant";
    if (endsRequest && tokens > threshold) [length, threshold] = [index + 1, tokens + trigger * BATCH];
  }
  return length;
}

function clearOldResults(messages: readonly Message[], keep: number): Message[] {
  const results = messages.filter(({ role }) => role === "tool");
  // Results that the model has yet to see stay, however many they are.
  const unseen = messages.length - 1 - messages.findLastIndex(({ role }) => role !== "tool");
  const old = new Set(results.slice(0, Math.max(0, results.length - Math.max(keep, unseen))));
  return messages.map((message) =>
    old.has(message) ? { ...message, text: "[cleared]", attachments: undefined } : message,
  );
}

export const contextEditing = defineMiddleware({
  key: "context_editing",
  label: "Context Editing",
  description: "Clears older tool outputs when approaching token limits",
  enabledByDefault: true,
  params: z.object({ trigger: count.default(100_000), keep: count.default(3) }),
  create: ({ trigger, keep }, { scope }) => ({
    model(request, sink, next) {
      const length = lastBatch(request.messages, firstUnsummarized(scope, request.messages), trigger);
      if (length === 0) return next(request, sink);
      const messages = clearOldResults(request.messages.slice(0, length), keep).concat(request.messages.slice(length));
      return next({ ...request, messages }, sink);
    },
  }),
});

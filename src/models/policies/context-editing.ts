// Hides old tool results from the model. A provider's cache holds only up to the first change in a request, so results
// go in batches, and between two batches each request extends the one before.
import { z } from "zod";
import type { Message } from "../../domain/messages.ts";
import { offsetOf } from "../../domain/thread.ts";
import { count, defineMiddleware } from "./middleware.ts";
import { firstUnsummarized } from "./summarization.ts";
import { messageTokens } from "./tokens.ts";

/**
 * The share of `trigger` by which the history grows between two batches. With less, the history is written to the
 * cache more often; with more, each request reads more of it.
 */
const BATCH = 0.25;
/**
 * Results before this position, counted from the thread's first message, have been cleared. A summary shortens the
 * history to less than `trigger`, and without this note the cleared results that it leaves would be sent again.
 */
const CLEARED_NOTE = "cleared results";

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

/** The index of the last result that a batch clears, if it clears any. */
function lastOldResult(messages: readonly Message[], keep: number): number | undefined {
  const results = [...messages.keys()].filter((index) => messages[index]?.role === "tool");
  // Results that the model has yet to see stay, however many they are.
  const unseen = messages.length - 1 - messages.findLastIndex(({ role }) => role !== "tool");
  return results.at(-1 - Math.max(keep, unseen));
}

function clearResultsBefore(messages: readonly Message[], end: number): Message[] {
  return messages.map((message, index) =>
    index < end && message.role === "tool" ? { ...message, text: "[cleared]", attachments: undefined } : message,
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
      const { messages } = request;
      const offset = offsetOf(messages);
      const length = lastBatch(messages, firstUnsummarized(scope, messages), trigger);
      const last = lastOldResult(messages.slice(0, length), keep);
      const noted = (scope.notes.get(CLEARED_NOTE) ?? 0) as number;
      const end = last === undefined ? noted : Math.max(noted, offset + last + 1);
      if (end > noted) scope.notes.set(CLEARED_NOTE, end);
      return next(end > offset ? { ...request, messages: clearResultsBefore(messages, end - offset) } : request, sink);
    },
  }),
});

// A reply's items are its content blocks.

import { objectOf, objectsOf, stringOf } from "../../../common/json-values.ts";
import { type Counts, readMessagesUsage } from "../../formats/anthropic-messages.ts";
import { ProviderError } from "../../provider-error.ts";
import { parseArguments } from "../../reply-builder.ts";
import type { Item, Replies } from "../api.ts";

/** Arguments that were cut off stay in `partial_json`, so that a stream can pass them on as they came. */
export function withArguments(block: Item, json: string): Item {
  const input = parseArguments(json);
  return input ? { ...block, input } : { ...block, input: {}, partial_json: json };
}

export const asBlock = ({ partial_json: _cutOff, ...block }: Item): Item => block;

export const replies: Replies = {
  read({ content, ...envelope }) {
    if (!Array.isArray(content)) throw new ProviderError("unreadable", "The provider's answer has no content");
    return { envelope, items: objectsOf(content) };
  },

  write: ({ envelope, items }) => ({ ...envelope, content: items.map(asBlock) }),

  readCall({ type, id, name, input, partial_json }) {
    if (type !== "tool_use") return undefined;
    const call = { id: stringOf(id), name: stringOf(name) };
    return partial_json === undefined
      ? { ...call, input, form: "object" }
      : { ...call, input: partial_json, form: "json" };
  },

  writeCall(item, { id, name, input, form }) {
    const block = { ...asBlock(item), id, name };
    return form === "json" ? withArguments(block, String(input)) : { ...block, input };
  },

  usage: ({ usage }) => readMessagesUsage(objectOf(usage) as Counts),
  recordedFields: ["id", "stop_reason", "stop_sequence", "stop_details", "container"],

  envelope(known, { input_tokens = 0, output_tokens = 0, cached_input_tokens: cached = 0 }) {
    const usage = { input_tokens: input_tokens - cached, cache_read_input_tokens: cached, output_tokens };
    return { type: "message", role: "assistant", stop_reason: null, stop_sequence: null, ...known, usage };
  },
};

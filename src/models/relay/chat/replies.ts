// A reply's items are its message, less the calls, and then each call. Other choices stay in the envelope.
import { stringifyJson } from "../../../common/exact-json.ts";
import { objectOf, objectsOf, stringOf } from "../../../common/json-values.ts";
import type { JsonObject } from "../../../domain/messages.ts";
import { type ChatUsage, readChatUsage, writeChatUsage } from "../../formats/chat-completions.ts";
import { ProviderError } from "../../provider-error.ts";
import type { Item, Replies } from "../api.ts";
import { newId, textIn } from "../json.ts";

export const BETWEEN_REPLIES = "\n\n";

/** The gate rules on neither a call in the legacy form nor one in another choice, so a program gets neither. */
export function withoutCalls({ tool_calls: _calls, function_call: _legacy, ...message }: JsonObject): JsonObject {
  return message;
}

export function itemsOf(message: JsonObject): Item[] {
  const calls = objectsOf(message.tool_calls).map(({ role: _role, ...call }) => call);
  return [{ ...withoutCalls(message), role: "assistant" }, ...calls];
}

export function messageOf(items: Item[]): JsonObject {
  const said = items.filter(({ role }) => role);
  const calls = items.filter(({ role }) => !role);
  const message: JsonObject = { role: "assistant", content: null, ...said.at(-1) };
  if (said.length > 1) {
    const texts = said.map((each) => textIn([each]));
    message.content = texts.filter(Boolean).join(BETWEEN_REPLIES) || message.content;
  }
  return calls.length > 0 ? { ...message, tool_calls: calls } : message;
}

export const replies: Replies = {
  read({ choices, ...envelope }) {
    const [first, ...others] = objectsOf(choices);
    if (!first) throw new ProviderError("unreadable", "The provider's answer has no choices");
    const { message, index: _index, finish_reason, ...choice } = first;
    const details = Object.entries(choice).filter(([, value]) => value != null);
    if (details.length > 0) envelope.choice = Object.fromEntries(details);
    if (others.length > 0) {
      envelope.others = others.map((other) => ({ ...other, message: withoutCalls(objectOf(other.message)) }));
    }
    const items = itemsOf(objectOf(message)).map((item) =>
      item.role || item.id ? item : { ...item, id: newId("call_") },
    );
    return { envelope: { ...envelope, finish_reason }, items };
  },

  write({ envelope: { finish_reason, choice, others, ...envelope }, items }) {
    const first = { index: 0, message: messageOf(items), logprobs: null, ...objectOf(choice), finish_reason };
    return { ...envelope, object: "chat.completion", choices: [first, ...objectsOf(others)] };
  },

  readCall(item) {
    if (item.role) return undefined;
    const { name, input, arguments: json = "" } = objectOf(item.custom ?? item.function);
    const call = { id: stringOf(item.id), name: stringOf(name) };
    if (item.custom) return { ...call, input, form: "text" };
    return { ...call, input: typeof json === "object" ? stringifyJson(json) : json, form: "json" };
  },

  writeCall: (item, { id, name, input }) =>
    item.custom
      ? { ...item, id, custom: { name, input } }
      : { ...item, id, function: { ...objectOf(item.function), name, arguments: input } },

  usage: ({ usage }) => (usage ? readChatUsage(usage as ChatUsage) : {}),
  recordedFields: ["id", "created", "finish_reason", "choice", "others"],
  envelope: (known, usage) => ({
    ...known,
    usage: usage.input_tokens === undefined ? undefined : writeChatUsage(usage),
  }),
};

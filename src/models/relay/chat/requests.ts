import { objectOf, objectsOf, stringOf } from "../../../common/json-values.ts";
import type { Item, Requests } from "../api.ts";
import { Unserved } from "../failures.ts";
import { descriptor, FREE_TEXT, resultText, trailing } from "../json.ts";
import { keepTools } from "../provider-tools.ts";
import { itemsOf, messageOf } from "./replies.ts";

export const requests: Requests = {
  historyField: "messages",

  admit(body, allows) {
    const legacy = ["functions", "function_call"].find((field) => body[field] != null);
    if (legacy) throw new Unserved(`\`${legacy}\` is not served to programs. Use \`tools\` and \`tool_choice\`.`);
    keepTools(body, ({ type = "function" }) => type === "function" || type === "custom" || allows(String(type)));
    if (body.web_search_options != null && !allows("web_search")) delete body.web_search_options;
    if (body.plugins != null && !allows("plugins")) delete body.plugins;
    if ((body.n ?? 1) !== 1 && objectsOf(body.tools).length > 0) {
      throw new Unserved("`n` must be 1 in a request with tools, since the calls of only one reply can be approved.");
    }
  },

  tools: (body) =>
    objectsOf(body.tools).flatMap((tool) => {
      const { name, description, parameters } = objectOf(tool.custom ?? tool.function);
      return name ? descriptor(name, description, tool.custom ? FREE_TEXT : parameters) : [];
    }),

  trailingResults: (history) =>
    trailing(history, ({ role }) => role === "tool").map(({ tool_call_id, content }) => ({
      callId: stringOf(tool_call_id),
      text: resultText(content),
    })),

  itemsIn: (message) => (message.role === "assistant" ? itemsOf(message) : undefined),

  asHistory(items) {
    // These are in every reply, and strict servers refuse them in a request.
    const { annotations: _annotations, refusal, ...message } = messageOf(items);
    return [refusal ? { ...message, refusal } : message];
  },

  withResults: (refused, next): Item[] => [
    ...refused.map(({ item, result }) => ({ role: "tool", tool_call_id: item.id, content: result.text })),
    ...(next ? [next] : []),
  ],
};

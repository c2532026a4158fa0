import { objectsOf, stringOf } from "../../../common/json-values.ts";
import type { Item, Requests } from "../api.ts";
import { descriptor, resultText, trailing } from "../json.ts";
import { keepTools, withoutVersion } from "../provider-tools.ts";
import { asBlock } from "./replies.ts";

/** Anthropic defines all but the first, and the program runs them. */
const PROGRAMS_TOOLS = ["custom", "bash", "text_editor", "computer", "memory"];

const isPrograms = ({ type }: Item): boolean => PROGRAMS_TOOLS.includes(withoutVersion(String(type ?? "custom")));

const blocksOf = ({ content }: Item): Item[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : objectsOf(content);

export const requests: Requests = {
  historyField: "messages",

  admit(body, allows) {
    keepTools(body, (tool) => isPrograms(tool) || allows(tool.type === "mcp_toolset" ? "mcp" : String(tool.type)));
    if (objectsOf(body.mcp_servers).length > 0 && !allows("mcp")) delete body.mcp_servers;
  },

  tools: (body) =>
    objectsOf(body.tools)
      .filter(isPrograms)
      .map(({ name, description, input_schema }) => descriptor(name, description, input_schema)),

  trailingResults: (history) =>
    trailing(history, ({ role }) => role !== "assistant")
      .flatMap(blocksOf)
      .filter(({ type }) => type === "tool_result")
      .map(({ tool_use_id, content = "", is_error }) => ({
        callId: stringOf(tool_use_id),
        text: resultText(content),
        ...(is_error === true && { isError: true }),
      })),

  itemsIn: (message) => (message.role === "assistant" ? blocksOf(message) : undefined),

  // A reply may have a blank text, which a request may not.
  asHistory: (items) => [
    {
      role: "assistant",
      content: items.filter(({ type, text }) => type !== "text" || stringOf(text).trim()).map(asBlock),
    },
  ],

  withResults(refused, next) {
    const results = refused.map(({ item, result }) => ({
      type: "tool_result",
      tool_use_id: item.id,
      content: result.text,
      is_error: result.isError,
    }));
    if (next?.role === "user") return [{ ...next, content: [...results, ...blocksOf(next)] }];
    return [{ role: "user", content: results }, ...(next ? [next] : [])];
  },
};

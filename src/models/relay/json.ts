// Reading and writing the loose JSON that the APIs have in common.
import { randomBytes } from "node:crypto";
import { isJsonObject, stringifyJson } from "../../common/exact-json.ts";
import { objectsOf, stringOf } from "../../common/json-values.ts";
import type { JsonObject, ToolDescriptor } from "../../domain/messages.ts";
import type { Item } from "./api.ts";

const TEXT_PARTS: unknown[] = ["text", "input_text", "output_text"];

export const newId = (prefix: string): string => prefix + randomBytes(12).toString("hex");
export const unixTime = (): number => Math.floor(Date.now() / 1000);

export const dataFrame = (event: JsonObject): string => `data: ${stringifyJson(event)}\n\n`;
export const namedFrame = (event: JsonObject): string => `event: ${event.type}\n${dataFrame(event)}`;

/** A copy of a message or an item in which each text is changed. The record has a text's length in its place. */
export function mapTexts(item: Item, change: (text: string | number) => string | number): Item {
  const isText = (value: unknown): value is string | number => typeof value === "string" || typeof value === "number";
  if (TEXT_PARTS.includes(item.type)) return isText(item.text) ? { ...item, text: change(item.text) } : item;
  if (!item.role) return item;
  const { content } = item;
  if (isText(content)) return { ...item, content: change(content) };
  if (!Array.isArray(content)) return item;
  return { ...item, content: content.map((part) => (isJsonObject(part) ? mapTexts(part, change) : part)) };
}

export function textIn(items: readonly Item[]): string {
  let whole = "";
  for (const item of items) {
    mapTexts(item, (text) => {
      whole += text;
      return text;
    });
  }
  return whole;
}

/** The text of a tool's result, which is a string or a list of parts. */
export function resultText(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : stringifyJson(content ?? "");
  return objectsOf(content)
    .map((part) => (TEXT_PARTS.includes(part.type) ? part.text : part.type ? `[${part.type}]` : stringifyJson(part)))
    .join("\n");
}

/** The entries at the end of `list` that all pass `test`. */
export function trailing<Entry>(list: readonly Entry[], test: (entry: Entry) => boolean): Entry[] {
  return list.slice(list.findLastIndex((entry) => !test(entry)) + 1);
}

/** The arguments of a tool that takes free text, as people who approve or edit its calls see them. */
export const FREE_TEXT = { type: "object", properties: { input: { type: "string" } }, required: ["input"] };

export function descriptor(name: unknown, description: unknown, schema: unknown): ToolDescriptor {
  const inputSchema = isJsonObject(schema) ? schema : { type: "object" };
  return { name: stringOf(name), description: stringOf(description), inputSchema };
}

import { objectsOf, stringOf } from "../../../common/json-values.ts";
import type { JsonObject, ToolDescriptor } from "../../../domain/messages.ts";
import type { Item, Requests } from "../api.ts";
import { Unserved } from "../failures.ts";
import { descriptor, FREE_TEXT, resultText, trailing } from "../json.ts";
import { isReference } from "../kept-ids.ts";
import { keepTools } from "../provider-tools.ts";
import { isHosted, resultsOf } from "./calls.ts";

const PROGRAMS_TOOLS: unknown[] = [
  "function",
  "custom",
  "namespace",
  "local_shell",
  "apply_patch",
  "computer",
  "computer_use_preview",
];

function isPrograms(tool: Item): boolean {
  if (tool.type === "shell") return !isHosted(tool);
  return tool.type === "tool_search" ? tool.execution === "client" : PROGRAMS_TOOLS.includes(tool.type);
}

/** Tools are listed in the request, in items of its input, and in namespaces within those. */
function toolLists(body: JsonObject): JsonObject[] {
  const items = objectsOf(body.input).filter(
    ({ type }) => type === "additional_tools" || type === "tool_search_output",
  );
  const withNamespaces = (list: JsonObject): JsonObject[] => [
    list,
    ...objectsOf(list.tools)
      .filter(({ type }) => type === "namespace")
      .flatMap(withNamespaces),
  ];
  return [body, ...items].flatMap(withNamespaces);
}

function describe({ type, name, description, parameters }: Item): ToolDescriptor {
  const fixedName = type === "computer_use_preview" ? "computer" : type;
  return descriptor(name ?? fixedName, description, type === "custom" ? FREE_TEXT : parameters);
}

function isModels(item: Item): boolean {
  const { role, type } = item;
  return role === "assistant" || type === "reasoning" || isReference(item) || String(type).endsWith("_call");
}

export const requests: Requests = {
  historyField: "input",

  admit(body, allows) {
    if (body.background) throw new Unserved("`background` is not served to programs: its calls would pass no gate.");
    for (const list of toolLists(body)) keepTools(list, (tool) => isPrograms(tool) || allows(String(tool.type)));
  },

  tools: (body) =>
    toolLists(body)
      .flatMap(({ tools }) => objectsOf(tools))
      .filter((tool) => isPrograms(tool) && tool.type !== "namespace")
      .map(describe),

  trailingResults: (history) =>
    trailing(history, (item) => !isModels(item))
      .filter(({ type }) => String(type).endsWith("_output"))
      .map(({ type, call_id, id, output = "", status }) => ({
        callId: stringOf(call_id ?? id),
        text: type === "computer_call_output" ? "[screenshot]" : resultText(output),
        ...(status === "failed" && { isError: true }),
      })),

  itemsIn: (item) => (isModels(item) ? [item] : undefined),

  asHistory(items, { store }) {
    if (store !== false) return items;
    // The provider has stored nothing, and refuses an id that it would have to look up.
    const whole = items.filter((item) => !isReference(item) || objectsOf(item.content).length > 0);
    const mayLackId = ({ type }: Item): boolean =>
      /^(message|reasoning|function_call|custom_tool_call)$/.test(`${type}`);
    return whole.map((item) => (mayLackId(item) ? { ...item, id: undefined } : item));
  },

  withResults: (refused, next) => [...resultsOf(refused), ...(next ? [next] : [])],
};

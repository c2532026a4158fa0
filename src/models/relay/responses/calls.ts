// The kinds of call that a program runs itself, and how a refusal of each is told to the model.

import { objectOf, stringOf } from "../../../common/json-values.ts";
import type { JsonObject } from "../../../domain/messages.ts";
import type { Item, RefusedCall, WrittenCall } from "../api.ts";

interface CallKind {
  /** The field that holds the arguments. */
  field: string;
  form: WrittenCall["form"];
  /** The fields of the result, beside its type and the call's id. */
  result(text: string): JsonObject;
  /** The result has no room for text, so a message follows it. */
  isMute?: boolean;
}

const BLANK_SCREEN =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

const asOutput = (output: string): JsonObject => ({ output });

const KINDS = new Map<unknown, CallKind>([
  ["function_call", { field: "arguments", form: "json", result: asOutput }],
  ["custom_tool_call", { field: "input", form: "text", result: asOutput }],
  ["local_shell_call", { field: "action", form: "object", result: asOutput }],
  ["apply_patch_call", { field: "operation", form: "object", result: (output) => ({ status: "failed", output }) }],
  [
    "shell_call",
    {
      field: "action",
      form: "object",
      result: (stderr) => ({ output: [{ stdout: "", stderr, outcome: { type: "exit", exit_code: 1 } }] }),
    },
  ],
  [
    "computer_call",
    {
      field: "action",
      form: "object",
      result: () => ({ output: { type: "computer_screenshot", image_url: BLANK_SCREEN } }),
      isMute: true,
    },
  ],
  [
    "tool_search_call",
    { field: "arguments", form: "object", result: () => ({ execution: "client", tools: [] }), isMute: true },
  ],
]);

/** Whether a shell, or its call, is in a container of the provider's. */
export const isHosted = ({ environment }: Item): boolean =>
  environment != null && objectOf(environment).type !== "local";

export function readCall(item: Item): WrittenCall | undefined {
  const kind = KINDS.get(item.type);
  if (!kind || item.execution === "server" || isHosted(item)) return undefined;
  const name = stringOf(item.name ?? String(item.type).replace(/_call$/, ""));
  // A computer call has either one action or a list of them.
  const input = item.actions ? { actions: item.actions } : (item[kind.field] ?? "");
  return { id: stringOf(item.call_id), name, input, form: kind.form };
}

export function writeCall(item: Item, { id, name, input }: WrittenCall): Item {
  const field = KINDS.get(item.type)?.field ?? "arguments";
  const written = item.actions ? { actions: objectOf(input).actions ?? [] } : { [field]: input };
  return { ...item, call_id: id, ...("name" in item && { name }), ...written };
}

export const developerNote = (content: string): Item => ({ role: "developer", content });

export function resultsOf(refused: RefusedCall[]): Item[] {
  const results = refused.map(({ item: { type, call_id, caller }, result }) => ({
    type: type === "tool_search_call" ? "tool_search_output" : `${type}_output`,
    call_id,
    caller: caller ?? undefined,
    ...KINDS.get(type)?.result(result.text),
  }));
  const unsaid = refused.filter(({ item }) => KINDS.get(item.type)?.isMute);
  return [...results, ...unsaid.map(({ item, result }) => developerNote(`The call ${item.call_id}: ${result.text}`))];
}

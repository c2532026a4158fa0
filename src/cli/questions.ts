// Asks a person at a terminal for an approval or a form. Nothing is approved by default.

import type { InterruptView, ResumeData } from "../client/index.ts";
import { isJsonObject, parseJson, stringifyJson, typedNumber } from "../common/exact-json.ts";
import type { ApprovalView } from "../domain/views.ts";
import { type FormField, formFields } from "../tools/builtin/form-fields.ts";
import type { Ask } from "./prompt.ts";
import { remark } from "./terminal.ts";

type Decision = Extract<ResumeData, { type: "tool_approval" }>["decisions"][number];

const YES_OR_NO: Record<string, boolean> = { y: true, yes: true, true: true, n: false, no: false, false: false };

export function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

async function decide(ask: Ask, { tool_name, tool_args, allowed_decisions }: ApprovalView): Promise<Decision> {
  remark(`${tool_name} ${stringifyJson(tool_args, null, 2)}`, "yellow");
  const choices = allowed_decisions.map((decision) => (decision === "reject" ? "reject [reason]" : decision));
  for (;;) {
    const [, first = "", rest] = /^\s*(\S*?)[,:]?(?:\s+(.*))?$/s.exec(await ask(`${choices.join(", ")}? `)) ?? [];
    const typed = first.toLowerCase();
    const word = Object.hasOwn(YES_OR_NO, typed) ? (YES_OR_NO[typed] ? "approve" : "reject") : typed;
    const decision = allowed_decisions.find((allowed) => word && allowed.startsWith(word));
    // "a moment" must not approve, so only a rejection that is spelt out takes more words.
    const reason = rest?.trim();
    if (reason && word === "reject" && decision) return { decision, reason };
    if (reason) continue;
    if (decision && decision !== "edit") return { decision };
    const edited_args = decision && parseObject(await ask("All arguments, as JSON: "));
    if (edited_args) return { decision: "edit", edited_args };
    if (decision) remark("That is not a JSON object.", "red");
  }
}

/** Undefined if `typed` is no value of that field. */
function parseValue({ type, choices }: FormField, typed: string): unknown {
  if (type === "boolean")
    return Object.hasOwn(YES_OR_NO, typed.toLowerCase()) ? YES_OR_NO[typed.toLowerCase()] : undefined;
  if (type === "number") return typedNumber(typed);
  const choose = (text: string): string | undefined =>
    choices ? choices.find((choice) => choice.toLowerCase() === text.toLowerCase()) : text;
  if (type === "text") return choose(typed);
  const chosen = typed.split(",").map((part) => choose(part.trim()));
  return chosen.includes(undefined) ? undefined : chosen;
}

async function fill(ask: Ask, field: FormField): Promise<unknown> {
  const kind = { text: "", multiselect: "several, with commas", boolean: "yes or no", number: "a number" }[field.type];
  const fallback = field.default ? `by default ${field.default}` : !field.required && "optional";
  const hints = [field.description, field.choices?.join(" | "), kind, fallback].filter(Boolean);
  for (;;) {
    remark(hints.length > 0 ? `${field.label} (${hints.join("; ")})` : field.label);
    const typed = (await ask("? ")).trim() || field.default;
    const value = typed ? parseValue(field, typed) : undefined;
    if (value !== undefined || (!typed && !field.required)) return value;
  }
}

export async function confirm(ask: Ask, label: string): Promise<boolean> {
  return (await fill(ask, { name: label, label, type: "boolean", required: true })) === true;
}

export async function askFor(ask: Ask, asked: InterruptView): Promise<ResumeData> {
  if (asked.interrupt_type === "tool_approval") {
    const decisions: Decision[] = [];
    for (const approval of asked.tool_approvals) decisions.push(await decide(ask, approval));
    return { type: "tool_approval", decisions };
  }
  if (asked.interrupt_type === "client_tools") {
    const results: { output: string }[] = [];
    for (const { tool_name, tool_args } of asked.tool_calls) {
      remark(`${tool_name} ${stringifyJson(tool_args, null, 2)}`, "yellow");
      results.push({ output: await ask("Its result? ") });
    }
    return { type: "client_tools", results };
  }
  remark(String(asked.prompt), "yellow");
  const values: [string, unknown][] = [];
  for (const field of formFields(asked.fields)) values.push([field.name, await fill(ask, field)]);
  return { type: "form_input", values: Object.fromEntries(values) };
}

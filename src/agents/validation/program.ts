// What must, and what cannot, stand beside an agent's `program`.
import { isCoding } from "../../domain/coding.ts";
import { PROGRAM } from "../../domain/program.ts";
import type { Draft } from "./draft.ts";
import { type Finding, noEffect, removal, replacement } from "./findings.ts";

/** The others rewrite or repeat a model's request, and a program's requests are its own. */
const MIDDLEWARE_THAT_APPLIES = ["model_call_limit", "tool_call_limit", "tool_retry", "pii"];

function idleMiddleware({ features }: Draft): Finding[] {
  return (features?.middleware ?? []).flatMap(({ type, enabled }, at) => {
    const path = ["features", "middleware", at];
    const message = "A program makes its own model requests, so this is not applied to them.";
    const isIdle = enabled && !MIDDLEWARE_THAT_APPLIES.includes(type);
    return isIdle ? [noEffect(path, message, removal(path))] : [];
  });
}

export function programFindings(draft: Draft): Finding[] {
  const { program, harness, system_prompt } = draft;
  if (!program) {
    if (isCoding(draft)) return idleMiddleware(draft);
    return harness?.id === PROGRAM ? [{ code: "missing_field", path: ["program"], message: "Required." }] : [];
  }
  const findings: Finding[] = [];
  if (harness && harness.id !== PROGRAM) {
    const path = ["harness", "id"];
    const message = "An agent with a `program` runs that, and cannot have a harness as well.";
    findings.push({ code: "invalid_field", path, message, fix: replacement(path, PROGRAM, "Run the program") });
  }
  if (system_prompt?.trim()) {
    const path = ["system_prompt"];
    findings.push(noEffect(path, "A program writes its own prompts, so this is not used.", removal(path)));
  }
  return [...findings, ...idleMiddleware(draft)];
}

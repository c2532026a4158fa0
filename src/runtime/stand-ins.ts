// What the broker runs in a tool's place during a rehearsal. Every call passes through here: a model's, a subagent's, a
// program's over MCP, and a sandbox's HTTP request. A tool runs only if it is shown to be harmless, so a new one is safe.
import { stringifyJson } from "../common/exact-json.ts";
import { digest } from "../common/hash.ts";
import type { ToolAnswer } from "../domain/cases.ts";
import type { JsonObject, ToolResult } from "../domain/messages.ts";
import { answersTo, asksLive, type Rehearsal, UNANSWERED_CALL } from "../domain/rehearsal.ts";
import { rootOf, type Scope } from "../domain/scope.ts";
import { failure, type Tool } from "../domain/tool.ts";

const QUOTED_CHARACTERS = 500;

/** Calls that have several answers get them in order, and then the last one again. */
function nextAnswer(scope: Scope, name: string, answers: readonly ToolAnswer[]): ToolAnswer {
  if (answers.length === 1) return answers[0] as ToolAnswer;
  const { notes } = rootOf(scope);
  const key = `answered.${digest([name, stringifyJson(answers[0])], "base64url").slice(0, 12)}`;
  const given = (notes.get(key) as number | undefined) ?? 0;
  notes.set(key, given + 1);
  return answers[Math.min(given, answers.length - 1)] as ToolAnswer;
}

function resultOf({ result, error }: ToolAnswer): ToolResult {
  if (error !== undefined) return { text: error, isError: true };
  return { text: typeof result === "string" ? result : stringifyJson(result) };
}

function unanswered(scope: Scope, { name }: Tool, args: JsonObject, why: string): ToolResult {
  const quoted = stringifyJson(args).slice(0, QUOTED_CHARACTERS).toWellFormed();
  scope.warn(`The case has no answer for ${name} ${quoted}.${why}`, UNANSWERED_CALL);
  return failure(`Tool '${name}' is not available for these arguments.`);
}

/** `isGated`: outside a rehearsal, the call would wait for a person. */
export function standIn(scope: Scope, rehearsal: Rehearsal, tool: Tool, args: JsonObject, isGated: boolean): Tool {
  const answering = (result: ToolResult): Tool => ({ ...tool, run: async () => result });
  const answers = answersTo(rehearsal, tool.name, args);
  if (answers.length > 0) return answering(resultOf(nextAnswer(scope, tool.name, answers)));
  if (tool.contained) return tool;
  if (!asksLive(rehearsal, tool.name)) return answering(unanswered(scope, tool, args, ""));
  if (tool.readOnly && !tool.kind && !isGated) return tool;
  const why = tool.readOnly ? "it waits for a person" : "it is not read-only";
  return answering(unanswered(scope, tool, args, ` It cannot be live, since ${why}.`));
}

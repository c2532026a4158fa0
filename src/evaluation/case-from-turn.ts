// Makes a case of a turn that really happened.
import type { Case, EarlierMessage, ToolAnswer } from "../domain/cases.ts";
import { textOf, withSubagents } from "../domain/event-fold.ts";
import type { Part, ToolPart, TurnView } from "../domain/views.ts";
import { HTTP_REQUEST } from "../runtime/programs/http-request.ts";
import { STANDARD_TOOL_NAMES } from "../tools/builtin/standard.ts";

const NAME_CHARACTERS = 60;
/** These run again in a rehearsal, where a recorded result would leave their work undone. */
const RUN_AGAIN: readonly string[] = [...STANDARD_TOOL_NAMES, "execute", "search_tools"];
/** Of those, the ones that read no file. */
const FILELESS = ["task", "write_todos", "search_tools"];

const isCall = (part: Part): part is ToolPart => part.kind === "tool";

/** As the model gave them, before any approver's edit. A `thought` is worded anew each time, so no call would fit it. */
function argumentsOf({ args, original_args }: ToolPart): ToolPart["args"] {
  const { thought: _thought, ...given } = original_args ?? args;
  return given;
}

function messagesOf({ message, parts }: TurnView): EarlierMessage[] {
  const messages: EarlierMessage[] = [{ role: "user", text: message.text || "[A file]" }];
  let since: Part[] = [];
  function flush(calls?: EarlierMessage["calls"]): void {
    const text = textOf(since) || undefined;
    if (text || calls) messages.push({ role: "assistant", text, calls });
    since = [];
  }
  for (const part of parts) {
    if (isCall(part)) {
      const { name, args, result } = part;
      flush([{ name, args, result: result?.text ?? "", is_error: result?.is_error || undefined }]);
    } else if (part.kind === "steering") {
      flush();
      messages.push({ role: "user", text: part.text || "[A file]" });
    } else since.push(part);
  }
  flush();
  return messages;
}

function answerOf(call: ToolPart): ToolAnswer {
  const { text = "", is_error } = call.result ?? {};
  return { args: argumentsOf(call), ...(is_error ? { error: text } : { result: text }) };
}

export interface Setting {
  /** An evaluation refuses a case that answers any other tool, such as a client's, a program's own or a made-up one. */
  canAnswer(tool: string): boolean;
  /** What the turn's request had that is not stored. */
  lostFields: readonly string[];
}

/** `turns` end with the one that is meant. It expects the same tools to be called. `warnings` say what it lacks. */
export function caseFromTurn(
  turns: readonly TurnView[],
  { canAnswer, lostFields }: Setting,
): { made: Case; warnings: string[] } {
  const { message, parts } = turns.at(-1) as TurnView;
  const calls = withSubagents(parts).filter(isCall);
  const answered = calls.filter(({ name }) => !RUN_AGAIN.includes(name) && name !== HTTP_REQUEST);
  const called = [...new Set(answered.map(({ name }) => name))];
  const names = called.filter(canAnswer);
  const others = called.filter((name) => !names.includes(name));
  const tools = Object.fromEntries(
    names.map((name) => [name, answered.filter((call) => call.name === name).map(answerOf)]),
  );
  const history = turns.slice(0, -1).flatMap(messagesOf);
  const made: Case = {
    name: message.text.replace(/\s+/g, " ").trim().slice(0, NAME_CHARACTERS).toWellFormed().trim() || "A file",
    ...(history.length > 0 && { history }),
    message: message.text || "[A file]",
    ...(names.length > 0 && { tools, expect: { calls: names } }),
  };
  const readsFiles = calls.some(({ name }) => RUN_AGAIN.includes(name) && !FILELESS.includes(name));
  const lacking = [
    ...lostFields.map((field) => `the request's \`${field}\`, which is not stored: add it`),
    others.length > 0 && `answers for ${others.join(", ")}, which the engine does not run for this agent`,
    turns.some((turn) => turn.message.attachments.length > 0) && "the files that were attached",
    parts.some(({ kind }) => kind === "steering") && "the messages that were sent during the turn",
    readsFiles && "the agent's files: add those that it needs under `files`",
    calls.some(({ name }) => name === HTTP_REQUEST) &&
      "the answers to its sandbox's requests: add them under `http_request`",
  ];
  return { made, warnings: lacking.flatMap((what) => (what ? [`The case lacks ${what}.`] : [])) };
}

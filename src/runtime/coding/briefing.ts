// The message that a coding harness is sent: the user's, after whatever else its session has not heard.
import type { Attachments } from "../../attachments/attachments.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { shortened } from "../../common/shortened.ts";
import type { Attachment, Message } from "../../domain/messages.ts";
import { offsetOf } from "../../domain/thread.ts";
import { asText, readBody } from "../programs/bodies.ts";
import { callIdsOf } from "../programs/record.ts";
import type { Serving } from "../programs/serving.ts";
import { systemPrompt } from "../system-prompt.ts";
import { outputGuidance } from "../typed-output.ts";
import { HARNESS, type Progress, unansweredIn } from "./notes.ts";

/** About 50,000 tokens: the latest of a longer history. */
const MAX_HISTORY_CHARACTERS = 200_000;
const TOLD_CHARACTERS = 2000;
const MAX_OUTCOMES = 50;

const GO_ON = "Continue from where you were.";
const SAID_ALREADY = "You were cut off after you had written this. The user has seen it, so do not repeat it:";
const CUT_OFF =
  "Your sandbox was restarted while these calls were under way. Unless it is given below, the outcome of each is " +
  "unknown: what it did outside the sandbox may stand, and what it did inside may be lost. Check before you repeat one.";

export interface Briefing {
  text: string;
  /** Those of the user's message. */
  files: Attachment[];
  /** Whether it hands over messages that were said to another session. */
  handsOver: boolean;
}

const cut = (text: string): string => shortened(text, TOLD_CHARACTERS);

/** `text` cannot close it. */
const wrapped = (tag: string, text: string): string =>
  `<${tag}>\n${text.replaceAll(`</${tag}`, `&lt;/${tag}`)}\n</${tag}>`;

function lineOf(message: Message): string {
  if (message.role === "tool") return `Result of ${message.name}: ${cut(message.text)}`;
  if (message.role === "user") return `User: ${message.text}`;
  const calls = (message.calls ?? []).map(({ name, args }) => `\nCall of ${name}: ${cut(stringifyJson(args))}`);
  return `Assistant: ${message.text}${calls.join("")}`;
}

function historyOf(messages: readonly Message[]): string {
  const whole = messages.map(lineOf).join("\n\n");
  const isCut = whole.length > MAX_HISTORY_CHARACTERS;
  const latest = whole.slice(-MAX_HISTORY_CHARACTERS).toWellFormed();
  return wrapped("earlier-conversation", isCut ? `[Its beginning is left out.]\n…${latest}` : latest);
}

/** What the engine did or refused for the program, from the record `from` on. */
async function outcomesOf(attachments: Attachments, serving: Serving, from: number): Promise<string[]> {
  const known = serving
    .allRecords()
    .filter(({ id, by }) => id >= from && by === HARNESS)
    .flatMap((record) => callIdsOf(record).map((id) => ({ record, ...serving.call(id) })))
    .filter(({ record, result, started, verdict }) => result && (record.wire === "call" || (verdict && !started)));
  const lines = known.slice(-MAX_OUTCOMES).map(async ({ record, call, result }) => {
    const answer = record.wire === "call" && record.answer && asText(await readBody(attachments, record.answer.body));
    const text = [result?.text, answer].filter(Boolean).join(": ");
    return `- ${call.name} ${cut(stringifyJson(call.args))}\n  ${cut(text)}`;
  });
  return Promise.all(lines);
}

/**
 * `heard` is absent for a new session. A process that has kept running since `heard` has missed nothing. `isAnswered` if
 * its next request will get a stored reply, which has whatever it was saying.
 */
export async function brief(
  attachments: Attachments,
  serving: Serving,
  heard: Progress | undefined,
  { isRestarted = false, isAnswered = false } = {},
): Promise<Briefing> {
  const { run, scope } = serving;
  const all = run.transcript.messages(scope.namespace);
  const unheard = all.slice(Math.max((heard?.messages ?? 0) - offsetOf(all), 0));
  const own = heard && unheard[0]?.role === "assistant" && unheard[0].printed ? unheard.shift() : undefined;
  const lost = isRestarted && !isAnswered ? own?.text.slice(heard?.said) : undefined;
  const last = unheard.at(-1);
  const asked = last?.role === "user" ? last : undefined;
  const earlier = asked ? unheard.slice(0, -1) : unheard;

  const isSameTurn = heard?.turnId === scope.turnId;
  const cutOff = isRestarted ? unansweredIn(scope).map(({ name, args }) => `- ${name} ${args}`) : [];
  const outcomes = isRestarted ? await outcomesOf(attachments, serving, isSameTurn ? heard.records : 0) : [];
  const news = [
    ...(lost?.trim() ? [SAID_ALREADY, lost.slice(-MAX_HISTORY_CHARACTERS).toWellFormed()] : []),
    ...(cutOff.length > 0 ? [CUT_OFF, ...cutOff] : []),
    ...(outcomes.length > 0
      ? ["These calls have been settled, and you may not have had their results:", ...outcomes]
      : []),
  ];
  const sections = [
    earlier.length > 0 && historyOf(earlier),
    news.length > 0 && wrapped("interruption", news.join("\n")),
    asked ? asked.text : GO_ON,
    // Here and not in the system prompt, which only a new process could be given.
    !isSameTurn && !scope.parent && systemPrompt("", [], run.plan.turn.context),
    !isSameTurn && outputGuidance(run, scope),
  ];
  return {
    text: sections.filter(Boolean).join("\n\n"),
    files: asked?.attachments ?? [],
    handsOver: earlier.length > 0,
  };
}

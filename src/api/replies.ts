import type { Start } from "../runtime/run-request.ts";
import { type Answer, refuseAnswer } from "../tools/answers.ts";

const PART_ID = /^[a-z]{2,4}_([0-9a-f]{32})(?:_(\d{1,6}))?$/;

/** With `index`, the id of a run's part, such as a call that it paused on. OpenAI takes call ids of 40 characters. */
export function partId(prefix: string, runId: string, index?: number): string {
  return `${prefix}_${runId.slice("run-".length)}${index === undefined ? "" : `_${index}`}`;
}

/** Undefined for an id that came from somewhere else. */
export function runIdIn(id: string | null | undefined): string | undefined {
  const own = PART_ID.exec(id ?? "")?.[1];
  return own && `run-${own}`;
}

/** A client's answer for one call that a run paused on. */
export type Reply = { id: string } & (
  | { decision: NonNullable<Answer["decisions"]>[number] }
  | { result: NonNullable<Answer["results"]>[number] }
  | { form: Pick<Answer, "values" | "dismissed"> }
);

export type PauseAnswer = NonNullable<Start["results"]>;

/** The answer to the latest pause that `replies` name. A client's history also holds its answers to earlier ones. */
export function answerOf(replies: readonly Reply[]): PauseAnswer | undefined {
  const runId = runIdIn(replies.findLast(({ id }) => runIdIn(id))?.id);
  if (!runId) return undefined;
  const byIndex = new Map(
    replies.filter(({ id }) => runIdIn(id) === runId).map((reply) => [Number(PART_ID.exec(reply.id)?.[2]), reply]),
  );
  const ordered = Array.from(
    { length: byIndex.size },
    (_, index) => byIndex.get(index) ?? refuseAnswer("Answer all the calls that are waiting, in one request"),
  );
  const decisions = ordered.flatMap((reply) => ("decision" in reply ? [reply.decision] : []));
  const results = ordered.flatMap((reply) => ("result" in reply ? [reply.result] : []));
  const [form] = ordered.flatMap((reply) => ("form" in reply ? [reply.form] : []));
  if (form) return { runId, answer: { type: "form_input", ...form } };
  return {
    runId,
    answer: decisions.length > 0 ? { type: "tool_approval", decisions } : { type: "client_tools", results },
  };
}

/** For a new message that follows `answer`. It declines an approval or a form, but a tool that the client ran has run. */
export function resultsIn(given: PauseAnswer | undefined): PauseAnswer | undefined {
  return given?.answer.type === "client_tools" ? given : undefined;
}

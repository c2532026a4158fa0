// What became of the questions that a turn asked.
import type { Fact } from "../domain/facts.ts";
import type { Interrupt } from "../domain/interrupt.ts";
import type { ToolCall } from "../domain/messages.ts";
import type { Decision } from "../domain/views.ts";
import { type Position, positionOf } from "./entry.ts";
import type { Journal } from "./journal.ts";
import { entriesWith, factsOf, readForward } from "./reading.ts";

export interface Settled {
  /** `abandoned` if a new message came instead of an answer. */
  outcome: "decided" | "abandoned";
  decisions: Decision[];
}

/** `facts` are those of the entry after a pause, and `calls` what the pause asked about. */
export function decisionsIn(facts: readonly Fact[], calls: readonly ToolCall[]): Decision[] {
  return calls.flatMap(({ id, name }) => {
    const verdict = facts.flatMap((fact) => (fact.kind === "decided" && fact.callId === id ? [fact.verdict] : []))[0];
    if (!verdict) return [];
    const { outcome, by, at, reason, expired } = verdict;
    return [
      { tool_call_id: id, tool_name: name, decision: outcome, edited: "args" in verdict, by, at, reason, expired },
    ];
  });
}

/** The pause that asked this, with the number of its entry. */
export async function findPause(
  journal: Journal,
  head: Position,
  id: string,
): Promise<{ interrupt: Interrupt; number: number } | undefined> {
  for await (const entry of entriesWith(journal, head, id)) {
    const interrupt = factsOf(entry).find((fact) => fact.kind === "paused")?.interrupt;
    if (interrupt?.id === id) return { interrupt, number: positionOf(entry._id).number };
  }
  return undefined;
}

/** Undefined if the conversation never asked this, or still waits for the answer. */
export async function settledInterrupt(journal: Journal, head: Position, id: string): Promise<Settled | undefined> {
  const pause = await findPause(journal, head, id);
  if (!pause) return undefined;
  for await (const next of readForward(journal, pause.number + 1, head, ["facts", "run_id"])) {
    // An imported pause may have been answered in the service that it came from.
    if (!next.run_id) return undefined;
    const decisions = decisionsIn(factsOf(next), pause.interrupt.calls);
    return { outcome: decisions.length > 0 ? "decided" : "abandoned", decisions };
  }
  return undefined;
}

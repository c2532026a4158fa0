// What became of the questions that a turn asked.
import type { Fact } from "../domain/facts.ts";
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
    const { outcome, by, at, reason } = verdict;
    return [{ tool_call_id: id, tool_name: name, decision: outcome, edited: "args" in verdict, by, at, reason }];
  });
}

/** Undefined if the conversation never asked this, or still waits for the answer. */
export async function settledInterrupt(journal: Journal, head: Position, id: string): Promise<Settled | undefined> {
  for await (const entry of entriesWith(journal, head, id)) {
    const pause = factsOf(entry).find((fact) => fact.kind === "paused");
    if (pause?.interrupt?.id !== id) continue;
    for await (const next of readForward(journal, positionOf(entry._id).number + 1, head, ["facts", "run_id"])) {
      // An imported pause may have been answered in the service that it came from.
      if (!next.run_id) return undefined;
      const decisions = decisionsIn(factsOf(next), pause.interrupt.calls);
      return { outcome: decisions.length > 0 ? "decided" : "abandoned", decisions };
    }
  }
  return undefined;
}

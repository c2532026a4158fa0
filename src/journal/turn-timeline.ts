// A whole turn, over all its runs: where its time went, and who decided what.
import { EventFold, withSubagents } from "../domain/event-fold.ts";
import type { ToolCall } from "../domain/messages.ts";
import type { Decision, Timeline, TurnView } from "../domain/views.ts";
import { decisionsIn } from "./decisions.ts";
import { positionOf } from "./entry.ts";
import { headOf, type Journal } from "./journal.ts";
import { eventsOf } from "./packed-events.ts";
import { factsOf, readForward } from "./reading.ts";
import type { RunRecord } from "./records.ts";
import { openingMessage, TurnBuilder } from "./turn-builder.ts";

export interface TurnTimeline extends Timeline {
  runIds: string[];
  decisions: Decision[];
}

/** A call that waited for a decision is announced again when it starts, and only that start is kept. */
function withOutcomes(steps: Timeline["steps"], { parts }: TurnView): Timeline["steps"] {
  const calls = new Map(withSubagents(parts).flatMap((part) => (part.kind === "tool" ? [[part.id, part]] : [])));
  const latest = new Map(steps.flatMap((step) => (step.kind === "tool" ? [[step.id, step]] : [])));
  return steps.flatMap((step): Timeline["steps"] => {
    if (step.kind !== "tool") return [step];
    const { parts: _subagent, ...call } = calls.get(step.id) ?? {};
    return latest.get(step.id) === step ? [{ ...step, ...call }] : [];
  });
}

/** `first` is the turn's first run. Its steps come from events, which expire; its decisions come from facts. */
export async function readTurnTimeline(journal: Journal, first: RunRecord): Promise<TurnTimeline> {
  const { key, number } = positionOf(first._id);
  const turn = new TurnBuilder("", undefined, undefined);
  const fold = new EventFold();
  const runIds: string[] = [];
  const decisions: Decision[] = [];
  let asked: readonly ToolCall[] = [];
  let elapsed = 0;
  for await (const entry of readForward(journal, number, headOf(await journal.load(key)))) {
    const facts = factsOf(entry);
    // The entry that begins the next turn also closes the calls that this one left waiting.
    const next = runIds.length > 0 ? facts.findIndex((fact) => openingMessage(fact) || fact.kind === "cleared") : -1;
    for (const fact of next < 0 ? facts : facts.slice(0, next)) turn.addFact(fact);
    if (next >= 0) break;
    if (entry.run_id) {
      runIds.push(entry.run_id);
      decisions.push(...decisionsIn(facts, asked));
    }
    asked = facts.find((fact) => fact.kind === "paused")?.interrupt?.calls ?? [];
    for (const event of eventsOf(entry)) {
      // Replicas' clocks differ, and a turn may pass from one to another.
      elapsed = Math.max(event.at - first.created_at.getTime(), elapsed);
      if (event.type === "run.started") fold.outcome = { status: "running" };
      fold.add(event, elapsed);
    }
  }
  const steps = withOutcomes(fold.steps, turn.finish());
  return { runIds, steps, decisions, duration_ms: elapsed, error: fold.outcome.error ?? null };
}

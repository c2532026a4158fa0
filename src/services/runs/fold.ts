import { EventFold, type FoldedOutcome, withSubagents } from "../../domain/event-fold.ts";
import type { RunRecord } from "../../journal/records.ts";
import { readEvents } from "./read-events.ts";
import type { Runs } from "./runs.ts";

export interface Folded {
  /** The text after the last tool call started, subagents' included. */
  content: string;
  /** All text before that. */
  earlier: string;
  outcome: FoldedOutcome;
}

/** Follows a run to its end, for a client that wants one answer rather than a stream. */
export async function foldRun(runs: Pick<Runs, "follow">, record: RunRecord): Promise<Folded> {
  const fold = new EventFold();
  await readEvents(runs, record, (event) => fold.add(event));
  const { answer, earlier } = fold.splitAnswer(withSubagents(fold.parts));
  return { content: answer, earlier, outcome: fold.outcome };
}

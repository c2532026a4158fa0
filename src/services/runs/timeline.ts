// Where a run's time and tokens went: its model and tool calls.
import { EventFold } from "../../domain/event-fold.ts";
import type { RunEvent } from "../../domain/events.ts";
import type { Timeline } from "../../domain/views.ts";
import type { RunRecord } from "../../journal/records.ts";
import { readEvents } from "./read-events.ts";
import type { Runs } from "./runs.ts";

export async function readTimeline(runs: Pick<Runs, "follow">, record: RunRecord): Promise<Timeline> {
  const fold = new EventFold();
  let elapsed = 0;
  const add = (event: RunEvent): void => {
    // Replicas' clocks differ, and a run may pass from one to another.
    elapsed = Math.max(event.at - record.created_at.getTime(), elapsed);
    fold.add(event, elapsed);
  };
  await readEvents(runs, record, add, { soFar: true });
  return { steps: fold.steps, duration_ms: elapsed, error: fold.outcome.error ?? null };
}

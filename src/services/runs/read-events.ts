import type { RunEvent } from "../../domain/events.ts";
import type { RunRecord } from "../../journal/records.ts";
import type { Runs } from "./runs.ts";

export interface Reading {
  /** Stops after the events that there are now, instead of following the run to its end. */
  soFar?: boolean;
  after?: number;
  signal?: AbortSignal;
}

/** Gives a run's events to `add` one by one, for a reader that never has to wait for its client. */
export async function readEvents(
  runs: Pick<Runs, "follow">,
  record: RunRecord,
  add: (event: RunEvent) => unknown,
  { soFar = false, after = 0, signal }: Reading = {},
): Promise<void> {
  const enough = new AbortController();
  await runs.follow(record, after, {
    signal: soFar ? enough.signal : (signal ?? enough.signal),
    deliver(events) {
      for (const event of events) add(event);
      return undefined;
    },
    caughtUp: soFar ? () => enough.abort() : undefined,
  });
}

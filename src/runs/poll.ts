import type { RunEvent } from "./events.ts";
import type { RunRecord } from "./records.ts";
import type { Runs } from "./runs.ts";

/** A page ends with the entry that reaches this many. */
const PAGE_EVENTS = 10_000;

/** The events after `after`. If there are none yet, waits up to `waitSeconds` for the first. */
export async function pollEvents(
  runs: Runs,
  record: RunRecord,
  after: number,
  waitSeconds: number,
): Promise<RunEvent[]> {
  const events: RunEvent[] = [];
  const enough = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  try {
    await runs.follow(record, after, {
      signal: enough.signal,
      deliver(more) {
        for (const event of more) events.push(event);
        if (events.length >= PAGE_EVENTS) enough.abort();
        return undefined;
      },
      caughtUp() {
        if (events.length > 0 || waitSeconds === 0) enough.abort();
        else timer ??= setTimeout(() => enough.abort(), waitSeconds * 1000);
      },
    });
    return events;
  } finally {
    clearTimeout(timer);
  }
}

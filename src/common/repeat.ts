import type { Log } from "./log.ts";

/** Runs `task` now and then `milliseconds` after each time it ends. The returned function stops it, and waits for it. */
export function repeat(milliseconds: number, log: Log, task: () => Promise<void>): () => Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;
  let failing = false;
  let current: Promise<void>;

  async function once(): Promise<void> {
    try {
      await task();
      failing = false;
    } catch (error) {
      // An outage fails every round, and one line is enough.
      if (!failing) log.warn({ err: error }, "A background task is failing");
      failing = true;
    }
    if (stopped) return;
    timer = setTimeout(() => {
      current = once();
    }, milliseconds).unref();
  }

  current = once();
  return () => {
    stopped = true;
    clearTimeout(timer);
    return current;
  };
}

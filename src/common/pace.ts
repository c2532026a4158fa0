import { setImmediate } from "node:timers/promises";

const STRETCH_MILLISECONDS = 10;

/** Awaited between the steps of a long job. Now and then it lets other work run, and rejects if the job was called off. */
export type Pace = () => Promise<void> | undefined;

export function pacer(signal: AbortSignal): Pace {
  let since = performance.now();
  async function rest(): Promise<void> {
    await setImmediate();
    signal.throwIfAborted();
    since = performance.now();
  }
  return () => (performance.now() - since < STRETCH_MILLISECONDS ? undefined : rest());
}

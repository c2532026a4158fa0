import { setTimeout as sleep } from "node:timers/promises";
import { intercepted, type Method } from "./intercept.ts";
import { type Store, StoreUnavailableError } from "./store.ts";

/** The other calls would answer differently the second time, so only their callers can repeat them. */
const REPEATABLE = new Set<Method>(["get", "find", "sizes", "count", "put"]);

/** Repeats `attempt` while the store is out of reach, so that an election or a short outage is only a pause. */
export async function withPatience<Result>(
  seconds: number,
  attempt: (isRepeat: boolean) => Promise<Result>,
): Promise<Result> {
  const deadline = performance.now() + seconds * 1000;
  for (let isRepeat = false; ; isRepeat = true) {
    try {
      return await attempt(isRepeat);
    } catch (error) {
      if (!(error instanceof StoreUnavailableError) || performance.now() > deadline) throw error;
      await sleep(200);
    }
  }
}

/** The same store, with patience in every call that can be repeated. */
export function patient(store: Store, seconds: number): Store {
  return intercepted(store, (method, proceed) => (REPEATABLE.has(method) ? withPatience(seconds, proceed) : proceed()));
}

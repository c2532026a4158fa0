import { setTimeout as sleep } from "node:timers/promises";
import { StoreUnavailableError } from "./store.ts";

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

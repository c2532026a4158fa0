// How many agents a replica runs at once, for each caller and in all. A subagent counts like a run.

import { abortable } from "../common/abortable.ts";
import { Counts } from "../common/counts.ts";
import { type Deferred, deferred } from "../common/deferred.ts";
import { agentOfAccount } from "../domain/service-accounts.ts";
import type { Settings } from "../settings/settings.ts";

/** Of a caller's places. Subagents leave the rest free, so that the caller can still start a run. */
const SUBAGENTS_SHARE = 0.5;

/** Of a replica's places. Each agent's account is a caller, so without this one user's triggers could take them all. */
const TRIGGERED_SHARE = 0.8;

export class Capacity {
  readonly #running = new Counts();

  constructor(
    private readonly settings: Pick<Settings, "AGENT_RUNTIME_MAX_CACHE_SIZE" | "HARNESS_ENGINE_MAX_RUNS_PER_CALLER">,
  ) {}

  hasRoomFor(subject: string, share = 1): boolean {
    const { AGENT_RUNTIME_MAX_CACHE_SIZE: total, HARNESS_ENGINE_MAX_RUNS_PER_CALLER: each } = this.settings;
    const places = total * Math.min(share, agentOfAccount(subject) ? TRIGGERED_SHARE : 1);
    return this.#running.total < places && this.#running.of(subject) < each * share;
  }

  count(subject: string, change: number): void {
    this.#running.add(subject, change);
  }
}

/**
 * Lets one run's subagents work side by side as far as there is room, and makes the others wait. One of them always
 * has the run's own place, since its parent only waits meanwhile. So no run can be starved, and none is refused.
 */
export class SubagentPlaces {
  readonly #waiting: Deferred<void>[] = [];
  #isOwnPlaceTaken = false;

  constructor(
    private readonly capacity: Capacity,
    private readonly subject: string,
  ) {}

  async occupy<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    while (this.#isOwnPlaceTaken && !this.capacity.hasRoomFor(this.subject, SUBAGENTS_SHARE)) {
      const turn = deferred();
      this.#waiting.push(turn);
      await abortable(turn.promise, signal);
    }
    const isExtra = this.#isOwnPlaceTaken;
    if (isExtra) this.capacity.count(this.subject, 1);
    this.#isOwnPlaceTaken = true;
    try {
      return await work();
    } finally {
      if (isExtra) this.capacity.count(this.subject, -1);
      else this.#isOwnPlaceTaken = false;
      // Two, so that more work side by side again once others have freed room.
      for (const turn of this.#waiting.splice(0, 2)) turn.resolve();
    }
  }
}

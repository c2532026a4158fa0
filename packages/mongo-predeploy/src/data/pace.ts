import { setTimeout as sleep } from "node:timers/promises";
import { duration } from "../format.ts";
import type { Run } from "../run/context.ts";
import { isStandalone } from "../state/cluster.ts";
import { LagWatch } from "./lag.ts";

const firstSize = 500;
const largestSize = 10_000;
/** A write to a document in an open transaction waits for its commit, so this bounds what the service can feel. */
const transactionMilliseconds = 20;
/** Without a transaction a write waits for one document at most, however long the batch. */
const standaloneMilliseconds = 100;
/** Below this size a batch's time is mostly fixed costs, so only a very slow one is a reason to go lower. */
const smallSize = 100;
const smallTargetMilliseconds = 500;
const roundTripsPerBatch = 8;
const restShare = 0.05;
const toleratedLagMilliseconds = 2000;
const longestRestMilliseconds = 5000;

/** Sizes the batches and rests between them. */
export class Pace {
  size: number;
  readonly #run: Run;
  readonly #lag: LagWatch;
  readonly #networkMilliseconds: number;
  #startedAt = performance.now();
  #lagging = false;

  static async start(run: Run): Promise<Pace> {
    const roundTrips: number[] = [];
    while (roundTrips.length < 3) {
      const startedAt = performance.now();
      await run.store.db.command({ ping: 1 });
      roundTrips.push(performance.now() - startedAt);
    }
    return new Pace(run, Math.min(...roundTrips));
  }

  private constructor(run: Run, roundTripMilliseconds: number) {
    this.#run = run;
    this.#networkMilliseconds = roundTripMilliseconds * roundTripsPerBatch;
    this.#lag = new LagWatch(run.store.db.client, run.server);
    this.size = run.batchSize ?? firstSize;
  }

  /** After a conflict with another writer, or a batch too large for the server. */
  shrink(): void {
    this.size = Math.ceil(this.size / 2);
  }

  /** `workMilliseconds` leaves out the commit, which a smaller batch would not shorten. */
  async rest(workMilliseconds: number): Promise<void> {
    const fitting = (target: number): number =>
      (this.size * (target + this.#networkMilliseconds)) / Math.max(1, workMilliseconds);
    const targetMilliseconds = isStandalone(this.#run.server) ? standaloneMilliseconds : transactionMilliseconds;
    const ideal = Math.max(fitting(targetMilliseconds), Math.min(smallSize, fitting(smallTargetMilliseconds)));
    const step = Math.min(this.size * 2, Math.max(this.size / 2, ideal));
    this.size = Math.min(Math.ceil(step), this.#run.batchSize ?? largestSize);

    const lag = this.#lag.milliseconds;
    const lagging = lag >= toleratedLagMilliseconds;
    if (lagging !== this.#lagging) {
      this.#run.log(lagging ? `A secondary is ${duration(lag)} behind; slowing down.` : "No secondary is behind.");
    }
    this.#lagging = lagging;

    const rest = lagging ? lag / 2 : (performance.now() - this.#startedAt) * restShare;
    await sleep(Math.min(rest, longestRestMilliseconds), undefined, { signal: this.#run.signal });
    this.#startedAt = performance.now();
  }

  close(): Promise<void> {
    return this.#lag.close();
  }
}

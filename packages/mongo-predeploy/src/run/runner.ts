// Takes the lease, decides what is left to do, and does it. After a failover or a lost lease it simply starts again.
import { setTimeout as sleep } from "node:timers/promises";
import { isFailover, MigrationFailure, Refusal } from "../errors.ts";
import { loadVerifiedMigrations, type Migration } from "../files/migrations.ts";
import { hello, isStandalone } from "../state/cluster.ts";
import { ensureCollection } from "../state/collections.ts";
import { actorOf } from "../state/events.ts";
import { Lease, LeaseLost, readLeaseHolder } from "../state/lease.ts";
import { pendingOf, versionOf } from "../state/records.ts";
import { openStore, type Records, readRecords } from "../state/store.ts";
import { Consent } from "./consent.ts";
import { type Run, type RunOptions, untilAborted } from "./context.ts";
import { foresee } from "./foresight.ts";
import { perform, type StepResult } from "./perform.ts";
import { checkBinding, checkSteps } from "./preflight.ts";
import {
  baselineSteps,
  downSteps,
  indexSteps,
  refuseConflicts,
  restoreSteps,
  type Step,
  sweepSteps,
  upSteps,
} from "./steps.ts";
import type { Situation } from "./token.ts";

export interface RunResult {
  /** The database's version afterwards. */
  version: number;
  /** What is still not applied. */
  pending: string[];
  /** What this runner did itself. */
  steps: StepResult[];
}

/** Applies what is pending. With nothing pending it takes no lease and writes nothing. */
export function up(options: RunOptions): Promise<RunResult> {
  return execute(options, upSteps);
}

/** For a service's start-up: applies pending index migrations, and stops at the first of another kind. */
export function applyIndexMigrations(options: RunOptions): Promise<RunResult> {
  return execute(options, indexSteps);
}

/** Undoes every migration above the target version, newest first. */
export function down(options: RunOptions & { target: number }): Promise<RunResult> {
  return execute(options, (migrations, records) => downSteps(migrations, records, options.target));
}

/** Runs each backfill once more, for what the old release wrote behind it. */
export function sweep(options: RunOptions): Promise<RunResult> {
  return execute(options, sweepSteps);
}

/** Puts back what the migration's latest lossy step took, in each document that is unchanged since. */
export function restore(options: RunOptions & { id: string }): Promise<RunResult> {
  return execute(options, (migrations, records) => restoreSteps(migrations, records, options.id));
}

/** Records migrations as applied without running them. */
export function baseline(options: RunOptions & { ids: string[] }): Promise<RunResult> {
  return execute(options, (migrations, records) => baselineSteps(migrations, records, options.ids));
}

const mostFailovers = 10;

async function execute(
  options: RunOptions,
  select: (migrations: Migration[], records: Records) => Step[],
): Promise<RunResult> {
  const migrations = loadVerifiedMigrations(options.dir);
  const run = await startRun(options);
  const { store, lease, signal } = run;
  const done: StepResult[] = [];

  async function survey(): Promise<Situation> {
    const records = await readRecords(store);
    refuseConflicts(migrations, records);
    return { store, server: run.server, records, steps: select(migrations, records) };
  }

  /** Refuses what it can before taking the lease, so that a run in the wrong place writes nothing at all. */
  async function attempt(): Promise<void> {
    const expected = await untilAborted(signal, survey().then(vetted));
    if (expected.steps.length === 0) return;
    if (!(await waitForLease(run, async () => (await survey()).steps.length > 0))) return;
    await untilAborted(signal, takeSteps());
  }

  async function vetted(situation: Situation): Promise<Situation> {
    const steps = await foresee(store, situation.records, situation.steps);
    await checkSteps(store, steps);
    await checkBinding(store, steps, run.binding);
    return { ...situation, steps };
  }

  async function takeSteps(): Promise<void> {
    // Only what is read under the lease can be acted on.
    const situation = await vetted(await survey());
    await ensureCollection(store.migrations);
    await ensureCollection(store.metadata);
    const consent = new Consent(run, situation);
    await consent.obtain();
    for (const step of situation.steps) {
      signal.throwIfAborted();
      done.push(await perform(run, consent, step));
    }
  }

  for (let failovers = 0; ; ) {
    try {
      await attempt().finally(() => lease.release());
      const records = await readRecords(store);
      return { version: versionOf(records), pending: pendingOf(migrations, records).map(({ id }) => id), steps: done };
    } catch (error) {
      if (signal.aborted) throw new MigrationFailure("Stopped on request. A rerun carries on.", { cause: error });
      // A refusal promises that nothing was applied.
      if (error instanceof Refusal && done.length > 0) throw new MigrationFailure(error.message, { cause: error });
      if (error instanceof LeaseLost) run.log("The lease ran out. Reading the state again.");
      else if (isFailover(error) && ++failovers <= mostFailovers) run.log("The primary changed. Carrying on.");
      else throw error;
      await sleep(100 * 2 ** Math.min(failovers, 5));
    }
  }
}

async function startRun(options: RunOptions): Promise<Run> {
  const { leaseSeconds = 120, signal = new AbortController().signal, log = () => {}, onProgress = () => {} } = options;
  const store = openStore(options);
  const server = await untilAborted(signal, hello(store.db));
  const by = actorOf(options.actor);
  const lease = new Lease(store, { seconds: leaseSeconds, holder: by, transactions: !isStandalone(server) });
  return { ...options, store, server, lease, by, signal, log, onProgress };
}

/** Returns false if the holder finished the work meanwhile. */
async function waitForLease(run: Run, isWorkLeft: () => Promise<boolean>): Promise<boolean> {
  const { store, lease, leaseWaitSeconds = 3600, signal, log } = run;
  const deadline = Date.now() + leaseWaitSeconds * 1000;
  for (let turn = 0; !(await lease.tryAcquire()); turn++) {
    const holder = (await readLeaseHolder(store))?.holder;
    const who = holder ? `${holder.actor} on ${holder.host}` : "another runner";
    if (Date.now() >= deadline) throw new Refusal(`The lease is still held by ${who} after ${leaseWaitSeconds} s.`);
    if (turn === 0) log(`Waiting for the lease, which ${who} holds.`);
    await sleep(Math.min(1000, 100 * (turn + 1)), undefined, { signal });
    if (!(await isWorkLeft())) return false;
  }
  return true;
}

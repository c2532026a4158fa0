// Waits for the services that must not be running while a step does its work.
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../errors.ts";
import { describeWriters } from "../format.ts";
import { hasEverHadWriters, liveWriters, type Writer } from "../service/writers.ts";
import type { Run } from "./context.ts";

/** An empty list proves nothing if no service has ever used it. */
export type Certainty = "must know" | "if known";

/** The schema versions of the releases that may go on serving. */
export interface Tolerated {
  from: number;
  below?: number;
  /** Why the others may not, as a sentence. */
  reason: string;
}

/** Waits for all writers, or for those that are not tolerated. Returns whether there was anyone to wait for. */
export async function waitForWriters(run: Run, certainty: Certainty, tolerated?: Tolerated): Promise<boolean> {
  const { store, skipWriterCheck, writerWaitSeconds = 300, signal, log } = run;
  if (skipWriterCheck) return false;
  if (certainty === "must know" && !(await hasEverHadWriters(store))) {
    throw new Refusal(
      "No service has ever entered this database's writers' list, so there is no telling whether one is writing. " +
        `${tolerated ? `${tolerated.reason} Check that` : "Stop the services"}, then pass --skip-writer-check.`,
    );
  }
  const reason = tolerated ? ` ${tolerated.reason}` : "";
  const deadline = Date.now() + writerWaitSeconds * 1000;
  for (let waited = false; ; waited = true) {
    const live = await liveWriters(store);
    const unversioned = describeWriters(live.filter(({ schemaVersion }) => schemaVersion === undefined));
    if (tolerated && unversioned) {
      throw new Refusal(
        `No schema version is announced by ${unversioned}.${reason} ` +
          'Release it with its folder of migrations given to registerWriter as "dir", or to announce as --dir.',
      );
    }
    const writers = describeWriters(live.filter((writer) => !isTolerated(writer, tolerated)));
    if (!writers) return waited;
    if (Date.now() >= deadline) throw new Refusal(`Still writing after ${writerWaitSeconds} s: ${writers}.${reason}`);
    if (!waited) log(`Waiting for writers to leave: ${writers}.${reason}`);
    await sleep(250, undefined, { signal });
  }
}

export function isTolerated({ schemaVersion }: Writer, tolerated: Tolerated | undefined): boolean {
  if (!tolerated || schemaVersion === undefined) return false;
  return schemaVersion >= tolerated.from && schemaVersion < (tolerated.below ?? Number.POSITIVE_INFINITY);
}

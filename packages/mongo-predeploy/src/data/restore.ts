// Puts saved documents back. It needs no checkpoint, since each entry notes that its document is back.
import type { Collection, MongoServerError } from "mongodb";
import { idOf, toExtendedJson } from "../documents.ts";
import { hasCode, ServerCode } from "../errors.ts";
import { sha256 } from "../files/checksum.ts";
import { count } from "../format.ts";
import type { Run } from "../run/context.ts";
import type { Journal } from "../run/journal.ts";
import type { Fence } from "../state/lease.ts";
import { MergeConflict, mergeBack } from "./merge.ts";
import { Pace } from "./pace.ts";
import { mostRereads, type ReadDocument, readForWriting, sameIds } from "./reading.ts";
import { entriesOfRun, keyOf, readSaved, type Saved } from "./saved.ts";
import { type Swap, type SwapOptions, swapEach, whyNotReplaceable } from "./swaps.ts";
import { describeFailure, mayBypassValidation } from "./validators.ts";

export interface Restored {
  /** How many documents have been put back, by earlier runs too. */
  documents: number;
}

/**
 * What to do with a document that someone has changed since the step. `report` leaves it and fails. `merge` undoes only
 * the step's own change in it, and `skip` leaves it to the caller. With those two, one that was deleted stays deleted.
 */
export type IfChanged = "report" | "merge" | "skip";

interface Attempt {
  leftOut: LeftOut[];
  /** Changed between the read and the write, and so not written. */
  missed: Saved[];
}

interface LeftOut {
  collection: string;
  /** As Extended JSON. */
  _id: string;
  reason: string;
}

/** Puts back all that it can and logs the rest. It fails if any is left: one that changed since, or that the server rejects. */
export async function restoreDocuments(
  run: Run,
  journal: Journal,
  savedRun: string,
  ifChanged: IfChanged = "report",
): Promise<Restored> {
  const total = await run.store.saved.countDocuments(entriesOfRun(savedRun));
  let [done, missing] = [0, 0];
  let firstMissing: string | undefined;
  const pace = await Pace.start(run);
  try {
    for (let last: string | undefined; ; ) {
      const batch = await readSaved(run.store, savedRun, pace.size, last);
      if (batch.length === 0) break;
      last = batch.at(-1)?.entryId;

      const startedAt = performance.now();
      const leftOut = await restoreBatch(
        run,
        journal,
        batch.filter(({ restored }) => !restored),
        ifChanged,
      );
      for (const { _id, collection, reason } of leftOut) {
        const line = `${_id} in ${collection}: ${reason}`;
        run.log(`Not restored: ${line}`);
        firstMissing ??= line;
      }
      missing += leftOut.length;
      done += batch.length;
      run.onProgress({ id: journal.id, phase: "restore", done, total });
      await pace.rest(performance.now() - startedAt);
    }
  } finally {
    await pace.close();
  }
  if (missing === 0) return { documents: done };
  throw new Error(
    `${count(missing, "document")} could not be put back, such as ${firstMissing}\n` +
      `The saved copies are kept, and ${done - missing} are back. Remove the cause and run ${journal.work.action} again, ` +
      "or mend those documents from their copies.",
  );
}

async function restoreBatch(run: Run, journal: Journal, batch: Saved[], ifChanged: IfChanged): Promise<LeftOut[]> {
  const [first] = batch;
  if (!first) return [];
  const collection = run.store.db.collection(first.collection);
  // A collection can hold documents that its validator would not let in, and they have to come back too.
  const options = { bypassDocumentValidation: await mayBypassValidation(collection) };

  /**
   * A rejected document ends the whole transaction, and halving the batch finds which one it is. So does a conflict
   * with another writer, which a smaller batch is less likely to meet.
   */
  async function attempt(part: Saved[], rereads = 0): Promise<LeftOut[]> {
    let tries = 0;
    try {
      const result = await run.lease.fenced(async (fence) =>
        tries++ > 0 && part.length > 1 ? undefined : putBack(run, journal, fence, collection, part, ifChanged, options),
      );
      if (result) {
        const { leftOut, missed } = result;
        if (rereads >= mostRereads) return [...leftOut, ...missed.map((saved) => leaveOut(saved, "it keeps changing"))];
        for (const saved of missed) leftOut.push(...(await attempt([saved], rereads + 1)));
        return leftOut;
      }
    } catch (error) {
      if (!isRejection(error)) throw error;
      if (part.length === 1) return part.map((saved) => leaveOut(saved, describeFailure(error)));
    }
    const half = part.length >> 1;
    return [...(await attempt(part.slice(0, half))), ...(await attempt(part.slice(half)))];
  }
  return attempt(batch);
}

async function putBack(
  { store }: Run,
  journal: Journal,
  fence: Fence,
  collection: Collection,
  batch: Saved[],
  ifChanged: IfChanged,
  options: SwapOptions,
): Promise<Attempt> {
  const present = new Map<string, ReadDocument>();
  const ids = sameIds(batch.map(({ before }) => before));
  for await (const document of readForWriting(fence, collection, ids)) present.set(keyOf(document.bytes), document);

  const { leftOut, missed }: Attempt = { leftOut: [], missed: [] };
  const back: string[] = [];
  const swaps: (Swap & { saved: Saved })[] = [];
  for (const saved of batch) {
    const { unchanged, bytes } = present.get(keyOf(saved.before)) ?? {};
    const { next, obstacle } = restorationOf(saved, bytes, ifChanged);
    if (obstacle) leftOut.push(leaveOut(saved, obstacle));
    else if (next) swaps.push({ saved, unchanged, next });
    else back.push(saved.entryId);
  }

  for (const { saved, written, error } of await swapEach(fence, collection, swaps, options)) {
    if (written) back.push(saved.entryId);
    else if (!error) missed.push(saved);
    else if (isRejection(error)) leftOut.push(leaveOut(saved, describeFailure(error)));
    else throw error;
  }
  await journal.write(fence, {});
  await store.saved.updateMany({ _id: { $in: back } }, { $set: { restored: true } }, { session: fence.session });
  return { leftOut, missed };
}

/** What to write in place of the document as it is now, or why not. With neither, there is nothing to put back. */
function restorationOf(
  { before, after, partway = [], result }: Saved,
  now: Uint8Array | undefined,
  ifChanged: IfChanged,
): { next?: Uint8Array; obstacle?: string } {
  const fingerprint = now ? sha256(now) : null;
  if (fingerprint === sha256(before)) return {};
  if ([after, ...partway].includes(fingerprint)) return { next: before, obstacle: now && whyNotReplaceable(before) };
  if (ifChanged === "skip" || (ifChanged === "merge" && !now)) return {};
  if (!now || !result || ifChanged === "report") return { obstacle: `it was ${now ? "changed" : "deleted"} since` };
  try {
    const next = mergeBack(before, result.value(), now);
    return { next, obstacle: whyNotReplaceable(next) };
  } catch (error) {
    if (!(error instanceof MergeConflict)) throw error;
    return { obstacle: error.message };
  }
}

/** A failed validation, a duplicate key, or keys that an index cannot hold. */
function isRejection(error: unknown): error is MongoServerError {
  return hasCode(
    error,
    ServerCode.documentValidationFailure,
    ServerCode.duplicateKey,
    ServerCode.cannotIndexParallelArrays,
    ServerCode.cannotExtractGeoKeys,
  );
}

function leaveOut({ collection, before }: Saved, reason: string): LeftOut {
  return { collection, _id: toExtendedJson(idOf(before)), reason };
}

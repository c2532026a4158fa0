// Puts saved documents back. It needs no checkpoint, since each entry notes that its document is back.
import type { Collection, MongoServerError } from "mongodb";
import { idOf, toExtendedJson } from "../documents.ts";
import { hasCode, ServerCode } from "../errors.ts";
import { sha256 } from "../files/checksum.ts";
import { count } from "../format.ts";
import type { Run } from "../run/context.ts";
import type { Journal } from "../run/journal.ts";
import type { Fence } from "../state/lease.ts";
import { Pace } from "./pace.ts";
import { type ReadDocument, readForWriting, sameIds } from "./reading.ts";
import { entriesOfRun, keyOf, readSaved, type Saved } from "./saved.ts";
import { type Swap, type SwapOptions, swapEach, whyNotReplaceable } from "./swaps.ts";
import { describeFailure, mayBypassValidation } from "./validators.ts";

export interface Restored {
  /** How many documents have been put back, by earlier runs too. */
  documents: number;
}

interface LeftOut {
  collection: string;
  /** As Extended JSON. */
  _id: string;
  reason: string;
}

/** Puts back all that it can and logs the rest. It fails if any is left: one that changed since, or that the server rejects. */
export async function restoreDocuments(run: Run, journal: Journal, savedRun: string): Promise<Restored> {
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
      `The saved copies are kept, and ${done - missing} are back. Remove the cause and run restore again, ` +
      "or mend those documents from their copies.",
  );
}

async function restoreBatch(run: Run, journal: Journal, batch: Saved[]): Promise<LeftOut[]> {
  const [first] = batch;
  if (!first) return [];
  const collection = run.store.db.collection(first.collection);
  // A collection can hold documents that its validator would not let in, and they have to come back too.
  const options = { bypassDocumentValidation: await mayBypassValidation(collection) };

  /** A rejected document ends the whole transaction. Halving the batch finds which one it is. */
  async function attempt(part: Saved[]): Promise<LeftOut[]> {
    try {
      return await run.lease.fenced((fence) => putBack(run, journal, fence, collection, part, options));
    } catch (error) {
      if (!isRejection(error)) throw error;
      if (part.length === 1) return part.map((saved) => leaveOut(saved, describeFailure(error)));
      const half = part.length >> 1;
      return [...(await attempt(part.slice(0, half))), ...(await attempt(part.slice(half)))];
    }
  }
  return attempt(batch);
}

async function putBack(
  { store }: Run,
  journal: Journal,
  fence: Fence,
  collection: Collection,
  batch: Saved[],
  options: SwapOptions,
): Promise<LeftOut[]> {
  const present = new Map<string, Pick<ReadDocument, "unchanged"> & { fingerprint: string }>();
  const ids = sameIds(batch.map(({ before }) => before));
  for await (const { bytes, unchanged } of readForWriting(fence, collection, ids)) {
    present.set(keyOf(bytes), { unchanged, fingerprint: sha256(bytes) });
  }

  const leftOut: LeftOut[] = [];
  const back: string[] = [];
  const swaps: (Swap & { saved: Saved })[] = [];
  for (const saved of batch) {
    const { unchanged, fingerprint = null } = present.get(keyOf(saved.before)) ?? {};
    const obstacle = unchanged && whyNotReplaceable(saved.before);
    if (fingerprint === sha256(saved.before)) back.push(saved.entryId);
    else if (![saved.after, ...(saved.partway ?? [])].includes(fingerprint)) {
      leftOut.push(leaveOut(saved, unchanged ? "it was changed since" : "it was deleted since"));
    } else if (obstacle) leftOut.push(leaveOut(saved, obstacle));
    else swaps.push({ saved, unchanged, next: saved.before });
  }

  for (const { saved, written, error } of await swapEach(fence, collection, swaps, options)) {
    if (written) back.push(saved.entryId);
    else if (!error) leftOut.push(leaveOut(saved, "it was changed since"));
    else if (isRejection(error)) leftOut.push(leaveOut(saved, describeFailure(error)));
    else throw error;
  }
  await journal.write(fence, {});
  await store.saved.updateMany({ _id: { $in: back } }, { $set: { restored: true } }, { session: fence.session });
  return leftOut;
}

/** A failed validation, a duplicate key, or keys that an index cannot hold. */
function isRejection(error: unknown): error is MongoServerError {
  return hasCode(error, ServerCode.documentValidationFailure, ServerCode.duplicateKey, 171, 16755);
}

function leaveOut({ collection, before }: Saved, reason: string): LeftOut {
  return { collection, _id: toExtendedJson(idOf(before)), reason };
}

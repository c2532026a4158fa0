// One pass along `_id`. Each batch is written together with its checkpoint, under the lease.
import { Binary } from "mongodb";
import { hasCode, ServerCode } from "../errors.ts";
import type { Run } from "../run/context.ts";
import type { Journal } from "../run/journal.ts";
import type { Fence } from "../state/lease.ts";
import type { Work } from "../state/store.ts";
import { BatchWriter } from "./batch.ts";
import type { Change } from "./change.ts";
import { Pace } from "./pace.ts";
import { boundary, type Range } from "./ranges.ts";
import { undoCheckFor } from "./undoable.ts";

/** Makes the change in every document that needs it, carrying on from the journal's checkpoint. */
export async function walk(run: Run, journal: Journal, change: Change, lossy: boolean): Promise<void> {
  const collection = run.store.db.collection(change.collection);
  const total = await collection.estimatedDocumentCount();
  const writer = new BatchWriter(run, journal, change, lossy ? await undoCheckFor(run.store.db, change) : undefined);
  const pace = await Pace.start(run);
  let workMilliseconds = 0;

  async function batch(fence: Fence): Promise<Work> {
    const { work } = journal;
    const after = work.checkpoint?.value();
    const range: Range = { after, upTo: await boundary(collection, after, pace.size, fence.session) };
    const written = await writer.write(fence, range);
    workMilliseconds = written.milliseconds;

    const reached = written.stoppedAt ?? range.upTo;
    const position = reached
      ? { checkpoint: new Binary(reached), scanned: work.scanned + (written.stoppedAt ? written.changed : pace.size) }
      : { checkpoint: null, scanned: 0, walks: work.walks + 1 };
    const touched = journal.work.touched || written.changed > 0;
    const next = { ...work, ...position, changed: work.changed + written.changed, touched };
    await journal.checkpoint(fence, { work: next, ...(lossy && written.changed > 0 && { savedRun: work.run }) });
    return next;
  }

  try {
    for (const { walks } = journal.work; ; ) {
      run.signal.throwIfAborted();
      let attempts = 0;
      try {
        journal.work = await run.lease.fenced((fence) => {
          if (attempts++ > 0) pace.shrink();
          return batch(fence);
        });
      } catch (error) {
        if (!hasCode(error, ServerCode.transactionTooLarge) || pace.size === 1) throw error;
        pace.shrink();
        continue;
      }
      if (journal.work.walks > walks) return;
      run.onProgress({ id: journal.id, phase: change.collection, done: journal.work.scanned, total });
      await pace.rest(workMilliseconds);
    }
  } finally {
    await pace.close();
    // Under the lease, since after a takeover the scratch collection is the new runner's.
    if (writer.rehearsal.hasBegun) await run.lease.fenced(() => writer.rehearsal.clear()).catch(() => {});
  }
}

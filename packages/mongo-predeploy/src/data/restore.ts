// Puts saved documents back. It needs no checkpoint, since each entry notes that its document is back.
import { BSON, type Document, MongoServerError } from "mongodb";
import { decodeExactly, idOf, toExtendedJson } from "../documents.ts";
import { sha256 } from "../files/checksum.ts";
import type { Run } from "../run/context.ts";
import type { Journal } from "../run/journal.ts";
import type { Fence } from "../state/lease.ts";
import { Pace } from "./pace.ts";
import { entriesOfRun, fingerprintsOf, keyOf, readSaved, type Saved } from "./saved.ts";

export interface Restored {
  /** How many documents have been put back, by earlier runs too. */
  documents: number;
  /** How many were left as they are. All are logged, and `examples` has the first hundred. */
  skipped: number;
  examples: Skipped[];
}

interface Skipped {
  collection: string;
  /** As Extended JSON. */
  _id: string;
  reason: string;
}

class WriteRejected extends Error {}

export async function restoreDocuments(run: Run, journal: Journal, savedRun: string): Promise<Restored> {
  const total = await run.store.saved.countDocuments(entriesOfRun(savedRun));
  const result: Restored = { documents: 0, skipped: 0, examples: [] };
  const pace = await Pace.start(run);
  try {
    for (let last: string | undefined; ; ) {
      const batch = await readSaved(run.store, savedRun, pace.size, last);
      if (batch.length === 0) return result;
      last = batch.at(-1)?.entryId;

      const startedAt = performance.now();
      const due = batch.filter(({ restored }) => !restored);
      const skipped = due.length > 0 ? await restoreBatch(run, journal, due) : [];
      result.documents += batch.length - skipped.length;
      result.skipped += skipped.length;
      result.examples.push(...skipped.slice(0, 100 - result.examples.length));
      for (const { collection, _id, reason } of skipped) run.log(`Not restored: ${_id} in ${collection}: ${reason}`);
      run.onProgress({ id: journal.id, phase: "restore", done: result.documents + result.skipped, total });
      await pace.rest(performance.now() - startedAt);
    }
  } finally {
    await pace.close();
  }
}

/** A unique index or a validator may turn a document down, which ends the transaction. Halving finds which one. */
async function restoreBatch(run: Run, journal: Journal, batch: Saved[]): Promise<Skipped[]> {
  try {
    return await run.lease.fenced((fence) => putBack(run, journal, fence, batch));
  } catch (error) {
    if (!(error instanceof WriteRejected)) throw error;
    if (batch.length === 1) return batch.map((saved) => skip(saved, error.message));
    const firstHalf = await restoreBatch(run, journal, batch.slice(0, batch.length >> 1));
    return [...firstHalf, ...(await restoreBatch(run, journal, batch.slice(batch.length >> 1)))];
  }
}

async function putBack({ store, log }: Run, journal: Journal, fence: Fence, batch: Saved[]): Promise<Skipped[]> {
  const name = batch[0]?.collection ?? "";
  const ids: Document = { _id: { $in: batch.map(({ before }) => idOf(before)) } };
  const current = await fingerprintsOf(store.db.collection(name), ids, fence.session);

  const skipped: Skipped[] = [];
  const back: string[] = [];
  const documents: object[] = [];
  const updates: Document[] = [];
  for (const saved of batch) {
    const now = current.get(keyOf(saved.before)) ?? null;
    const isBack = now === sha256(saved.before);
    if (!isBack && ![saved.after, ...(saved.partway ?? [])].includes(now)) {
      skipped.push(skip(saved, now === null ? "it was deleted since" : "it was changed since"));
      continue;
    }
    back.push(saved.entryId);
    if (isBack) continue;
    const _id = idOf(saved.before);
    const document = decodeExactly(saved.before);
    if (Buffer.compare(BSON.serialize(document), saved.before) !== 0) {
      log(`${toExtendedJson(_id)} in ${name} holds a value that drivers cannot write; it gets the nearest one.`);
    }
    if (now === null) documents.push(document);
    else updates.push({ q: fence.guard({ _id: { $eq: _id } }), u: [{ $replaceWith: { $literal: document } }] });
  }

  // Raw commands, since the driver's helpers turn down a document that is close to the size limit.
  const send = async (command: Document): Promise<void> => {
    const [error] = (await store.db.command(command, { session: fence.session })).writeErrors ?? [];
    if (error) throw rejections.includes(error.code) ? new WriteRejected(error.errmsg) : new MongoServerError(error);
  };
  if (documents.length > 0) await send({ insert: name, documents });
  if (updates.length > 0) await send({ update: name, updates });
  await journal.write(fence, {});
  await store.saved.updateMany({ _id: { $in: back } }, { $set: { restored: true } }, { session: fence.session });
  return skipped;
}

/** A failed validation, keys that an index cannot hold, and a duplicate key. */
const rejections = [121, 171, 16755, 11000];

function skip({ collection, before }: Saved, reason: string): Skipped {
  return { collection, _id: toExtendedJson(idOf(before)), reason };
}

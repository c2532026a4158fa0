// Changes the documents of one batch, and proves that none of them needs the change any more.
import { type AnyBulkWriteOperation, BSON, type Collection, type Document } from "mongodb";
import { idBytesOf, idOf, toExtendedJson } from "../documents.ts";
import type { Run } from "../run/context.ts";
import type { Journal } from "../run/journal.ts";
import { isSharded } from "../state/cluster.ts";
import type { Fence } from "../state/lease.ts";
import type { Store } from "../state/store.ts";
import type { Change, Edit } from "./change.ts";
import { findRaw, type Range, rangeFilter } from "./ranges.ts";
import { Rehearsal } from "./rehearsal.ts";
import { batchBytes, type Forecast, fingerprintsOf, keyOf, saveDocuments, withoutHalfChanged } from "./saved.ts";

export interface Written {
  changed: number;
  /** How long the work on the documents took. */
  milliseconds: number;
  /** Set where the batch was cut short to bound its memory or its time. */
  stoppedAt?: Uint8Array;
}

/** The part of the collection that a batch covers, and the statements that change it. */
interface Batch {
  scope: Document;
  edits: Edit[] | "delete";
}

interface Reading extends Pick<Batch, "edits">, Pick<Written, "stoppedAt"> {
  documents: Uint8Array[];
}

/** A slow function in a script must not hold a transaction open for long. */
const longestReadMilliseconds = 1000;

export class BatchWriter {
  readonly rehearsal: Rehearsal;
  readonly #store: Store;
  readonly #journal: Journal;
  readonly #change: Change;
  readonly #lossy: boolean;
  readonly #sharded: boolean;
  readonly #collection: Collection;
  /** Mostly a fixed cost, which must not be taken for a reason to shrink the batches. */
  #stagingMilliseconds = 0;

  constructor({ store, server }: Run, journal: Journal, change: Change, lossy: boolean) {
    this.#store = store;
    this.#journal = journal;
    this.#change = change;
    this.#lossy = lossy;
    this.#sharded = isSharded(server);
    this.#collection = store.db.collection(change.collection);
    this.rehearsal = new Rehearsal(store, this.#collection);
  }

  async write(fence: Fence, range: Range): Promise<Written> {
    const { how } = this.#change;
    const startedAt = performance.now();
    this.#stagingMilliseconds = 0;
    const written =
      Array.isArray(how) && !this.#lossy
        ? await this.#writeUnread(fence, { scope: rangeFilter(range), edits: how })
        : await this.#readAndWrite(fence, range);
    return { ...written, milliseconds: performance.now() - startedAt - this.#stagingMilliseconds };
  }

  /** The quick way, in which no document leaves the server. */
  async #writeUnread(fence: Fence, batch: Batch): Promise<{ changed: number }> {
    if (!fence.atomic && !this.rehearsal.hasBegun) {
      if (!(await this.#firstInNeed(fence, this.#collection, batch))) return { changed: 0 };
      await this.#rehearse(fence, batch);
    }
    return { changed: await this.#apply(fence, batch) };
  }

  async #readAndWrite(fence: Fence, range: Range): Promise<Omit<Written, "milliseconds">> {
    const { documents, edits, stoppedAt } = await this.#read(fence, range);
    if (documents.length === 0) return { changed: 0 };
    const batch: Batch = { scope: { _id: { $in: documents.map(idOf) } }, edits };
    const mayBeHalfChanged = this.#lossy && !fence.atomic;
    const originals = mayBeHalfChanged
      ? await withoutHalfChanged(this.#store, fence, this.#journal, documents)
      : documents;
    const save = (forecast: Forecast): Promise<void> =>
      saveDocuments(this.#store, fence, this.#journal, this.#change.collection, originals, forecast);

    if (this.#sharded) await this.#requireDistinctIds(fence, batch, documents);
    if (!fence.atomic && (this.#lossy || !this.rehearsal.hasBegun)) {
      const expected = await this.#rehearse(fence, batch);
      if (this.#lossy) await save(expected);
    }
    await this.#apply(fence, batch);
    if (this.#lossy)
      await save({ after: await fingerprintsOf(this.#collection, batch.scope, fence.session), partway: [] });
    return { changed: documents.length, stoppedAt };
  }

  async #read({ session }: Fence, range: Range): Promise<Reading> {
    const { how, filter, arrayFilters } = this.#change;
    const made: Edit[] = [];
    const reading: Reading = { documents: [], edits: typeof how === "function" ? made : how };
    const deadline = performance.now() + longestReadMilliseconds;
    let bytes = 0;
    for await (const document of findRaw(this.#collection, { $and: [rangeFilter(range), filter] }, session)) {
      reading.documents.push(document);
      if (typeof how === "function") {
        const update = await how(BSON.deserialize(document));
        made.push({ filter: { $and: [{ _id: { $eq: idOf(document) } }, filter] }, update, arrayFilters });
      }
      bytes += document.length;
      if (bytes >= batchBytes || performance.now() > deadline) return { ...reading, stoppedAt: idBytesOf(document) };
    }
    return reading;
  }

  /** Shards do not keep `_id` unique between them, and documents are saved and named by it. */
  async #requireDistinctIds({ session }: Fence, { scope }: Batch, documents: Uint8Array[]): Promise<void> {
    if ((await this.#collection.countDocuments(scope, { session })) === new Set(documents.map(keyOf)).size) return;
    throw new Error(`documents on different shards of ${this.#change.collection} have the same _id.`);
  }

  async #apply(fence: Fence, batch: Batch): Promise<number> {
    const { matchedCount, modifiedCount } = await this.#send(fence, this.#collection, batch);
    const mayBeLeft = matchedCount > 0 || this.#lossy;
    const left = mayBeLeft ? await this.#firstInNeed(fence, this.#collection, batch) : null;
    if (left && fence.atomic) throw this.#stillMatches(left);
    // Without a snapshot, this may be what an old pod wrote a moment ago, which is the sweep's business.
    if (left) await this.#rehearse(fence, batch);
    return modifiedCount;
  }

  /** Fails if the batch would, and returns what a lossy batch will make of the documents. */
  async #rehearse(fence: Fence, batch: Batch): Promise<Forecast> {
    const forecast: Forecast = { after: new Map(), partway: [] };
    if (batch.edits !== "delete") {
      const startedAt = performance.now();
      const copies = await this.rehearsal.stage(fence, { $and: [batch.scope, this.#change.filter] });
      this.#stagingMilliseconds += performance.now() - startedAt;
      // A script's statements each go to one document, so they cannot leave one half changed.
      const leading = this.#lossy && Array.isArray(this.#change.how) ? batch.edits.slice(0, -1) : [];
      for (const edit of leading) {
        await this.#send(fence, copies, { ...batch, edits: [edit] });
        forecast.partway.push(await fingerprintsOf(copies, {}, fence.session));
      }
      await this.#send(fence, copies, { ...batch, edits: batch.edits.slice(leading.length) });
      const left = await this.#firstInNeed(fence, copies, batch);
      if (left) {
        await this.#journal.write(fence, {}); // Throws if it was the guard that held the statements back.
        throw this.#stillMatches(left);
      }
      if (this.#lossy) forecast.after = await fingerprintsOf(copies, {}, fence.session);
    }
    await this.#journal.markTouched(fence, this.#lossy);
    return forecast;
  }

  #send({ guard, session }: Fence, collection: Collection, { scope, edits }: Batch) {
    const hint = { _id: 1 };
    // An edit made for one document names it already.
    const scopes = typeof this.#change.how === "function" ? [] : [scope];
    const within = (filter: object): Document => guard({ $and: [...scopes, filter] });
    const statements: AnyBulkWriteOperation[] =
      edits === "delete"
        ? [{ deleteMany: { filter: within(this.#change.filter), hint } }]
        : edits.map(({ filter, ...edit }) => ({ updateMany: { ...edit, filter: within(filter), hint } }));
    return collection.bulkWrite(statements, { session });
  }

  #firstInNeed({ session }: Fence, collection: Collection, { scope }: Batch): Promise<Document | null> {
    const options = { session, hint: { _id: 1 }, projection: { _id: 1 } };
    return collection.findOne({ $and: [scope, this.#change.filter] }, options);
  }

  #stillMatches({ _id }: Document): Error {
    const { collection, filter } = this.#change;
    return new Error(
      `the document ${toExtendedJson(_id)} in ${collection} still matches ${toExtendedJson(filter)} after its ` +
        "change. The filter must match only documents that still need it, or a rerun would change them twice.",
    );
  }
}

// Changes the documents of one batch, and proves that none of them needs the change any more.
import { type AnyBulkWriteOperation, BSON, type Collection, type Document } from "mongodb";
import { idBytesOf, idOf, toExtendedJson } from "../documents.ts";
import type { Journal } from "../run/journal.ts";
import { collationOf } from "../state/collections.ts";
import type { Fence } from "../state/lease.ts";
import type { Store } from "../state/store.ts";
import type { Change, Edit } from "./change.ts";
import { findRaw, type Range, rangeFilter } from "./ranges.ts";
import { batchBytes, type Fingerprints, fingerprintsOf, saveDocuments } from "./saved.ts";

export interface Written {
  changed: number;
  /** How long the work on the documents took. */
  milliseconds: number;
  /** Set where the batch was cut short to bound its memory. */
  stoppedAt?: Uint8Array;
}

/** The part of the collection that a batch covers, and the statements that change it. */
interface Batch {
  scope: Document;
  edits: Edit[] | "delete";
}

export class BatchWriter {
  readonly #store: Store;
  readonly #journal: Journal;
  readonly #change: Change;
  readonly #lossy: boolean;
  readonly #collection: Collection;
  #rehearsed = false;

  constructor(store: Store, journal: Journal, change: Change, lossy: boolean) {
    this.#store = store;
    this.#journal = journal;
    this.#change = change;
    this.#lossy = lossy;
    this.#collection = store.db.collection(change.collection);
  }

  async write(fence: Fence, range: Range): Promise<Written> {
    const { how } = this.#change;
    const startedAt = performance.now();
    const written =
      Array.isArray(how) && !this.#lossy
        ? await this.#writeUnread(fence, { scope: rangeFilter(range), edits: how })
        : await this.#readAndWrite(fence, range);
    return { ...written, milliseconds: performance.now() - startedAt };
  }

  /** The quick way, in which no document leaves the server. */
  async #writeUnread(fence: Fence, batch: Batch): Promise<{ changed: number }> {
    if (!fence.atomic && !this.#rehearsed) {
      if (!(await this.#firstInNeed(fence, this.#collection, batch))) return { changed: 0 };
      await this.#rehearse(fence, batch);
    }
    return { changed: await this.#apply(fence, batch) };
  }

  async #readAndWrite(fence: Fence, range: Range): Promise<Omit<Written, "milliseconds">> {
    const { documents, stoppedAt } = await this.#read(fence, range);
    if (documents.length === 0) return { changed: 0 };
    const batch = { scope: { _id: { $in: documents.map(idOf) } } as Document, edits: await this.#editsFor(documents) };
    const save = (after: Fingerprints): Promise<void> =>
      saveDocuments(this.#store, fence, this.#journal, this.#change.collection, documents, after);

    if (!fence.atomic && (this.#lossy || !this.#rehearsed)) {
      const expected = await this.#rehearse(fence, batch);
      if (this.#lossy) await save(expected);
    }
    await this.#apply(fence, batch);
    if (this.#lossy) await save(await fingerprintsOf(this.#collection, batch.scope, fence.session));
    return { changed: documents.length, stoppedAt };
  }

  async #read({ session }: Fence, range: Range): Promise<{ documents: Uint8Array[]; stoppedAt?: Uint8Array }> {
    const documents: Uint8Array[] = [];
    let bytes = 0;
    const matching = { $and: [rangeFilter(range), this.#change.filter] };
    for await (const document of findRaw(this.#collection, matching, session)) {
      documents.push(document);
      bytes += document.length;
      if (bytes >= batchBytes) return { documents, stoppedAt: idBytesOf(document) };
    }
    return { documents };
  }

  async #editsFor(documents: Uint8Array[]): Promise<Batch["edits"]> {
    const { how, filter, arrayFilters } = this.#change;
    if (typeof how !== "function") return how;
    const edits: Edit[] = [];
    for (const document of documents) {
      const update = await how(BSON.deserialize(document));
      edits.push({ filter: { $and: [{ _id: { $eq: idOf(document) } }, filter] }, update, arrayFilters });
    }
    return edits;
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

  /**
   * A standalone server cannot take a batch back, so the batch is first tried on a copy.
   * Returns what the documents will be.
   */
  async #rehearse(fence: Fence, batch: Batch): Promise<Fingerprints> {
    const { db, prefix } = this.#store;
    let outcome: Fingerprints = new Map();
    if (batch.edits !== "delete") {
      const name = `${prefix}_migrations_rehearsal`;
      const collation = await collationOf(db, this.#change.collection);
      await db.dropCollection(name);
      const copy = await db.createCollection(name, collation && { collation });
      try {
        const stages = [{ $match: { $and: [batch.scope, this.#change.filter] } }, { $out: name }];
        await this.#collection.aggregate(stages, { hint: { _id: 1 }, session: fence.session }).toArray();
        await this.#send(fence, copy, batch);
        const left = await this.#firstInNeed(fence, copy, batch);
        // This throws first if the lease ran out, in which case the guard held the statements back.
        await this.#journal.write(fence, {});
        if (left) throw this.#stillMatches(left);
        if (this.#lossy) outcome = await fingerprintsOf(copy, {}, fence.session);
      } finally {
        await copy.drop();
      }
    }
    this.#rehearsed = true;
    await this.#journal.markTouched(fence, this.#lossy);
    return outcome;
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

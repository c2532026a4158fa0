// Changes the documents of one batch, and proves that none of them needs the change any more.
import { type AnyBulkWriteOperation, BSON, type Collection, type Document } from "mongodb";
import { idBytesOf, idOf, toExtendedJson } from "../documents.ts";
import type { Run } from "../run/context.ts";
import type { Journal } from "../run/journal.ts";
import { isSharded } from "../state/cluster.ts";
import type { Fence } from "../state/lease.ts";
import type { Change, Edit } from "./change.ts";
import { whyNotCopied } from "./copies.ts";
import { findRaw, type Range, rangeFilter } from "./ranges.ts";
import { mostRereads, type ReadDocument, readForWriting, sameId, sameIds } from "./reading.ts";
import { Rehearsal } from "./rehearsal.ts";
import {
  batchBytes,
  forgetDocuments,
  keyOf,
  type Results,
  readResults,
  saveDocuments,
  withoutHalfChanged,
} from "./saved.ts";
import { withStoredTypes } from "./stored-types.ts";
import { swapEach } from "./swaps.ts";
import type { UndoCheck } from "./undoable.ts";
import { endsMatch } from "./updates.ts";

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

/** A batch whose documents were read. A script's function makes one edit for each, in the same order. */
interface Reading extends Batch, Pick<Written, "stoppedAt"> {
  documents: ReadDocument[];
}

interface Attempt extends Pick<Written, "changed"> {
  /** The documents that someone else changed between the read and the write, which left them alone. */
  missed: Uint8Array[];
}

/** A slow function in a script must not hold a transaction open for long. */
const longestReadMilliseconds = 1000;

export class BatchWriter {
  readonly rehearsal: Rehearsal;
  readonly #run: Run;
  readonly #journal: Journal;
  readonly #change: Change;
  readonly #undoCheck?: UndoCheck;
  readonly #collection: Collection;
  readonly #isProvenDone: boolean;
  /** Mostly a fixed cost, which must not be taken for a reason to shrink the batches. */
  #stagingMilliseconds = 0;

  /** A lossy change comes with an `undoCheck`. */
  constructor(run: Run, journal: Journal, change: Change, undoCheck?: UndoCheck) {
    this.#run = run;
    this.#journal = journal;
    this.#change = change;
    this.#undoCheck = undoCheck;
    this.#collection = run.store.db.collection(change.collection);
    const { how, filter } = change;
    this.#isProvenDone =
      Array.isArray(how) && how.length === 1 && how[0]?.filter === filter && endsMatch(filter, how[0].update);
    this.rehearsal = new Rehearsal(run.store, this.#collection);
  }

  async write(fence: Fence, range: Range): Promise<Written> {
    const { how } = this.#change;
    const startedAt = performance.now();
    this.#stagingMilliseconds = 0;
    const written =
      Array.isArray(how) && !this.#undoCheck
        ? await this.#writeUnread(fence, { scope: rangeFilter(range), edits: how })
        : await this.#readAndWrite(fence, rangeFilter(range));
    return { ...written, milliseconds: performance.now() - startedAt - this.#stagingMilliseconds };
  }

  /** The quick way, in which no document leaves the server. */
  async #writeUnread(fence: Fence, batch: Batch): Promise<{ changed: number }> {
    if (!fence.atomic && !this.rehearsal.hasBegun) {
      if (!(await this.#firstInNeed(fence, this.#collection, batch))) return { changed: 0 };
      await this.#rehearse(fence, batch);
    }
    const { matchedCount, modifiedCount } = await this.#send(fence, this.#collection, batch);
    if (matchedCount > 0 && !this.#isProvenDone) await this.#requireDone(fence, batch);
    return { changed: modifiedCount };
  }

  async #readAndWrite(fence: Fence, scope: Document): Promise<Omit<Written, "milliseconds">> {
    const reading = await this.#read(fence, scope);
    let { changed, missed } = await this.#attempt(fence, reading);
    for (const document of missed) changed += await this.#reread(fence, document);
    return { changed, stoppedAt: reading.stoppedAt };
  }

  /** One document at a time, which gives its other writer the least time to come between again. */
  async #reread(fence: Fence, document: Uint8Array): Promise<number> {
    for (let turn = 0; turn < mostRereads; turn++) {
      this.#run.signal.throwIfAborted();
      await fence.extend();
      const { changed, missed } = await this.#attempt(fence, await this.#read(fence, sameId(document)));
      if (missed.length === 0) return changed;
    }
    throw new Error(
      `the document ${toExtendedJson(idOf(document))} in ${this.#change.collection} was changed by another writer ` +
        `each of the ${mostRereads} times that it was read, so it is left as it is. Run again when it is less busy.`,
    );
  }

  async #read(fence: Fence, scope: Document): Promise<Reading> {
    const { how, filter, arrayFilters } = this.#change;
    const documents: ReadDocument[] = [];
    const made: Edit[] = [];
    const deadline = performance.now() + longestReadMilliseconds;
    let size = 0;
    let stoppedAt: Uint8Array | undefined;
    for await (const document of readForWriting(fence, this.#collection, { $and: [scope, filter] })) {
      const { bytes } = document;
      documents.push(document);
      if (typeof how === "function") {
        const update = withStoredTypes(await how(BSON.deserialize(bytes)), bytes);
        made.push({ filter: { $and: [sameId(bytes), filter] }, update, arrayFilters });
      }
      size += bytes.length;
      if (size < batchBytes && performance.now() <= deadline) continue;
      stoppedAt = idBytesOf(bytes);
      break;
    }
    return { documents, scope: sameIds(bytesOf(documents)), edits: typeof how === "function" ? made : how, stoppedAt };
  }

  async #attempt(fence: Fence, reading: Reading): Promise<Attempt> {
    if (reading.documents.length === 0) return { changed: 0, missed: [] };
    const { session } = fence;
    const obstacle =
      (await this.#undoCheck?.(reading.scope, bytesOf(reading.documents), session)) ??
      (await whyNotCopied(this.#run.store.db, this.#change, reading.scope, { session }));
    if (obstacle) throw new Error(obstacle);
    if (fence.atomic) return this.#writeInTransaction(fence, reading);
    return this.#undoCheck ? this.#swapUnchanged(fence, reading) : this.#editUnchanged(fence, reading);
  }

  async #writeInTransaction(fence: Fence, reading: Reading): Promise<Attempt> {
    const documents = bytesOf(reading.documents);
    if (isSharded(this.#run.server)) await this.#requireDistinctIds(fence, reading, documents);
    await this.#send(fence, this.#collection, reading);
    await this.#requireDone(fence, reading);
    if (this.#undoCheck) {
      const results = await readResults(this.#collection, reading.scope, fence.session);
      await saveDocuments(this.#run.store, fence, this.#journal, this.#change, documents, results);
    }
    return { changed: documents.length, missed: [] };
  }

  /** A script's edits without a transaction: each is made only if its document is as the script saw it. */
  async #editUnchanged(fence: Fence, reading: Reading): Promise<Attempt> {
    const { documents, scope } = reading;
    if (!this.rehearsal.hasBegun) await this.#rehearse(fence, reading);
    const edits = (reading.edits as Edit[]).map((edit, index) => ({
      ...edit,
      filter: { $and: [edit.filter, documents[index]?.unchanged] },
    }));
    const { matchedCount: changed } = await this.#send(fence, this.#collection, { scope, edits });
    if (changed === 0) return { changed, missed: bytesOf(documents) };
    await this.#requireDone(fence, reading);
    if (changed === documents.length) return { changed, missed: [] };
    const stillInNeed = findRaw(this.#collection, { $and: [scope, this.#change.filter] }, fence.session);
    return { changed, missed: await stillInNeed.map(idBytesOf).toArray() };
  }

  /**
   * A lossy change without a transaction. It is made on copies, and each result then replaces its unchanged original
   * in one write. So what is saved is exactly what was taken, and a later write by someone else is never taken for ours.
   */
  async #swapUnchanged(fence: Fence, reading: Reading): Promise<Attempt> {
    const { store } = this.#run;
    let results: Results = new Map();
    if (reading.edits !== "delete") {
      const copies = await this.#rehearse(fence, reading);
      results = await readResults(copies, reading.scope, fence.session);
      if (results.size !== reading.documents.length) throw new Error(`${copies.collectionName} lost some copies.`);
    }
    const originals = await withoutHalfChanged(store, fence, this.#journal, bytesOf(reading.documents));
    await this.#journal.markTouched(fence, true);
    await saveDocuments(store, fence, this.#journal, this.#change, originals, results);

    const swaps = reading.documents.map((document) => ({ ...document, next: results.get(keyOf(document.bytes)) }));
    const unwritten = (await swapEach(fence, this.#collection, swaps)).filter(({ written }) => !written);
    // After an error such as a lost connection the write may have landed, so its saved document stays.
    const missed = new Set(bytesOf(unwritten.filter(({ error }) => !error)));
    await forgetDocuments(
      store,
      fence,
      this.#journal,
      originals.filter((original) => missed.has(original)),
    );
    const failed = unwritten.find(({ error }) => error);
    if (failed) throw failed.error;
    return { changed: swaps.length - missed.size, missed: [...missed] };
  }

  /** Shards do not keep `_id` unique between them, and documents are saved and named by it. */
  async #requireDistinctIds({ session }: Fence, { scope }: Batch, documents: Uint8Array[]): Promise<void> {
    if ((await this.#collection.countDocuments(scope, { session })) === new Set(documents.map(keyOf)).size) return;
    throw new Error(`documents on different shards of ${this.#change.collection} have the same _id.`);
  }

  async #requireDone(fence: Fence, batch: Batch | Reading): Promise<void> {
    const left = await this.#firstInNeed(fence, this.#collection, batch);
    if (left && fence.atomic) throw this.#stillMatches(left);
    // Without a snapshot, this may be what an old pod wrote a moment ago, which is no fault of the change.
    if (left) await this.#rehearse(fence, batch);
  }

  /** Makes the change on copies, and returns their collection. Fails if the batch would. */
  async #rehearse(fence: Fence, batch: Batch | Reading): Promise<Collection> {
    const startedAt = performance.now();
    const copies =
      "documents" in batch
        ? await this.rehearsal.stageDocuments(fence, bytesOf(batch.documents))
        : await this.rehearsal.stageMatching(fence, { $and: [batch.scope, this.#change.filter] });
    if (!("documents" in batch)) this.#stagingMilliseconds += performance.now() - startedAt;
    await this.#send(fence, copies, batch);
    const left = await this.#firstInNeed(fence, copies, batch);
    if (left) {
      await this.#journal.write(fence, {}); // Throws if it was the guard that held the statements back.
      throw this.#stillMatches(left);
    }
    if (!this.#undoCheck) await this.#journal.markTouched(fence, false);
    return copies;
  }

  #send({ guard, unflushed }: Fence, collection: Collection, { scope, edits }: Batch) {
    const hint = { _id: 1 };
    // An edit made for one document names it already.
    const scopes = typeof this.#change.how === "function" ? [] : [scope];
    const within = (filter: object): Document => guard({ $and: [...scopes, filter] });
    const statements: AnyBulkWriteOperation[] =
      edits === "delete"
        ? [{ deleteMany: { filter: within(this.#change.filter), hint } }]
        : edits.map(({ filter, ...edit }) => ({ updateMany: { ...edit, filter: within(filter), hint } }));
    return collection.bulkWrite(statements, unflushed);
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

function bytesOf(documents: ReadDocument[]): Uint8Array[] {
  return documents.map(({ bytes }) => bytes);
}

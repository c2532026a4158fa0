// A lossy step keeps each document's exact bytes in the database, since a Job's disk does not last.
import { Binary, type ClientSession, type Collection, type Document } from "mongodb";
import { idBytesOf } from "../documents.ts";
import { sha256 } from "../files/checksum.ts";
import type { Journal } from "../run/journal.ts";
import type { Fence } from "../state/lease.ts";
import type { SavedDocument, Store } from "../state/store.ts";
import type { Change } from "./change.ts";
import { findRaw } from "./ranges.ts";

/** How much of a batch is held in memory at once. */
export const batchBytes = 4 * 1024 * 1024;
/** A document may be 16 MB, and so may the entry that has to hold it and more. */
const entryBytes = 12 * 1024 * 1024;
const mostWalks = 999_999_999;

/** Documents as a step left them, by `keyOf`. */
export type Results = Map<string, Uint8Array>;

export function keyOf(document: Uint8Array): string {
  return sha256(idBytesOf(document)).slice(0, 32);
}

export async function readResults(collection: Collection, filter: Document, session: ClientSession): Promise<Results> {
  const results: Results = new Map();
  for await (const document of findRaw(collection, filter, session)) results.set(keyOf(document), document);
  return results;
}

/** A script's later walks sort first, so that a restore undoes them first. */
function entryIdOf({ work }: Journal, document: Uint8Array): string {
  return `${work.run}/${mostWalks - work.walks}/${keyOf(document)}`;
}

/** Leaves out what version 0.1.0 saved and then half changed: saving that again would overwrite the original. */
export async function withoutHalfChanged(
  { saved }: Store,
  { session }: Fence,
  journal: Journal,
  documents: Uint8Array[],
): Promise<Uint8Array[]> {
  const _id = { $in: documents.map((document) => entryIdOf(journal, document)) };
  const halves = new Set(await saved.distinct("partway", { _id }, { session }));
  return documents.filter((document) => !halves.has(sha256(document)));
}

export async function saveDocuments(
  { saved }: Store,
  { session, atomic }: Fence,
  journal: Journal,
  { collection, savesResults }: Change,
  documents: Uint8Array[],
  results: Results,
): Promise<void> {
  if (documents.length === 0) return;
  const entries = documents.flatMap((document): SavedDocument[] => {
    const _id = entryIdOf(journal, document);
    const result = results.get(keyOf(document));
    const entry = { _id, migration: journal.id, collection, after: result ? sha256(result) : null };
    if (savesResults && result && document.length + result.length <= entryBytes) {
      return [{ ...entry, before: new Binary(document), result: new Binary(result) }];
    }
    if (document.length <= entryBytes) return [{ ...entry, before: new Binary(document) }];
    const continuedIn = `rest/${_id}`;
    return [
      { ...entry, before: new Binary(document.subarray(0, entryBytes)), continuedIn },
      { ...entry, before: new Binary(document.subarray(entryBytes)), _id: continuedIn },
    ];
  });
  // Without a transaction, a batch is saved before its change, and so again if it is retried.
  const writes = entries.map((entry) =>
    atomic
      ? { insertOne: { document: entry } }
      : { replaceOne: { filter: { _id: entry._id }, replacement: entry, upsert: true } },
  );
  await saved.bulkWrite(writes, { session });
}

/** For documents that were saved, and then not changed after all. */
export async function forgetDocuments(
  { saved }: Store,
  { session, guard }: Fence,
  journal: Journal,
  documents: Uint8Array[],
): Promise<void> {
  if (documents.length === 0) return;
  const ids = documents.map((document) => entryIdOf(journal, document)).flatMap((id) => [id, `rest/${id}`]);
  await saved.deleteMany(guard({ _id: { $in: ids } }), { session });
}

export interface Saved extends Pick<SavedDocument, "collection" | "after" | "result" | "partway" | "restored"> {
  entryId: string;
  before: Uint8Array;
}

/** A query for the entries of one run, from the start or past one of them. */
export function entriesOfRun(run: string, afterEntry = `${run}/`): Document {
  return { _id: { $gt: afterEntry, $lt: `${run}0` } };
}

/** The next saved documents of a run. They all come from one walk, so no document is among them twice. */
export async function readSaved({ saved }: Store, run: string, limit: number, afterEntry?: string): Promise<Saved[]> {
  const walkOf = (entryId: string): string | undefined => entryId.split("/")[1];
  const batch: Saved[] = [];
  let bytes = 0;
  for await (const entry of saved.find(entriesOfRun(run, afterEntry), { sort: { _id: 1 }, limit })) {
    bytes += entry.before.length() + (entry.result?.length() ?? 0);
    const [first] = batch;
    if (first && (bytes > batchBytes || walkOf(first.entryId) !== walkOf(entry._id))) break;
    const rest = entry.continuedIn ? await saved.findOne({ _id: entry.continuedIn }) : null;
    const before = rest ? Buffer.concat([entry.before.value(), rest.before.value()]) : entry.before.value();
    batch.push({ ...entry, entryId: entry._id, before });
  }
  return batch;
}

// Many callers' writes in one command, with an outcome for each.
import { type Collection, type Document, MongoBulkWriteError, type WriteError } from "mongodb";
import { StoreUnavailableError } from "../store.ts";
import { answered, isPassing } from "./faults.ts";

const DUPLICATE_KEY = 11000;

export interface UpdateById {
  filter: { _id: string };
  update: Document;
}

/** Only where the server answered for each write, and made the others durable, is any of them known to be in. */
function refusalsOf(error: unknown, count: number): Map<number, WriteError> {
  if (!(error instanceof MongoBulkWriteError) || error.result.getWriteConcernError()) throw error;
  const refusals = new Map(error.result.getWriteErrors().map((refusal) => [refusal.index, refusal]));
  if (error.insertedCount + error.matchedCount + refusals.size !== count) throw error;
  return refusals;
}

function errorOf(refusal: WriteError): Error {
  const error = new Error(refusal.errmsg);
  return isPassing(refusal) ? new StoreUnavailableError(error) : error;
}

export async function insertAll(collection: Collection, documents: Document[]): Promise<(boolean | Error)[]> {
  try {
    await answered(collection.insertMany(documents, { ordered: false }));
    return documents.map(() => true);
  } catch (error) {
    const refusals = refusalsOf(error, documents.length);
    return documents.map((_, index) => {
      const refusal = refusals.get(index);
      return !refusal || refusal.code === DUPLICATE_KEY ? !refusal : errorOf(refusal);
    });
  }
}

/** Gives the number of documents that each update matched. */
export async function updateAll(
  collection: Collection<{ _id: string }>,
  updates: UpdateById[],
): Promise<(number | Error)[]> {
  try {
    const operations = updates.map((updateOne) => ({ updateOne }));
    const { matchedCount } = await answered(collection.bulkWrite(operations, { ordered: false }));
    if (matchedCount === updates.length) return updates.map(() => 1);
    if (matchedCount === 0) return updates.map(() => 0);
    // The server gives only the sum.
    const found = await answered(collection.distinct("_id", { _id: { $in: updates.map(({ filter }) => filter._id) } }));
    return updates.map(({ filter }) => Number(found.includes(filter._id)));
  } catch (error) {
    const refusals = refusalsOf(error, updates.length);
    return updates.map((_, index) => (refusals.has(index) ? errorOf(refusals.get(index) as WriteError) : 1));
  }
}

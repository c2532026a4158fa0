import type { ClientSession, Collection, Document, FindCursor } from "mongodb";
import { idOf } from "../documents.ts";

/** Each end is the BSON of `{ _id }`. A missing end is open. */
export interface Range {
  after?: Uint8Array;
  upTo?: Uint8Array;
}

export const byId = { hint: { _id: 1 }, sort: { _id: 1 } } as const;

/** A plain `$gt` matches only values of its operand's type and skips the rest. `$expr` compares across types. */
export function rangeFilter({ after, upTo }: Range): Document {
  const bounds = [];
  if (after) bounds.push({ $gt: ["$_id", { $literal: idOf(after) }] });
  if (upTo) bounds.push({ $lte: ["$_id", { $literal: idOf(upTo) }] });
  return bounds.length === 0 ? {} : { $expr: { $and: bounds } };
}

/** The matching documents in order of `_id`, as the bytes that the server holds. */
export function findRaw(collection: Collection, filter: Document, session?: ClientSession): FindCursor<Uint8Array> {
  return collection.find<Uint8Array & Document>(filter, { ...byId, session, raw: true });
}

import { BSON, type ClientSession, type Collection, type Document, type FindCursor } from "mongodb";
import { idOf } from "../documents.ts";

/** Each end is the BSON of `{ _id }`. A missing end is open. */
export interface Range {
  after?: Uint8Array;
  upTo?: Uint8Array;
}

export const byId = { hint: { _id: 1 }, sort: { _id: 1 } } as const;

/** The types that a plain `$gt` compares as the index does. A double is not among them, as it may be NaN. */
const plainTypes: number[] = (["objectId", "string", "int", "long", "date", "binData"] as const).map(
  (name) => BSON.BSONType[name],
);

/** The type of the `_id` in the BSON of `{ _id }`, if it is one of those. */
function plainTypeOf(end: Uint8Array | undefined): number | undefined {
  return plainTypes.find((type) => type === end?.[4]);
}

/**
 * A plain `$gt` matches only values of its operand's type and skips the rest, so it serves only between two ends of one
 * type. `$expr` compares across types, but the server has to evaluate it for each document.
 */
export function rangeFilter({ after, upTo }: Range): Document {
  if (after && upTo && plainTypeOf(after) && plainTypeOf(after) === plainTypeOf(upTo)) {
    return { _id: { $gt: idOf(after), $lte: idOf(upTo) } };
  }
  const bounds = [];
  if (after) bounds.push({ $gt: ["$_id", { $literal: idOf(after) }] });
  if (upTo) bounds.push({ $lte: ["$_id", { $literal: idOf(upTo) }] });
  return bounds.length === 0 ? {} : { $expr: { $and: bounds } };
}

/** The `_id` that ends the next batch. There is none for the last batch. */
export async function boundary(
  collection: Collection,
  after: Range["after"],
  size: number,
  session: ClientSession,
): Promise<Range["upTo"]> {
  const options = { ...byId, session, projection: { _id: 1 }, skip: size - 1, raw: true };
  const find = (filter: Document) => collection.findOne<Uint8Array & Document>(filter, options);
  // The plain query reads the index alone, but ends where the ids of its type do.
  const ofSameType = after && plainTypeOf(after) ? await find({ _id: { $gt: idOf(after) } }) : null;
  return ofSameType ?? (await find(rangeFilter({ after }))) ?? undefined;
}

/** The matching documents in order of `_id`, as the bytes that the server holds. */
export function findRaw(collection: Collection, filter: Document, session?: ClientSession): FindCursor<Uint8Array> {
  return collection.find<Uint8Array & Document>(filter, { ...byId, session, raw: true });
}

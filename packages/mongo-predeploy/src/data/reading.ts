// Reads documents so that a later write can tell whether someone else has changed them meanwhile.
import type { Collection, Document } from "mongodb";
import { embeddedIn, exactField, idOf } from "../documents.ts";
import type { Fence } from "../state/lease.ts";
import { byId, findRaw } from "./ranges.ts";

/** How often a document is read again because someone else keeps changing it. */
export const mostRereads = 200;

export interface ReadDocument {
  bytes: Uint8Array;
  /** A filter that matches this document for as long as it is unchanged. */
  unchanged: Document;
}

/**
 * A hash of the document, made by the server. Comparing with the document itself would not do: a collation takes "a"
 * for "A", and a large document would not fit in one statement with its update. The key string is needed because
 * `$toHashedIndexKey` alone takes 1.2 for 1.3, and the size tells a 32-bit integer from other numbers.
 */
const hash = {
  $concat: [
    { $toString: { $toHashedIndexKey: { $_internalKeyStringValue: { input: "$$ROOT" } } } },
    "/",
    { $toString: { $bsonSize: "$$ROOT" } },
  ],
};

/** The matching documents in order of `_id`. */
export async function* readForWriting(
  { atomic, session }: Fence,
  collection: Collection,
  filter: Document,
): AsyncGenerator<ReadDocument> {
  if (atomic) {
    // The server aborts a transaction that writes to a document which has changed since the transaction began.
    for await (const bytes of findRaw(collection, filter, session)) yield { bytes, unchanged: sameId(bytes) };
    return;
  }
  const options = { ...byId, session, raw: true, projection: { _id: 0, document: "$$ROOT", hash } };
  for await (const answer of collection.find<Uint8Array & Document>(filter, options)) {
    const bytes = embeddedIn(answer, "document");
    yield { bytes, unchanged: { ...sameId(bytes), $expr: { $eq: [hash, exactField(answer, "hash")] } } };
  }
}

export function sameId(document: Uint8Array): Document {
  return { _id: { $eq: idOf(document) } };
}

export function sameIds(documents: Uint8Array[]): Document {
  return { _id: { $in: documents.map(idOf) } };
}

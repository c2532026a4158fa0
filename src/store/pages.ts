// A page of documents with their total, from one query or from two.
import type { Collection, Query, StoredDocument } from "./store.ts";

export type Listing = Query<StoredDocument>;

export interface Page {
  items: StoredDocument[];
  total: number;
}

export async function readPage(documents: Collection<StoredDocument>, query: Listing): Promise<Page> {
  const [items, total] = await Promise.all([documents.find(query), documents.count(query.where, query.sort)]);
  return { items, total };
}

/** As both stores sort top-level fields: what is absent comes first. */
function byOrder(sort: Listing["sort"] = {}): (one: StoredDocument, other: StoredDocument) => number {
  const keys = Object.entries(sort) as ["_id", 1 | -1][];
  return (one, other) => {
    for (const [field, direction] of keys) {
      const [mine, theirs] = [one[field], other[field]];
      if (mine == null ? theirs != null : mine < theirs) return -direction;
      if (theirs == null ? mine != null : mine > theirs) return direction;
    }
    return 0;
  };
}

/** The page of two lists that share no document. However deep it lies, only `few` is read from its start. */
export async function mergedPage(
  query: Listing,
  many: (window: Listing) => Promise<Page>,
  few: (window: Listing) => Promise<Page>,
): Promise<Page> {
  const { skip = 0, limit, sort } = query;
  const fields = query.fields && ([...query.fields, ...Object.keys(sort ?? {})] as Listing["fields"]);
  const short = await few({ ...query, fields, skip: 0, limit: limit && skip + limit });
  // These come before the page even if all of the short list does too.
  const passed = Math.max(skip - short.items.length, 0);
  const long = await many({ ...query, fields, skip: passed, limit: limit && skip + limit - passed });
  const merged = [...long.items, ...short.items].sort(byOrder(sort));
  return { items: merged.slice(skip - passed).slice(0, limit), total: long.total + short.total };
}

// A page of documents with their total, from one query or from two.
import type { Collection, Query, StoredDocument, Where } from "./store.ts";

export type Listing = Query<StoredDocument>;

export interface Page {
  items: StoredDocument[];
  total: number;
}

/** Past this many, skipping costs more than waiting for the total to learn which end is nearer. */
const DEEP = 500;

/** Reads the documents that `wanted` names, in its order. */
export async function findInOrder<Document extends StoredDocument>(
  documents: Collection<Document>,
  wanted: readonly StoredDocument[],
  { fields, without }: Pick<Query<Document>, "fields" | "without">,
): Promise<Document[]> {
  if (fields?.length === 0) return wanted as Document[];
  const where = { _id: { $in: wanted.map(({ _id }) => _id) } } as Where<Document>;
  const found = new Map((await documents.find({ where, fields, without })).map((document) => [document._id, document]));
  return wanted.flatMap(({ _id }) => found.get(_id) ?? []);
}

/** The page's ids, which an index can give without the documents that are passed over being read. */
async function idsOf(
  documents: Collection<StoredDocument>,
  query: Listing,
  counting: Promise<number>,
): Promise<StoredDocument[]> {
  const { where, sort, skip = 0, limit } = query;
  const total = skip > DEEP && limit && sort?._id ? await counting : Number.POSITIVE_INFINITY;
  if (skip < total / 2) return documents.find({ where, sort, skip, limit, fields: [] });
  const end = Math.min(skip + (limit ?? 0), total);
  const backwards = Object.fromEntries(
    Object.entries(sort ?? {}).map(([field, direction]) => [field, direction === 1 ? -1 : 1] as const),
  );
  const window = { skip: total - end, limit: Math.max(end - skip, 0) };
  return (await documents.find({ where, sort: backwards, ...window, fields: [] })).reverse();
}

export async function readPage(documents: Collection<StoredDocument>, query: Listing): Promise<Page> {
  const counting = documents.count(query.where, query.sort);
  const [ids, total] = await Promise.all([idsOf(documents, query, counting), counting]);
  return { items: await findInOrder(documents, ids, query), total };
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

// The port's collection on MongoDB. A round trip costs more than the work in it, so the calls of a turn are batched.
import type { Document, Collection as MongoCollection, Sort } from "mongodb";
import { createBatcher } from "../batcher.ts";
import type { Collection, DocumentSize, Query, StoredDocument, Where } from "../store.ts";
import { insertAll, type UpdateById, updateAll } from "./bulk.ts";
import type { ReadById, Source } from "./by-id.ts";
import { answered } from "./faults.ts";
import { toFilter } from "./filter.ts";

const MAX_SORTED_IN_MEMORY = 200;

function projection({ fields, without }: Query<StoredDocument>): Document | undefined {
  if (fields) return Object.fromEntries(["_id", ...fields].map((field) => [field, 1]));
  return without && Object.fromEntries(without.map((field) => [field, 0]));
}

function searchesSeveralFields({ $and = [], $or = [] }: Where<StoredDocument>): boolean {
  const searches = $or.flatMap(Object.values).filter((condition) => condition.$includes !== undefined);
  return searches.length > 1 || $and.some(searchesSeveralFields);
}

/**
 * MongoDB cannot search several fields within an index. It would fetch each document in the index's order, which takes
 * three times as long as reading them as they lie and keeping the first few. A key that no index has makes it do that.
 */
function sortOf({ where, sort, skip = 0, limit = Number.POSITIVE_INFINITY }: Query<StoredDocument>): Sort | undefined {
  const scans = sort && skip + limit <= MAX_SORTED_IN_MEMORY && searchesSeveralFields(where);
  return (scans ? { ...sort, unindexed: 1 } : sort) as Sort | undefined;
}

function updateOf(changes: object): Document {
  const update: Document = {};
  for (const [field, value] of Object.entries(changes)) {
    const operator = value === undefined ? "$unset" : "$set";
    update[operator] = { ...update[operator], [field]: value === undefined ? "" : value };
  }
  return update;
}

export function createCollection(source: Source, readById: ReadById): Collection<StoredDocument> {
  const { collection, shared } = source;
  const filter = (where: object): Document => toFilter(where, shared);
  const byTextId = collection as unknown as MongoCollection<StoredDocument>;
  const updateById = createBatcher((updates: UpdateById[]) => updateAll(byTextId, updates));

  async function find(query: Query<StoredDocument>, selected = projection(query)): Promise<StoredDocument[]> {
    const { where, skip, limit } = query;
    if (limit === 0) return [];
    const options = { sort: sortOf(query), skip, limit, projection: selected };
    // Without a batch size the server sends 101 documents and waits to be asked for more. It never sends over 16 MB.
    const cursor = collection.find(filter(where), { ...options, batchSize: limit ? limit + 1 : 1_000_000 });
    const documents: Document[] = await answered(cursor.toArray());
    if (shared) for (const document of documents) document._id = String(document._id);
    return documents as StoredDocument[];
  }

  return {
    find: (query) => find(query),
    sizes: (query) => find(query, { bytes: { $bsonSize: "$$ROOT" } }) as Promise<DocumentSize[]>,
    insert: createBatcher((documents: Document[]) => insertAll(collection, documents)),
    get: (id) => readById({ source, id }),
    count: async (where) => answered(collection.countDocuments(filter(where))),
    put: async (document) => {
      await answered(byTextId.replaceOne({ _id: document._id }, document, { upsert: true }));
    },
    update: async (where, changes) => {
      const { _id } = where;
      const update = updateOf(changes);
      if (typeof _id !== "string") return (await answered(collection.updateMany(filter(where), update))).matchedCount;
      if (!shared && Object.keys(where).length === 1) return updateById({ filter: { _id }, update });
      // The driver retries a write to one document by itself, and the server sees that it is applied once.
      return (await answered(collection.updateOne(filter(where), update))).matchedCount;
    },
    delete: async (where) => {
      const method = typeof where._id === "string" ? "deleteOne" : "deleteMany";
      return (await answered(collection[method](filter(where)))).deletedCount;
    },
  };
}

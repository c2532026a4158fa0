import type { CollationOptions, Db, Document } from "mongodb";
import { entriesOf, toExtendedJson } from "../documents.ts";
import type { IndexDefinition } from "../files/definition.ts";
import { shorten } from "../format.ts";

export interface Duplicates {
  /** How many key values are held by more than one document. */
  keys: number;
  examples: { key: string; documents: number }[];
}

/** What would fail the build of a unique index. A missing field counts as null, and each array element as a key. */
export async function duplicatesOf(db: Db, { collection, key, options = {} }: IndexDefinition): Promise<Duplicates> {
  const fields = entriesOf(key).map(([field]) => field);
  const parents = fields.flatMap((field) =>
    field.split(".").map((_name, end, names) => names.slice(0, end + 1).join(".")),
  );
  const stages: Document[] = [
    { $match: options.partialFilterExpression ?? {} },
    { $match: options.sparse ? { $or: fields.map((field) => ({ [field]: { $exists: true } })) } : {} },
    ...[...new Set(parents)].map((path) => ({ $unwind: { path: `$${path}`, preserveNullAndEmptyArrays: true } })),
    // One document may repeat a key within its own arrays.
    { $group: { _id: { document: "$_id", key: fields.map((field) => ({ $ifNull: [`$${field}`, null] })) } } },
    { $group: { _id: "$_id.key", documents: { $sum: 1 } } },
    { $match: { documents: { $gt: 1 } } },
    { $facet: { total: [{ $count: "keys" }], examples: [{ $sort: { documents: -1, _id: 1 } }, { $limit: 3 }] } },
  ];
  const collation = options.collation as CollationOptions | undefined;
  const found = await db.collection(collection).aggregate(stages, { collation, allowDiskUse: true }).next();
  const examples: { _id: unknown[]; documents: number }[] = found?.examples ?? [];
  return {
    keys: found?.total[0]?.keys ?? 0,
    examples: examples.map(({ _id, documents }) => ({
      key: shorten(toExtendedJson(new Map(fields.map((field, index) => [field, _id[index]])))),
      documents,
    })),
  };
}

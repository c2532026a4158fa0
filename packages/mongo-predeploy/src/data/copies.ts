// The queries of a rename, in which one field is a copy of another.
import type { CountDocumentsOptions, Db, Document } from "mongodb";
import { toExtendedJson } from "../documents.ts";
import { count } from "../format.ts";
import type { Change, Edit } from "./change.ts";

/** Matches the documents that have the field, and not the same value in its copy. */
export function lackingCopy(field: string, copy: string): Document {
  const both = [`$${field}`, `$${copy}`];
  // A collation can take "a" for "A". The hashes differ then, but they alone would take 1.2 for 1.3.
  const hashes = both.map((value) => ({ $toHashedIndexKey: value }));
  return { [field]: { $exists: true }, $expr: { $or: [{ $ne: both }, { $ne: hashes }] } };
}

/** Gives the field its copy's value, in the documents that have only the copy. */
export function copyingBack(field: string, copy: string): Edit {
  return {
    filter: { [field]: { $exists: false }, [copy]: { $exists: true } },
    update: [{ $set: { [field]: `$${copy}` } }],
  };
}

/** Why the change may not go ahead, if a document in the scope would lose a value that has no copy. */
export async function whyNotCopied(
  db: Db,
  { collection, filter, copiedTo = {} }: Change,
  scope: Document = {},
  options: Pick<CountDocumentsOptions, "session"> = {},
): Promise<string | undefined> {
  for (const [field, copy] of Object.entries(copiedTo)) {
    const lacking = { $and: [scope, filter, lackingCopy(field, copy)] };
    const first = await db.collection(collection).findOne(lacking, { ...options, projection: { _id: 1 } });
    if (!first) continue;
    const documents = count(await db.collection(collection).countDocuments(lacking, options), "document");
    return (
      `${copy} is not a copy of ${field} in ${documents} of ${collection}, such as ${toExtendedJson(first._id)}. ` +
      "Give both fields the right value there, and run again."
    );
  }
  return undefined;
}

import type { CollationOptions, Collection, CollectionInfo, Db } from "mongodb";
import { ignoring, ServerCode } from "../errors.ts";

export function describeCollection(db: Db, name: string): Promise<CollectionInfo | null> {
  return db.listCollections({ name }, { nameOnly: false }).next();
}

/** The collection's default collation, which its indexes and queries inherit. */
export async function collationOf(db: Db, name: string): Promise<CollationOptions | undefined> {
  return (await describeCollection(db, name))?.options?.collation;
}

/** A transaction that spans shards cannot create a collection, so ours are made beforehand. */
export async function ensureCollection({
  db,
  collectionName,
}: Pick<Collection, "db" | "collectionName">): Promise<void> {
  if (await describeCollection(db, collectionName)) return;
  await db.createCollection(collectionName).catch(ignoring(ServerCode.namespaceExists));
}

import type { Db } from "mongodb";
import { decodeExactly, entriesOf, fieldOf, type OrderedDocument, toExtendedJson } from "../documents.ts";
import { ignoring, ServerCode } from "../errors.ts";
import { collationOf } from "../state/collections.ts";

export interface IndexShape {
  name: string;
  key: OrderedDocument;
  options?: Record<string, unknown>;
}

export interface LiveIndex extends IndexShape {
  options: Record<string, unknown>;
  /** False while it is being built. A plain `listIndexes` does not tell. */
  ready: boolean;
  /** What an index on this collection gets if it declares no collation. */
  defaultCollation?: object;
}

/** What the server adds by itself, and does not count when it compares two indexes. */
const bookkeeping = ["v", "ns", "key", "name", "background", "textIndexVersion", "2dsphereIndexVersion"];

/** Every index but the one on `_id`. A collection that does not exist has none. */
export async function listIndexes(db: Db, collection: string): Promise<LiveIndex[]> {
  const [reply, defaultCollation] = await Promise.all([
    db
      .command({ listIndexes: collection, includeBuildUUIDs: true }, { fieldsAsRaw: { firstBatch: true } })
      .catch(ignoring(ServerCode.namespaceNotFound)),
    collationOf(db, collection),
  ]);
  const listed: Uint8Array[] = reply?.cursor.firstBatch ?? [];
  return listed
    .map(decodeExactly)
    .map((entry) => {
      const specification = fieldOf(entry, "spec") ?? entry;
      return {
        name: String(fieldOf(specification, "name")),
        key: fieldOf(specification, "key") as OrderedDocument,
        options: Object.fromEntries(entriesOf(specification).filter(([name]) => !bookkeeping.includes(name))),
        ready: fieldOf(entry, "buildUUID") === undefined,
        defaultCollation,
      };
    })
    .filter(({ name, options }) => name !== "_id_" && !options.clustered);
}

export async function findIndex(db: Db, collection: string, name: string): Promise<LiveIndex | undefined> {
  return (await listIndexes(db, collection)).find((index) => index.name === name);
}

/** The index with some options replaced. `undefined` takes one away. */
export function withOptions<Index extends IndexShape>(index: Index, changes: object): Index {
  const options = Object.entries({ ...index.options, ...changes }).filter(([, value]) => value !== undefined);
  return { ...index, options: Object.fromEntries(options) };
}

export function describeIndex({ name, key, options = {} }: IndexShape): string {
  return `${name} ${toExtendedJson(key)}${Object.keys(options).length > 0 ? ` ${toExtendedJson(options)}` : ""}`;
}

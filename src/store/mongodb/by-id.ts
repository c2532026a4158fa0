// Reads by id. Those that are asked for together share one command, even if they are of several collections.
import type { Collection, Document } from "mongodb";
import { createBatcher } from "../batcher.ts";
import type { StoredDocument } from "../store.ts";
import { answered } from "./faults.ts";
import { toFilter } from "./filter.ts";

/** Tells which collection a document has come from. */
const SOURCE_FIELD = "_harness_source";

/** A request may name an id of megabytes. That can make a command too large, and fail every read that shares it. */
const LONGEST_SHARED_ID = 1024;

export interface Source {
  collection: Collection;
  /** Others write it too, and may give a document an ObjectId. */
  shared: boolean;
}

interface Wanted {
  source: Source;
  id: string;
}

export type ReadById = (wanted: Wanted) => Promise<StoredDocument | undefined>;

type Group = [source: Source, ids: Set<string>];

/** MongoDB looks a single id up without making a plan, but only if it is not given as a list. */
function filterOf([{ shared }, ids]: Group): Document {
  const filter = toFilter({ _id: { $in: [...ids] } }, shared);
  return filter._id.$in.length === 1 ? { _id: filter._id.$in[0] } : filter;
}

function read([first, ...others]: [Group, ...Group[]], batchSize: number): Promise<Document[]> {
  const [{ collection }] = first;
  if (others.length === 0) return collection.find(filterOf(first), { batchSize }).toArray();
  const unions = others.map((group, index) => ({
    $unionWith: {
      coll: group[0].collection.collectionName,
      pipeline: [{ $match: filterOf(group) }, { $set: { [SOURCE_FIELD]: index + 1 } }],
    },
  }));
  return collection.aggregate([{ $match: filterOf(first) }, ...unions], { batchSize }).toArray();
}

async function readAll(wanted: Wanted[]): Promise<(StoredDocument | undefined)[]> {
  const groups = new Map<Source, Set<string>>();
  for (const { source, id } of wanted) groups.set(source, (groups.get(source) ?? new Set<string>()).add(id));
  const sources = [...groups.keys()];
  const found = new Map<string, Document>();
  // A batch that is exactly full would leave the cursor open, at the cost of another round trip.
  const documents = await answered(read([...groups] as [Group, ...Group[]], wanted.length + 1));
  for (const { [SOURCE_FIELD]: at = 0, ...document } of documents) found.set(`${at} ${document._id}`, document);
  return wanted.map(({ source, id }) => {
    const document = found.get(`${sources.indexOf(source)} ${id}`);
    return document && { ...document, _id: id };
  });
}

export function createReadById(): ReadById {
  const readTogether = createBatcher(readAll);
  return (wanted) => {
    // An id may come from another writer's document. The driver would drop an absent one, and read the whole collection.
    if (typeof wanted.id !== "string") return Promise.resolve(undefined);
    if (wanted.id.length <= LONGEST_SHARED_ID) return readTogether(wanted);
    return readAll([wanted]).then(([document]) => document);
  };
}

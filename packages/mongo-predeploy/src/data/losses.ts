// Shows, without writing, what a change would take away.
import { createWriteStream } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Db, Document } from "mongodb";
import { decodeExactly, fieldOf, idOf, toExtendedJson } from "../documents.ts";
import { shorten } from "../format.ts";
import type { Change } from "./change.ts";
import { findRaw } from "./ranges.ts";
import { fieldsAtRisk, parentsAtRisk } from "./updates.ts";

export interface Loss {
  /** Null where the whole document is deleted or reshaped. */
  field: string | null;
  documents: number;
  /** As Extended JSON, cut short where long. */
  examples: { _id: string; value: string }[];
}

export async function lossesOf(db: Db, change: Change): Promise<Loss[]> {
  const collection = db.collection(change.collection);
  const losses: Loss[] = [];
  for (const risk of risksOf(change) ?? [undefined]) {
    const [field] = risk ?? [null];
    const filter = losing(change, risk && [risk]);
    const documents = await collection.countDocuments(filter);
    if (documents === 0) continue;
    const examples = (await findRaw(collection, filter).limit(3).toArray()).map((bytes) => ({
      _id: toExtendedJson(idOf(bytes)),
      value: shorten(toExtendedJson(valueAt(decodeExactly(bytes), field?.split(".") ?? []))),
    }));
    losses.push({ field, documents, examples });
  }
  return losses;
}

/** Writes the documents that would lose data to a new file, one after another, as `mongodump` does. */
export async function exportLosses(db: Db, change: Change, path: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const documents = findRaw(db.collection(change.collection), losing(change, risksOf(change)));
  await pipeline(documents, createWriteStream(path, { flags: "wx", mode: 0o600 }));
}

/** A field, and the condition under which the change takes its value. */
type Risk = [field: string, condition: Document];

/** `undefined` where any field may lose its value. */
function risksOf({ how }: Change): Risk[] | undefined {
  if (!Array.isArray(how)) return undefined;
  const lists = how.map(({ update }) => fieldsAtRisk(update));
  if (!lists.every((list) => list !== undefined)) return undefined;
  const isPlainValue = { $exists: true, $not: { $type: ["object", "array", "null"] } };
  const parents = how.flatMap(({ update }) => parentsAtRisk(update)).map((field): Risk => [field, isPlainValue]);
  return [...new Map([...parents, ...lists.flat().map((field): Risk => [field, { $exists: true }])])];
}

function losing({ filter }: Change, risks: Risk[] | undefined): Document {
  return risks ? { $and: [filter, { $or: risks.map(([field, condition]) => ({ [field]: condition })) }] } : filter;
}

function valueAt(value: unknown, path: string[]): unknown {
  const [name, ...rest] = path;
  if (name === undefined) return value;
  if (!Array.isArray(value)) return valueAt(fieldOf(value, name), rest);
  if (/^\d+$/.test(name)) return valueAt(value[Number(name)], rest);
  return value.map((element) => valueAt(element, path)).filter((found) => found !== undefined);
}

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
import { fieldsAtRisk } from "./updates.ts";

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
  for (const field of fieldsOf(change) ?? [null]) {
    const filter = losing(change, field === null ? undefined : [field]);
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
  const documents = findRaw(db.collection(change.collection), losing(change, fieldsOf(change)));
  await pipeline(documents, createWriteStream(path, { flags: "wx", mode: 0o600 }));
}

function fieldsOf({ how }: Change): string[] | undefined {
  if (!Array.isArray(how)) return undefined;
  const lists = how.map(({ update }) => fieldsAtRisk(update));
  return lists.every((list) => list !== undefined) ? [...new Set(lists.flat())] : undefined;
}

function losing({ filter }: Change, fields: string[] | undefined): Document {
  return fields ? { $and: [filter, { $or: fields.map((field) => ({ [field]: { $exists: true } })) }] } : filter;
}

function valueAt(value: unknown, path: string[]): unknown {
  const [name, ...rest] = path;
  if (name === undefined) return value;
  if (!Array.isArray(value)) return valueAt(fieldOf(value, name), rest);
  if (/^\d+$/.test(name)) return valueAt(value[Number(name)], rest);
  return value.map((element) => valueAt(element, path)).filter((found) => found !== undefined);
}

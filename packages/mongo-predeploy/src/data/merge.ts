// Undoes a step's change in a document that a service has written to since, and keeps what the service wrote.
import { BSON } from "mongodb";
import { decodeExactly, documentOf, entriesOf, fieldOf, isDocument } from "../documents.ts";

/** There is no telling where the old values belong. The message says why. */
export class MergeConflict extends Error {
  override name = "MergeConflict";
}

/** Takes the document before the step, as the step left it, and as it is now. */
export function mergeBack(before: Uint8Array, after: Uint8Array, now: Uint8Array): Uint8Array {
  const [old, left, current] = [before, after, now].map((bytes) => {
    const decoded = decodeExactly(bytes);
    if (Buffer.compare(BSON.serialize(decoded), bytes) === 0) return decoded;
    throw new MergeConflict("it was changed since, and holds a value that the driver cannot write back exactly");
  });
  return BSON.serialize(merge(old, left, current, []) as BSON.Document);
}

/** `undefined` stands for a missing field. */
function merge(before: unknown, after: unknown, now: unknown, path: string[]): unknown {
  if (isSame(before, after) || isSame(before, now)) return now;
  if (isSame(after, now)) return before;
  if (Array.isArray(before) && Array.isArray(after) && Array.isArray(now)) return mergeArray(before, after, now, path);
  // The service has replaced or removed the value itself, and its write is the newer one.
  if (![before, after, now].every(isDocument)) return now;

  const [old, left, current] = [new Map(entriesOf(before)), new Map(entriesOf(after)), new Map(entriesOf(now))];
  const fields = [...new Set([...current.keys(), ...old.keys()])].map((name): [string, unknown] => [
    name,
    merge(old.get(name), left.get(name), current.get(name), [...path, name]),
  ]);
  return documentOf(fields.filter(([, value]) => value !== undefined));
}

/** A position does not identify an element, since the service may have inserted, removed or sorted some. */
function mergeArray(before: unknown[], after: unknown[], now: unknown[], path: string[]): unknown[] {
  // Without a transaction, a killed runner can leave an array that the step never changed, or that is back already.
  if (startsWith(now, before) && !startsWith(after, before)) return now;
  if (startsWith(now, after)) return [...before, ...now.slice(after.length)];

  for (const name of ["_id", "id"]) {
    const [old, left, current] = [before, after, now].map((elements) => byField(elements, name));
    if (!old || !left || !current || !isSame([...old.keys()], [...left.keys()])) continue;
    return [...current].map(([id, element]) => merge(old.get(id), left.get(id), element, path));
  }
  throw new MergeConflict(`the array ${path.join(".")} was changed since, and its elements cannot be matched by an id`);
}

/** The elements by the value of one field, if that tells them all apart. */
function byField(elements: unknown[], name: string): Map<string, unknown> | undefined {
  const found = new Map(elements.map((element) => [textOf(fieldOf(element, name)), element]));
  return found.size === elements.length && !found.has(textOf(undefined)) ? found : undefined;
}

function startsWith(elements: unknown[], first: unknown[]): boolean {
  return isSame(first, elements.slice(0, first.length));
}

function isSame(left: unknown, right: unknown): boolean {
  return textOf(left) === textOf(right);
}

function textOf(value: unknown): string {
  return value === undefined ? "" : Buffer.from(BSON.serialize({ value })).toString("latin1");
}

// Reading a conversation's facts from its entries, for what its folded state does not hold.
import { parseJson } from "../common/exact-json.ts";
import { giveWay } from "../common/pace.ts";
import { entryAt, type Place, placeAt, type Span } from "../domain/branches.ts";
import type { Fact } from "../domain/facts.ts";
import type { Collection } from "../store/store.ts";
import { type Entry, entryRange, type Position, positionOf } from "./entry.ts";

/** An entry may have megabytes, and SQLite holds the event loop while it reads or searches them. */
export const ENTRIES_AT_ONCE = 48;
const FOUND_AT_ONCE = 4;

/** A `Journal` is one. */
export type Finder = Pick<Collection<Entry>, "find">;

export function factsOf({ facts = "[]" }: Pick<Entry, "facts">): Fact[] {
  return parseJson(facts) as Fact[];
}

/** The part of one entry that lies within a span. */
export interface Slice {
  entry: Entry;
  facts: Fact[];
  /** The place of the first of `facts`. */
  from: Place;
  /** It reaches the entry's end, so the entry's events and its run belong to it. */
  isTail: boolean;
}

export function sliceOf(entry: Entry, span: Span): Slice {
  const { number } = positionOf(entry._id);
  const start = placeAt(number);
  const from = Math.max(span.from, start);
  return { entry, facts: factsOf(entry).slice(from - start, span.to - start), from, isTail: entryAt(span.to) > number };
}

/** What lies on a path, from its end back to its start. */
export async function* readBackward(
  journal: Finder,
  key: string,
  path: readonly Span[],
  fields: readonly (keyof Entry)[],
  atOnce = ENTRIES_AT_ONCE,
): AsyncGenerator<Slice> {
  for (const span of path) {
    const first = entryAt(span.from);
    for (let last = entryAt(span.to - 1); last >= first; last -= atOnce) {
      const where = { _id: entryRange(key, Math.max(last - atOnce + 1, first), last) };
      for (const entry of await journal.find({ where, sort: { _id: -1 }, fields })) yield sliceOf(entry, span);
    }
  }
}

/** The entries from the number `from` up to `last`, oldest first. Without `fields`, they are whole. */
export async function* readForward(
  journal: Finder,
  from: number,
  last: Position,
  fields?: readonly (keyof Entry)[],
): AsyncGenerator<Entry> {
  for (let first = from; first <= last.number; first += ENTRIES_AT_ONCE) {
    const _id = entryRange(last.key, first, Math.min(first + ENTRIES_AT_ONCE - 1, last.number));
    yield* await journal.find({ where: { _id }, sort: { _id: 1 }, fields });
    await giveWay();
  }
}

/**
 * The entries up to `last` whose facts have `text` somewhere in their JSON, whatever its letter case, newest first.
 * The store does the searching, and the caller checks that the text is in the field where it is wanted.
 */
export async function* entriesWith(journal: Finder, { key, number }: Position, text: string): AsyncGenerator<Entry> {
  const facts = { $includes: JSON.stringify(text).slice(1, -1) };
  for (let to = number; to > 0; await giveWay()) {
    const from = Math.max(to - ENTRIES_AT_ONCE + 1, 1);
    const where = { _id: entryRange(key, from, to), facts };
    const found = await journal.find({ where, sort: { _id: -1 }, limit: FOUND_AT_ONCE, fields: ["facts"] });
    yield* found;
    const oldest = found[FOUND_AT_ONCE - 1];
    to = (oldest ? positionOf(oldest._id).number : from) - 1;
  }
}

// Reading a conversation's facts from its entries, for what its folded state does not hold.
import { UNCOUNTED_BYTES } from "../common/byte-budget.ts";
import { parseJson } from "../common/exact-json.ts";
import { takeTurn } from "../common/pace.ts";
import { entryAt, type Place, placeAt, type Span } from "../domain/branches.ts";
import type { Fact } from "../domain/facts.ts";
import type { Collection } from "../store/store.ts";
import { type Entry, entryRange, type Position, positionOf } from "./entry.ts";

/** An entry may have megabytes, and SQLite holds the event loop while it reads or searches them. */
export const ENTRIES_AT_ONCE = 48;
const BYTES_AT_ONCE = 2_000_000;
const FOUND_AT_ONCE = 4;

/** A `Journal` is one. */
export type Finder = Pick<Collection<Entry>, "find" | "sizes">;

/** A conversation up to the entry `number`, or all of it. */
type UpTo = Pick<Position, "key"> & Partial<Position>;

/** The numbers of a first and a last entry. Without `last`, it reaches to the conversation's end. */
interface Numbers {
  first: number;
  last?: number;
}

/**
 * Divides entries into pages that can each be read in one short stretch, oldest first for the order 1. Large pages
 * take turns with those of other readers, so that many readers at once make no longer a stretch than one.
 */
export async function* pagesOf(
  journal: Finder,
  key: string,
  { first, last }: Numbers,
  order: 1 | -1,
  atOnce = ENTRIES_AT_ONCE,
): AsyncGenerator<Required<Numbers>> {
  for (let isFirstPage = true; last === undefined || first <= last; ) {
    const where = { _id: entryRange(key, first, last) };
    const sizes = await journal.sizes({ where, sort: { _id: order }, limit: atOnce });
    let [numbers, bytes] = [[] as number[], 0];
    for (const [at, size] of sizes.entries()) {
      const { number } = positionOf(size._id);
      numbers.push(number);
      bytes += size.bytes;
      if (bytes + (sizes[at + 1]?.bytes ?? Infinity) <= BYTES_AT_ONCE) continue;
      if (!isFirstPage || bytes > UNCOUNTED_BYTES) await takeTurn();
      yield { first: Math.min(...numbers), last: Math.max(...numbers) };
      [numbers, bytes, isFirstPage] = [[], 0, false];
      if (order === 1) first = number + 1;
      else last = number - 1;
    }
    if (sizes.length < atOnce) return;
  }
}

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
    const numbers = { first: entryAt(span.from), last: entryAt(span.to - 1) };
    for await (const { first, last } of pagesOf(journal, key, numbers, -1, atOnce)) {
      const where = { _id: entryRange(key, first, last) };
      for (const entry of await journal.find({ where, sort: { _id: -1 }, fields })) yield sliceOf(entry, span);
    }
  }
}

/** The entries from the number `from` up to `last` or else to the end, oldest first. Without `fields`, they are whole. */
export async function* readForward(
  journal: Finder,
  from: number,
  last: UpTo,
  fields?: readonly (keyof Entry)[],
): AsyncGenerator<Entry> {
  for await (const page of pagesOf(journal, last.key, { first: from, last: last.number }, 1)) {
    yield* await journal.find({
      where: { _id: entryRange(last.key, page.first, page.last) },
      sort: { _id: 1 },
      fields,
    });
  }
}

/**
 * The entries up to `number`, or all, whose facts have `text` somewhere in their JSON, whatever its letter case, newest first.
 * The store does the searching, and the caller checks that the text is in the field where it is wanted.
 */
export async function* entriesWith(journal: Finder, { key, number }: UpTo, text: string): AsyncGenerator<Entry> {
  const facts = { $includes: JSON.stringify(text).slice(1, -1) };
  for await (const { first, last } of pagesOf(journal, key, { first: 1, last: number }, -1)) {
    for (let to = last; to >= first; ) {
      const where = { _id: entryRange(key, first, to), facts };
      const found = await journal.find({ where, sort: { _id: -1 }, limit: FOUND_AT_ONCE, fields: ["facts"] });
      yield* found;
      const oldest = found[FOUND_AT_ONCE - 1];
      to = (oldest ? positionOf(oldest._id).number : first) - 1;
    }
  }
}

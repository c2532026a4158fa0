// New charges, as replicas write them. Each replica numbers its own pages, and writes one only after the last is stored.
import type { Collection, Store, Where } from "../../store/store.ts";
import type { Amounts } from "./amounts.ts";

/** What is added to whose account. An amount is negative where it takes back an estimate. */
export interface Posting {
  day: string;
  /** See `userKey`. */
  user: string;
  /** See `Payer`. */
  agents: { key: string; team?: string }[];
  provider: string;
  model: string;
  amounts: Amounts;
}

export interface Page {
  writer: string;
  number: number;
  postings: Posting[];
}

/** By writer, the number of the last page that has been seen. */
export type Marks = Record<string, number>;

interface StoredPage {
  _id: string;
  /** JSON: a list of `Posting`. */
  postings: string;
}

const DIGITS = 8;
const pageId = (writer: string, number: number): string => `${writer}.${number.toString(36).padStart(DIGITS, "0")}`;

/** The ids between and around those that have been seen, so that one query also finds the pages of new writers. */
function unseen(seen: Marks): Where<StoredPage> {
  const writers = Object.keys(seen).sort((one, other) => (pageId(one, 0) < pageId(other, 0) ? -1 : 1));
  const gaps = [...writers, undefined].map((next, index) => {
    const previous = writers[index - 1];
    const $gt = previous === undefined ? "" : pageId(previous, seen[previous] ?? 0);
    return { _id: next === undefined ? { $gt } : { $gt, $lt: pageId(next, 0) } };
  });
  return { $or: gaps };
}

export function markSeen(seen: Marks, pages: readonly Page[]): Marks {
  for (const { writer, number } of pages) seen[writer] = Math.max(seen[writer] ?? 0, number);
  return seen;
}

export class Pages {
  readonly #pages: Collection<StoredPage>;

  constructor(store: Store) {
    this.#pages = store.collection("harness_ledger_pages");
  }

  /** Safe to repeat with the same page. */
  async write({ writer, number, postings }: Page): Promise<void> {
    await this.#pages.insert({ _id: pageId(writer, number), postings: JSON.stringify(postings) });
  }

  /** Each writer's are in order. */
  async after(seen: Marks, limit?: number): Promise<Page[]> {
    // Asked to sort, SQLite walks every page in place of the few ranges. Each check of a budget comes here, with no limit.
    const stored = await this.#pages.find({ where: unseen(seen), ...(limit && { sort: { _id: 1 }, limit }) });
    stored.sort((one, other) => (one._id < other._id ? -1 : 1));
    return stored.map(({ _id, postings }) => ({
      writer: _id.slice(0, -DIGITS - 1),
      number: Number.parseInt(_id.slice(-DIGITS), 36),
      postings: JSON.parse(postings),
    }));
  }

  async deleteThrough(marks: Marks): Promise<void> {
    for (const [writer, number] of Object.entries(marks)) {
      await this.#pages.delete({ _id: { $gte: pageId(writer, 0), $lte: pageId(writer, number) } });
    }
  }
}

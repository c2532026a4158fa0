// The ledger is its sheets, plus the pages that have not been folded into them yet. Pages are deleted only once every
// sheet includes them, so whoever reads the pages first and the sheets second misses nothing.
import { chunksOf } from "../../common/chunks.ts";
import { takeTurn } from "../../common/pace.ts";
import type { Collection, Store } from "../../store/store.ts";
import { type Additions, additionsOf, Sheet, type StoredSheet } from "./books.ts";
import { type Marks, markSeen, Pages } from "./pages.ts";

/** How long a page stays after it is folded. A reader that follows the pages for less than this sees each of them. */
export const PAGE_GRACE_MILLISECONDS = 20_000;
const PAGES_AT_ONCE = 2000;
const SHEETS_AT_ONCE = 64;

export class Ledger {
  readonly pages: Pages;
  readonly #sheets: Collection<StoredSheet>;
  /** What this replica has folded and not yet deleted, oldest first. Each one's marks cover those before it. */
  readonly #folds: { at: number; marks: Marks }[] = [];

  constructor(store: Store) {
    this.pages = new Pages(store);
    this.#sheets = store.collection("harness_ledger");
  }

  /** As it is stored, without the pages. */
  async sheet(id: string): Promise<Sheet> {
    return new Sheet(id, await this.#sheets.get(id));
  }

  /** These sheets with all that has been written, a few at a time. Those with no lines may be left out. */
  async *read(ids: readonly string[]): AsyncGenerator<Sheet> {
    const additions = additionsOf(await this.pages.after({}));
    for (const chunk of chunksOf(ids, SHEETS_AT_ONCE)) {
      const stored = new Map(
        (await this.#sheets.find({ where: { _id: { $in: chunk } } })).map((one) => [one._id, one]),
      );
      for (const id of chunk.filter((id) => stored.has(id) || additions.has(id))) {
        const sheet = new Sheet(id, stored.get(id));
        sheet.add(additions.get(id));
        yield sheet;
      }
      await takeTurn();
    }
  }

  /** Adds every replica's pages to the sheets. It is safe to break off, and for several replicas to do at once. */
  async fold(): Promise<void> {
    for (let more = true; more; ) {
      const marks = { ...this.#folds.at(-1)?.marks };
      const pages = await this.pages.after(marks, PAGES_AT_ONCE);
      if (pages.length === 0) return;
      const additions = additionsOf(pages);
      for (const ids of chunksOf([...additions.keys()], SHEETS_AT_ONCE / 4)) {
        await Promise.all(ids.map((id) => this.#foldInto(id, additions)));
      }
      this.#folds.push({ at: performance.now(), marks: markSeen(marks, pages) });
      more = pages.length === PAGES_AT_ONCE;
    }
  }

  /** Deletes the pages that were folded long enough ago. */
  async sweep(graceMilliseconds: number = PAGE_GRACE_MILLISECONDS): Promise<void> {
    const due = this.#folds.filter(({ at }) => performance.now() - at >= graceMilliseconds);
    const last = due.at(-1);
    if (!last) return;
    await this.pages.deleteThrough(last.marks);
    this.#folds.splice(0, due.length);
  }

  async #foldInto(_id: string, additions: Additions): Promise<void> {
    for (let isStored = false; !isStored; ) {
      const sheet = await this.sheet(_id);
      if (!sheet.add(additions.get(_id))) return;
      const { version } = sheet;
      isStored =
        version === 0
          ? await this.#sheets.insert({ _id, ...sheet.nextVersion() })
          : (await this.#sheets.update({ _id, version }, sheet.nextVersion())) === 1;
    }
  }
}

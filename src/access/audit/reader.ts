// Reads the audit log in the order of its numbers. Rows can be stored late, as after a crash, so a cursor that went by
// time would miss them. A row is therefore stored without a number, and given the next one before anything is read.
import { giveWay } from "../../common/pace.ts";
import type { Collection, Store, Where } from "../../store/store.ts";
import { AUDIT_COLLECTION, type Row, UNNUMBERED } from "./row.ts";

const BATCH_ID = "latest";
const BATCH_ROWS = 500;
const PAGE_ROWS = 200;
/** One query searches only so many numbers, so that a filter which matches little does not hold the store for long. */
const WINDOW = 10_000;

/** The rows that were last given numbers: those that follow `after`, in the order of `ids`. */
interface Batch {
  _id: string;
  after: number;
  ids: string[];
}

/** Both ends are left out. With `after`, the oldest row comes first, and otherwise the newest. */
export interface Span {
  after?: number;
  before?: number;
}

export interface RowPage {
  rows: Row[];
  /** The number up to which the log has been searched. */
  cursor: number;
  hasMore: boolean;
}

export class AuditReader {
  readonly #rows: Collection<Row>;
  readonly #batches: Collection<Batch>;

  constructor(store: Store) {
    this.#rows = store.collection(AUDIT_COLLECTION);
    this.#batches = store.collection("harness_audit_numbering");
  }

  /**
   * Resolves to the highest number, once every row up to it has its own. A batch is stored before its rows are
   * changed, and whoever would begin the next one first finishes it. So this can break off, and replicas can race.
   */
  async numberNewRows(): Promise<number> {
    for (let isLast = false; ; ) {
      const batch = await this.#batches.get(BATCH_ID);
      const { after = 0, ids = [] } = batch ?? {};
      const highest = after + ids.length;
      const unfinished = await this.#rows.find({ where: { _id: { $in: ids }, sequence: UNNUMBERED }, fields: [] });
      await Promise.all(
        unfinished.map(({ _id }) => this.#rows.update({ _id }, { sequence: after + 1 + ids.indexOf(_id) })),
      );
      if (isLast) return highest;
      const where = { sequence: UNNUMBERED };
      const waiting = await this.#rows.find({ where, sort: { at: 1, _id: 1 }, fields: [], limit: BATCH_ROWS });
      const next = { after: highest, ids: waiting.map(({ _id }) => _id) };
      // If none waits, another replica may just have begun a batch with them, so the batch is read once more.
      if (waiting.length === 0) isLast = true;
      else {
        const hasWon = batch
          ? (await this.#batches.update({ _id: BATCH_ID, after }, next)) === 1
          : await this.#batches.insert({ _id: BATCH_ID, ...next });
        isLast = hasWon && waiting.length < BATCH_ROWS;
      }
    }
  }

  async page(where: Where<Row>, { after, before = Infinity }: Span, limit: number): Promise<RowPage> {
    const isForward = after !== undefined;
    let high = Math.min(await this.numberNewRows(), before - 1);
    const [oldest] = await this.#rows.find({
      where: { sequence: { $gt: after ?? 0 } },
      sort: { sequence: 1 },
      limit: 1,
    });
    let low = oldest?.sequence ?? Infinity;
    const end = isForward ? Math.max(high, after) : 0;
    const rows: Row[] = [];
    for (; low <= high && rows.length <= limit; await giveWay()) {
      const sequence = isForward
        ? { $gte: low, $lte: Math.min(low + WINDOW - 1, high) }
        : { $gte: Math.max(high - WINDOW + 1, low), $lte: high };
      const sort = { sequence: isForward ? 1 : -1 } as const;
      rows.push(...(await this.#rows.find({ where: { ...where, sequence }, sort, limit: limit + 1 - rows.length })));
      if (isForward) low += WINDOW;
      else high -= WINDOW;
    }
    const hasMore = rows.length > limit;
    return { rows: rows.slice(0, limit), cursor: hasMore ? (rows[limit - 1] as Row).sequence : end, hasMore };
  }

  /** All the rows that match, oldest first, a page at a time. */
  async *pages(where: Where<Row>, { after = 0, before }: Span = {}): AsyncGenerator<Row[]> {
    for (let page = { cursor: after, hasMore: true }; page.hasMore; ) {
      const next = await this.page(where, { after: page.cursor, before }, PAGE_ROWS);
      yield next.rows;
      page = next;
    }
  }
}

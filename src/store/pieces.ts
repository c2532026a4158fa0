// Content that is too large for one document. Once written, it never changes.
import { giveWay } from "../common/pace.ts";
import type { Collection, Store } from "./store.ts";

const PIECE_BYTES = 1024 * 1024;
/** Longer than any write takes, so that content on its way in is not taken for an orphan. */
const FIRST_CHECK_MILLISECONDS = 3_600_000;
const RECHECK_MILLISECONDS = 86_400_000;
const READ_PAGE = 4;
const SWEEP_PAGE = 200;

/** A piece has `bytes`. The marker that comes before a content's pieces, and goes after them, has the rest. */
interface Piece {
  _id: string;
  bytes?: Buffer;
  size?: number;
  check_at?: Date;
}

/** The ids that begin with `prefix` and a dot. */
export function under(prefix: string): { $gt: string; $lt: string } {
  return { $gt: `${prefix}.`, $lt: `${prefix}/` };
}

const pieceId = (id: string, number: number): string => `${id}.${String(number).padStart(4, "0")}`;

export class Pieces {
  readonly #pieces: Collection<Piece>;

  constructor(store: Store, collection: string) {
    this.#pieces = store.collection(collection);
  }

  async write(id: string, content: Buffer): Promise<void> {
    await this.#pieces.put({
      _id: id,
      size: content.length,
      check_at: new Date(Date.now() + FIRST_CHECK_MILLISECONDS),
    });
    // One at a time, so that the small writes of other runs get in between.
    for (let number = 0; number * PIECE_BYTES < content.length; number++) {
      const bytes = content.subarray(number * PIECE_BYTES, (number + 1) * PIECE_BYTES);
      await this.#pieces.put({ _id: pieceId(id, number), bytes });
    }
  }

  /** Resolves to undefined if pieces are missing, as they are once it is being deleted. */
  async read(id: string): Promise<Buffer | undefined> {
    const { size } = (await this.#pieces.get(id)) ?? {};
    if (size === undefined) return undefined;
    const content = Buffer.allocUnsafe(size);
    for (let filled = 0; filled < size; ) {
      const first = filled / PIECE_BYTES;
      const ids = Array.from({ length: READ_PAGE }, (_, index) => pieceId(id, first + index));
      const wanted = Math.min(size, filled + READ_PAGE * PIECE_BYTES);
      for (const { bytes } of await this.#pieces.find({ where: { _id: { $in: ids } }, sort: { _id: 1 } })) {
        filled += (bytes as Buffer).copy(content, filled);
      }
      if (filled < wanted) return undefined;
      // SQLite answers without leaving the event loop a turn.
      await giveWay();
    }
    return content;
  }

  async delete(id: string): Promise<void> {
    await this.#pieces.delete({ _id: under(id) });
    await this.#pieces.delete({ _id: id });
  }

  /** Deletes what a crash in the middle of a write or a delete left behind. */
  async sweep(now: Date, isInUse: (id: string) => Promise<boolean>): Promise<void> {
    const nextCheck = { check_at: new Date(now.getTime() + RECHECK_MILLISECONDS) };
    for (let more = true; more; ) {
      const due = await this.#pieces.find({ where: { check_at: { $lte: now } }, limit: SWEEP_PAGE });
      for (const { _id } of due)
        await ((await isInUse(_id)) ? this.#pieces.update({ _id }, nextCheck) : this.delete(_id));
      more = due.length === SWEEP_PAGE;
    }
  }
}

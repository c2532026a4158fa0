// Content that is too large for one document. Once written, it never changes.

import { DAY_MILLISECONDS } from "../common/day.ts";
import { EngineError } from "../common/errors.ts";
import { takeTurn } from "../common/pace.ts";
import { startingWith } from "../common/starting-with.ts";
import type { Collection, Store } from "./store.ts";

export const PIECE_BYTES = 1024 * 1024;
/** Longer than any write takes, so that content on its way in is not taken for an orphan. */
const FIRST_CHECK_MILLISECONDS = 3_600_000;
const RECHECK_MILLISECONDS = DAY_MILLISECONDS;
const DELETE_PAGE = 2;
const SWEEP_PAGE = 200;

/** A piece has `bytes`. The marker that comes before a content's pieces, and goes after them, has the rest. */
interface Piece {
  _id: string;
  bytes?: Buffer;
  size?: number;
  check_at?: Date;
}

const pieceId = (id: string, number: number): string => `${id}.${String(number).padStart(4, "0")}`;

/** The content was deleted while it was being read. */
export class MissingPieceError extends EngineError {
  constructor() {
    super(409, "The file was replaced or deleted while it was read");
  }
}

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
      await takeTurn();
      await this.#pieces.put({ _id: pieceId(id, number), bytes });
    }
  }

  /** Resolves to undefined if pieces are missing, as they are once it is being deleted. */
  async read(id: string): Promise<Buffer | undefined> {
    const { size } = (await this.#pieces.get(id)) ?? {};
    if (size === undefined) return undefined;
    const content = Buffer.allocUnsafe(size);
    let filled = 0;
    try {
      for await (const bytes of this.stream(id, size)) filled += bytes.copy(content, filled);
    } catch (error) {
      if (error instanceof MissingPieceError) return undefined;
      throw error;
    }
    return content;
  }

  /** Reads each piece only when it is asked for. Throws a `MissingPieceError` at one that is gone. */
  async *stream(id: string, size: number): AsyncGenerator<Buffer> {
    for (let number = 0; number * PIECE_BYTES < size; number++) {
      // SQLite answers without leaving the event loop a turn, and many readers may be at work.
      await takeTurn();
      const bytes = (await this.#pieces.get(pieceId(id, number)))?.bytes;
      if (!bytes) throw new MissingPieceError();
      yield bytes;
    }
  }

  async delete(id: string): Promise<void> {
    const { size = 0 } = (await this.#pieces.get(id)) ?? {};
    // A few at a time, since SQLite zeroes what it deletes, and holds the event loop meanwhile.
    for (let number = DELETE_PAGE; number * PIECE_BYTES < size; number += DELETE_PAGE) {
      await this.#pieces.delete({ _id: { $gte: pieceId(id, 0), $lt: pieceId(id, number) } });
      await takeTurn();
    }
    await this.#pieces.delete({ _id: startingWith(`${id}.`) });
    await this.#pieces.delete({ _id: id });
  }

  /** Deletes each content whose id begins with `prefix`. */
  async deleteAll(prefix: string): Promise<void> {
    const where = { _id: startingWith(prefix), size: { $exists: true } };
    for (const { _id } of await this.#pieces.find({ where, fields: [] })) await this.delete(_id);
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

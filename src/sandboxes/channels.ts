// Streams of bytes in both directions, many at once, on the one connection between the engine and a worker.
import { Duplex } from "node:stream";
import { z } from "zod";

/** How much one end may send on a channel before the other has read any of it. */
const WINDOW_BYTES = 512 * 1024;
const MAX_FRAME_BYTES = 128 * 1024;
/** Each frame counts for this much of the window beyond its bytes, so that tiny ones cannot pile up. */
const FRAME_OVERHEAD = 256;
/** Of those that the other end has opened. With the window, this bounds what it can make this end hold. */
const MAX_ACCEPTED = 256;

/** `channel` is positive if the sender opened it. `bytes` says how many follow the frame's line. */
export const frameSchema = z.strictObject({
  channel: z.int(),
  opens: z.string().optional(),
  params: z.unknown().optional(),
  bytes: z.int().min(1).max(MAX_FRAME_BYTES).optional(),
  took: z.int().min(1).optional(),
  ends: z.literal(true).optional(),
  breaks: z.literal(true).optional(),
});
export type Frame = z.output<typeof frameSchema>;

type Send = (frame: Frame, payload?: Buffer) => void;

/** Takes a channel that the other end has opened. `params` has not been checked. */
export type Acceptor = (stream: Duplex, params: unknown) => void;

/** If the other end destroys it or is lost, it is destroyed here without having ended, as `pipeline` then reports. */
class Channel extends Duplex {
  #credit = WINDOW_BYTES;
  /** What has arrived, and has not been acknowledged. */
  #unread = 0;
  #writing: { rest: Buffer; done(): void } | undefined;
  #hasPeerEnded = false;
  #isBroken = false;

  constructor(
    private readonly id: number,
    private readonly send: Send,
  ) {
    super({ readableHighWaterMark: MAX_FRAME_BYTES });
  }

  receive({ bytes, took, ends, breaks }: Frame, payload: Buffer | undefined): void {
    if (bytes) {
      this.#unread += bytes + FRAME_OVERHEAD;
      if (this.#unread > WINDOW_BYTES) throw new Error("It sends more than has been read");
    }
    if (payload) this.push(payload);
    if (took) {
      this.#credit += took;
      this.#sendRest();
    }
    if (ends) {
      this.#hasPeerEnded = true;
      this.push(null);
    }
    if (breaks) this.break();
  }

  /** What the other end sent in full before it went can still be read. */
  break(): void {
    this.#isBroken = true;
    if (this.#hasPeerEnded && this.readableLength > 0) this.once("end", () => this.destroy());
    else this.destroy();
  }

  override _read(): void {
    // Acknowledging every small piece would double the frames.
    if (this.#unread < MAX_FRAME_BYTES) return;
    this.send({ channel: this.id, took: this.#unread });
    this.#unread = 0;
  }

  override _write(rest: Buffer, _encoding: string, done: () => void): void {
    this.#writing = { rest, done };
    this.#sendRest();
  }

  override _final(done: () => void): void {
    this.send({ channel: this.id, ends: true });
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    const isOver = this.#isBroken || (this.#hasPeerEnded && this.writableFinished);
    if (!isOver) this.send({ channel: this.id, breaks: true });
    done(error);
  }

  #sendRest(): void {
    const writing = this.#writing;
    if (!writing) return;
    while (writing.rest.length > 0 && this.#credit > FRAME_OVERHEAD) {
      const piece = writing.rest.subarray(0, Math.min(this.#credit - FRAME_OVERHEAD, MAX_FRAME_BYTES));
      writing.rest = writing.rest.subarray(piece.length);
      this.#credit -= piece.length + FRAME_OVERHEAD;
      this.send({ channel: this.id, bytes: piece.length }, piece);
    }
    if (writing.rest.length > 0) return;
    this.#writing = undefined;
    writing.done();
  }
}

export class Channels {
  readonly #open = new Map<number, Channel>();
  readonly #acceptors = new Map<string, Acceptor>();
  #lastId = 0;
  #accepted = 0;
  #isClosed = false;

  constructor(private readonly send: Send) {}

  /** The stream is destroyed if the other end accepts no channel of this name. */
  open(name: string, params: unknown = null): Duplex {
    const channel = this.#add(++this.#lastId);
    this.send({ channel: this.#lastId, opens: name, params });
    if (this.#isClosed) channel.break();
    return channel;
  }

  /** Takes the channels of this name, in place of any earlier acceptor, until the function that it returns is called. */
  accept(name: string, acceptor: Acceptor): () => void {
    this.#acceptors.set(name, acceptor);
    return () => {
      if (this.#acceptors.get(name) === acceptor) this.#acceptors.delete(name);
    };
  }

  /** As `accept`, but the function that it returns also destroys the channels that are still open. */
  acceptUntilClosed(name: string, acceptor: Acceptor): () => void {
    const open = new Set<Duplex>();
    const unaccept = this.accept(name, (stream, params) => {
      open.add(stream.once("close", () => open.delete(stream)));
      acceptor(stream, params);
    });
    return () => {
      unaccept();
      for (const stream of open) stream.destroy();
    };
  }

  receive(frame: Frame, payload?: Buffer): void {
    const id = -frame.channel;
    if (frame.opens === undefined) this.#open.get(id)?.receive(frame, payload);
    else if (id >= 0 || this.#open.has(id)) throw new Error("It opens a channel under an id that is not free");
    else this.#admit(id, this.#acceptors.get(frame.opens), frame.params);
  }

  close(): void {
    this.#isClosed = true;
    for (const channel of this.#open.values()) channel.break();
  }

  #admit(id: number, acceptor: Acceptor | undefined, params: unknown): void {
    if (!acceptor || this.#accepted >= MAX_ACCEPTED) {
      this.send({ channel: id, breaks: true });
      return;
    }
    this.#accepted++;
    acceptor(
      this.#add(id).once("close", () => this.#accepted--),
      params,
    );
  }

  #add(id: number): Channel {
    const channel = new Channel(id, this.send);
    this.#open.set(id, channel);
    return channel.once("close", () => this.#open.delete(id));
  }
}

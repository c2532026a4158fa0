// A command's output. It is kept in memory, so that a full disk cannot swallow the message that says the disk is full.
import { closeSync } from "node:fs";
import type { Socket } from "node:net";
import { openPipes, type Pipe } from "./pipes.ts";

/** Of longer output, this much of the start and of the end is kept. */
const END_BYTES = 256 * 1024;
/** How long to wait for the pipe to close, in case a process that was not found still holds it. */
const DRAIN_MS = 2000;

export class Output {
  /** For both of the command's outputs, which keeps them in order. */
  readonly descriptor: number;

  readonly #reader: Socket;
  readonly #closed: Promise<unknown>;
  readonly #head = Buffer.alloc(END_BYTES);
  /** A ring, which the bytes after the head go round. */
  readonly #tail = Buffer.alloc(END_BYTES);
  #size = 0;

  constructor(folder: string, env: NodeJS.ProcessEnv) {
    [{ reader: this.#reader, descriptor: this.descriptor }] = openPipes(folder, 1, env) as [Pipe];
    this.#reader.on("data", (chunk: Buffer) => this.#add(chunk));
    this.#closed = new Promise((resolve) => this.#reader.on("close", resolve).on("error", resolve));
  }

  /** Call it once the command's processes have been killed. */
  async finish(): Promise<string> {
    closeSync(this.descriptor);
    const timer = setTimeout(() => this.#reader.destroy(), DRAIN_MS);
    await this.#closed;
    clearTimeout(timer);
    const omitted = this.#size - 2 * END_BYTES;
    if (omitted <= 0) return Buffer.concat([this.#head, this.#tail], this.#size).toString();
    const oldest = this.#size % END_BYTES;
    const tail = Buffer.concat([this.#tail.subarray(oldest), this.#tail.subarray(0, oldest)]);
    return `${this.#head}\n[${omitted} bytes are left out.]\n${tail}`;
  }

  #add(chunk: Buffer): void {
    for (let from = 0; from < chunk.length; ) {
      const copied = chunk.copy(this.#size < END_BYTES ? this.#head : this.#tail, this.#size % END_BYTES, from);
      from += copied;
      this.#size += copied;
    }
  }
}

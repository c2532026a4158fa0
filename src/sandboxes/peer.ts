// Calls in both directions over one connection, a line of JSON each, and channels beside them. Neither end trusts what it reads.

import type { Duplex } from "node:stream";
import { z } from "zod";
import { type Deferred, deferred } from "../common/deferred.ts";
import { messageOf } from "../common/errors.ts";
import { isJsonObject, parseJson, stringifyJson } from "../common/exact-json.ts";
import { Channels, type Frame, frameSchema } from "./channels.ts";

const NEWLINE = 0x0a;
/** What may pile up for an end that asks and never reads. */
const MAX_UNREAD_BYTES = 256 * 1024 * 1024;

const messageSchema = z.union([
  z.strictObject({ id: z.int().optional(), method: z.string(), params: z.unknown() }),
  z.strictObject({ id: z.int(), result: z.unknown() }),
  z.strictObject({ id: z.int(), error: z.strictObject({ message: z.string(), code: z.string().optional() }) }),
]);
type Message = z.output<typeof messageSchema>;

/** A call that the other end answered with an error. A handler throws one to choose the code. */
export class CallError extends Error {
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}

/** The other end does not keep to the protocol. */
export class ProtocolError extends Error {}

/** A handler that throws at once has been sent nonsense, which closes the connection. A rejection is an answer. */
export type Handlers = Record<string, (params: never) => unknown>;

export class Peer {
  readonly channels: Channels = new Channels((frame, payload) => this.#send(frame, payload));

  readonly #waiting = new Map<number, Deferred<unknown>>();
  readonly #closed = deferred<Error>();
  #reason: Error | undefined;
  #lastId = 0;
  #line: Buffer[] = [];
  #lineBytes = 0;
  /** The channel whose bytes are arriving, and how many of them are yet to come. */
  #filling: { channel: number; missing: number } | undefined;

  constructor(
    private readonly stream: Duplex,
    private readonly handlers: Handlers,
    public maxLineBytes: number,
  ) {
    stream.on("data", (chunk: Buffer) => {
      try {
        this.#read(chunk);
      } catch (cause) {
        this.close(new ProtocolError("A message does not fit the protocol", { cause }));
      }
    });
    stream.on("error", (error) => this.close(error));
    for (const event of ["end", "close"]) stream.on(event, () => this.close(new Error("The connection closed")));
  }

  /** Resolves to why. */
  get closed(): Promise<Error> {
    return this.#closed.promise;
  }

  get isClosed(): boolean {
    return this.#reason !== undefined;
  }

  async call(method: string, params: unknown = null): Promise<unknown> {
    if (this.#reason) throw this.#reason;
    const id = ++this.#lastId;
    const answer = deferred<unknown>();
    this.#waiting.set(id, answer);
    this.#send({ id, method, params });
    return answer.promise;
  }

  notify(method: string, params: unknown = null): void {
    this.#send({ method, params });
  }

  close(reason: Error): void {
    if (this.#reason) return;
    this.#reason = reason;
    this.stream.uncork();
    this.stream.destroy();
    this.#closed.resolve(reason);
    this.channels.close();
    for (const answer of this.#waiting.values()) answer.reject(reason);
  }

  #send(message: Message | Frame, payload?: Buffer): void {
    const { stream } = this;
    if (stream.writableLength > MAX_UNREAD_BYTES) this.close(new ProtocolError("The other end does not read"));
    if (this.#reason) return;
    // What is sent in one tick leaves in one write.
    if (!stream.writableCorked) {
      stream.cork();
      process.nextTick(() => stream.uncork());
    }
    stream.write(`${stringifyJson(message)}\n`);
    if (payload) stream.write(payload);
  }

  #read(chunk: Buffer): void {
    for (let rest = chunk; rest.length > 0 && !this.#reason; ) {
      rest = rest.subarray(this.#filling ? this.#readPayload(rest, this.#filling) : this.#readLine(rest));
    }
  }

  /** Like `#readLine`, it returns how many bytes it took. */
  #readPayload(bytes: Buffer, filling: { channel: number; missing: number }): number {
    const piece = bytes.subarray(0, filling.missing);
    filling.missing -= piece.length;
    if (filling.missing === 0) this.#filling = undefined;
    // A copy, or a small piece that waits to be read would keep its whole chunk in memory.
    this.channels.receive({ channel: filling.channel }, Buffer.from(piece));
    return piece.length;
  }

  #readLine(bytes: Buffer): number {
    const end = bytes.indexOf(NEWLINE);
    const part = bytes.subarray(0, end < 0 ? undefined : end);
    this.#line.push(part);
    this.#lineBytes += part.length;
    if (this.#lineBytes > this.maxLineBytes) throw new Error(`It is longer than ${this.maxLineBytes} bytes`);
    if (end < 0) return part.length;
    const line = parseJson(Buffer.concat(this.#line.splice(0)).toString());
    this.#lineBytes = 0;
    if (isJsonObject(line) && "channel" in line) this.#takeFrame(frameSchema.parse(line));
    else this.#takeMessage(messageSchema.parse(line));
    return end + 1;
  }

  #takeFrame(frame: Frame): void {
    if (frame.bytes) this.#filling = { channel: frame.channel, missing: frame.bytes };
    this.channels.receive(frame);
  }

  #takeMessage(message: Message): void {
    if ("method" in message) this.#serve(message);
    else this.#settle(message);
  }

  #settle(message: Exclude<Message, { method: string }>): void {
    const answer = this.#waiting.get(message.id);
    if (!answer) throw new Error("It answers no call");
    this.#waiting.delete(message.id);
    if ("error" in message) answer.reject(new CallError(message.error.message, message.error.code));
    else answer.resolve(message.result);
  }

  #serve({ id, method, params }: Extract<Message, { method: string }>): void {
    const handler = Object.hasOwn(this.handlers, method) && this.handlers[method];
    if (!handler) throw new Error("It calls an unknown method");
    const answer = (outcome: object): unknown => id !== undefined && this.#send({ id, ...outcome } as Message);
    Promise.resolve(handler(params as never))
      .then((result) => answer({ result: result ?? null }))
      .catch((error: unknown) => {
        answer({ error: { message: messageOf(error), code: error instanceof CallError ? error.code : undefined } });
      });
  }
}

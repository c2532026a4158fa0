// Packs on their way out and in. Each is one gzip stream, whose checksum shows damage. Other threads do the zipping.
import { promisify } from "node:util";
import { deflateRawSync, gunzip, gzip } from "node:zlib";
import { hashOfPack, PACK_BYTES, PACKS_AT_ONCE, type PackSink, type PackSource } from "../format.ts";
import type { Chunk, Pack } from "./entries.ts";

const SAMPLE_BYTES = 16 * 1024;
/** zlib leaves its thread whenever its output buffer is full, so it is given one that is large enough for all. */
const SPARE_BYTES = 4096;

/** Compressing what is compressed already is slow, and gains nothing. */
function levelFor(bytes: Buffer): number {
  if (bytes.length < PACK_BYTES / 2) return 1;
  const samples = [1, 2, 3].map((quarter) => bytes.subarray((bytes.length * quarter) >> 2).subarray(0, SAMPLE_BYTES));
  return samples.some((sample) => deflateRawSync(sample, { level: 1 }).length < 0.9 * SAMPLE_BYTES) ? 1 : 0;
}

export class PackWriter {
  /** The content packs that it has begun. */
  readonly packs = new Set<Pack>();

  readonly #sending: Promise<void>[] = [];
  #compressing: Promise<void> | undefined;
  #pack: Pack = { hash: "", size: 0 };
  #buffer = Buffer.alloc(0);

  constructor(private readonly sink: PackSink) {}

  /** Whether `flush` has to be awaited before so many bytes are added. */
  lacksRoomFor(length: number): boolean {
    return this.#pack.size + length > PACK_BYTES;
  }

  add(hash: string, bytes: Buffer): Chunk {
    const pack = this.#pack;
    if (pack.size + bytes.length > this.#buffer.length) {
      // Most saves are small, and should not allocate a whole pack.
      const size = Math.min(PACK_BYTES, 8 * (pack.size + bytes.length));
      const grown = Buffer.allocUnsafe(size);
      this.#buffer.copy(grown, 0, 0, pack.size);
      this.#buffer = grown;
    }
    const chunk = { hash, pack, offset: pack.size, length: bytes.length };
    pack.size += bytes.copy(this.#buffer, pack.size);
    this.packs.add(pack);
    return chunk;
  }

  /** Ends the pack that is being filled. It is compressed while the next is filled. */
  async flush(): Promise<void> {
    await this.#compressing;
    const [pack, buffer] = [this.#pack, this.#buffer];
    if (pack.size === 0) return;
    [this.#pack, this.#buffer] = [{ hash: "", size: 0 }, Buffer.alloc(0)];
    this.#compressing = this.send(buffer.subarray(0, pack.size)).then((hash) => {
      pack.hash = hash;
    });
    this.#compressing.catch(() => {});
  }

  /** Ends the last pack. Resolves once every pack has its hash, which is before they have arrived. */
  async seal(): Promise<void> {
    await this.flush();
    await this.#compressing;
  }

  /** Sends `bytes` as a pack of their own, and resolves to its hash. */
  async send(bytes: Buffer): Promise<string> {
    const zipped = await promisify(gzip)(bytes, { level: levelFor(bytes), chunkSize: bytes.length + SPARE_BYTES });
    if (this.#sending.length >= PACKS_AT_ONCE) await this.#sending.shift();
    const sending = this.sink(zipped).then(() => {});
    // Its failure is thrown when its turn comes to be awaited.
    sending.catch(() => {});
    this.#sending.push(sending);
    return hashOfPack(zipped);
  }

  /** Resolves once every pack has arrived. */
  async finish(): Promise<void> {
    await Promise.all(this.#sending);
  }
}

async function readPack(source: PackSource, hash: string): Promise<Buffer> {
  const zipped = await source(hash);
  // A gzip stream ends with the size of what it holds.
  const size = Math.min(zipped.readUInt32LE(zipped.length - 4), PACK_BYTES);
  return promisify(gunzip)(zipped, { chunkSize: size + SPARE_BYTES, maxOutputLength: PACK_BYTES });
}

/** Gives the packs in order. It asks for the first few at once, and stays that far ahead. */
export function readPacks(source: PackSource, hashes: readonly string[]): AsyncGenerator<[string, Buffer]> {
  const ahead: Promise<Buffer>[] = [];
  const askFor = (hash: string | undefined): void => {
    if (hash === undefined) return;
    const reading = readPack(source, hash);
    reading.catch(() => {});
    ahead.push(reading);
  };
  hashes.slice(0, PACKS_AT_ONCE).forEach(askFor);
  return (async function* () {
    for (const [at, hash] of hashes.entries()) {
      const bytes = await (ahead.shift() as Promise<Buffer>);
      askFor(hashes[at + PACKS_AT_ONCE]);
      yield [hash, bytes];
    }
  })();
}

// Stores the bytes of changed files, each chunk once, and decides which packs are worth writing anew.
import { closeSync } from "node:fs";
import { PACK_BYTES, tooManyBytes } from "../format.ts";
import { CHUNK_BYTES, type Chunk, chunksIn, type Entry, hashOfChunk, openFile, type Pack, sizeOf } from "./entries.ts";
import type { PackWriter } from "./packs.ts";

/** Each save may add a small pack. Past this many, they are merged. */
const MAX_SMALL_PACKS = 32;

export type ForEachEntry = (visit: (entry: Entry, path: string) => unknown) => void;

/** How many bytes of each pack the entries use. */
export function usageOf(forEachEntry: ForEachEntry): Map<Pack, number> {
  const usage = new Map<Pack, { offsets: Set<number>; bytes: number }>();
  forEachEntry(({ chunks = [] }) => {
    for (const { pack, offset, length } of chunks) {
      let used = usage.get(pack);
      if (!used) {
        used = { offsets: new Set(), bytes: 0 };
        usage.set(pack, used);
      }
      if (used.offsets.size < used.offsets.add(offset).size) used.bytes += length;
    }
  });
  return new Map([...usage].map(([pack, { bytes }]) => [pack, bytes]));
}

/** Of the packs that are stored, those that are mostly unused, and the small ones if there are many. */
export function wastefulPacks(usage: ReadonlyMap<Pack, number>, stored: ReadonlySet<Pack>): Set<Pack> {
  const packs = [...usage.keys()].filter((pack) => stored.has(pack));
  const small = packs.filter(({ size }) => size < PACK_BYTES / 4);
  const sparse = packs.filter((pack) => 2 * (usage.get(pack) ?? 0) < pack.size);
  return new Set(small.length > MAX_SMALL_PACKS ? [...small, ...sparse] : sparse);
}

export class ContentWriter {
  readonly #buffer = Buffer.allocUnsafe(CHUNK_BYTES);

  /** A chunk in `chunks` is used again only if its pack is in `stored`, or is one of the writer's. */
  constructor(
    private readonly writer: PackWriter,
    private readonly chunks: Map<string, Chunk>,
    private readonly stored: ReadonlySet<Pack>,
    private readonly maxBytes: number,
  ) {}

  /** Resolves to the file's entry, or to undefined if the file is gone. */
  async store(place: string | Buffer): Promise<Entry | undefined> {
    const file = openFile(place);
    if (!file) return undefined;
    const { descriptor, entry } = file;
    try {
      // It may have grown since the survey.
      if (entry.size > this.maxBytes) throw tooManyBytes(this.maxBytes);
      const chunks: Chunk[] = [];
      for (const bytes of chunksIn(descriptor, entry.size, this.#buffer)) {
        const hash = hashOfChunk(bytes);
        let chunk = this.chunks.get(hash);
        if (!chunk || !(this.stored.has(chunk.pack) || this.writer.packs.has(chunk.pack))) {
          if (this.writer.lacksRoomFor(bytes.length)) await this.writer.flush();
          chunk = this.writer.add(hash, bytes);
          this.chunks.set(hash, chunk);
        }
        chunks.push(chunk);
      }
      entry.chunks = chunks;
      entry.size = sizeOf(chunks);
      return entry;
    } finally {
      closeSync(descriptor);
    }
  }
}

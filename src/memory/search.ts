// Ranked search. Each shelf has an index of its own in this process, so one's words never weigh on another's ranking.
// The index only proposes: whatever is returned is read from the store, so nothing deleted or outdated ever is.
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import MiniSearch from "minisearch";
import { stemmer } from "stemmer";
import { chunksOf } from "../common/chunks.ts";
import { boundedQuery, wordsOf } from "../common/words.ts";
import type { Collection } from "../store/store.ts";
import { type Memory, type MemoryKind, type Shelf, unexpired } from "./memory.ts";

/** How late a write may show, or how far replicas' clocks may differ, for an index to notice it at the next search. */
const OVERLAP_MILLISECONDS = 30_000;
/** An index is built anew after this long, which also mends whatever it missed. */
const LIFETIME_MILLISECONDS = 60 * 60_000;
/** Of all shelves together. Each costs up to about ten bytes. */
const MAX_INDEXED_CHARACTERS = 10_000_000;

class ShelfIndex {
  readonly words = new MiniSearch<Memory>({
    idField: "_id",
    fields: ["memory_key", "content"],
    storeFields: ["kind", "updated_at"],
    tokenize: wordsOf,
    processTerm: stemmer,
  });
  size = 1000;
  #readAt: number | undefined;
  #reading: Promise<void> = Promise.resolve();

  constructor(
    private readonly memories: Collection<Memory>,
    private readonly namespace_key: string,
  ) {}

  /** One at a time, so that searches in parallel do not each read the whole shelf. */
  catchUp(): Promise<void> {
    const read = (): Promise<void> => this.#read();
    this.#reading = this.#reading.then(read, read);
    return this.#reading;
  }

  remove(id: string): void {
    if (this.words.has(id)) this.words.discard(id);
  }

  async #read(): Promise<void> {
    const { memories, namespace_key } = this;
    const now = Date.now();
    const since = new Date(this.#readAt === undefined ? 0 : this.#readAt - OVERLAP_MILLISECONDS);
    const recent = await memories.find({
      where: { namespace_key, updated_at: { $gte: since } },
      fields: ["updated_at"],
    });
    const indexedAt = (id: string): number => Number(this.words.getStoredFields(id)?.updated_at);
    const changed = recent.filter(({ _id, updated_at }) => indexedAt(_id) !== Number(updated_at));
    for (const chunk of chunksOf(changed, 100)) {
      for (const memory of await memories.find({ where: { _id: { $in: chunk.map(({ _id }) => _id) } } })) {
        this.remove(memory._id);
        this.words.add(memory);
        this.size += memory.content.length + 200;
      }
      await yieldToOthers();
    }
    this.#readAt = now;
  }
}

export interface Search {
  shelves: readonly Shelf[];
  kinds: readonly MemoryKind[];
  query: string;
  limit: number;
}

export function createSearch(memories: Collection<Memory>): (search: Search) => Promise<Memory[]> {
  const indexes = new LRUCache<string, ShelfIndex>({ maxSize: MAX_INDEXED_CHARACTERS, ttl: LIFETIME_MILLISECONDS });

  async function indexOf({ namespace_key: key }: Shelf): Promise<ShelfIndex> {
    const index = indexes.get(key) ?? new ShelfIndex(memories, key);
    const keep = (ttl: number): void => {
      // The cache weighs an entry only when it is new. One shelf may take half of it, and so always fits.
      indexes.delete(key);
      indexes.set(key, index, { ttl, size: Math.min(index.size, MAX_INDEXED_CHARACTERS / 2) });
    };
    if (!indexes.has(key)) keep(LIFETIME_MILLISECONDS);
    await index.catchUp();
    const remaining = Math.floor(indexes.getRemainingTTL(key));
    if (remaining > 0) keep(remaining);
    return index;
  }

  return async ({ shelves, kinds, query, limit }) => {
    const words = boundedQuery(query);
    const hits = (await Promise.all(shelves.map(indexOf)))
      .flatMap((index) =>
        index.words
          .search(words, { boost: { memory_key: 2 }, prefix: (word) => word.length > 3 })
          .filter(({ kind }) => kinds.includes(kind))
          .map(({ id, score, updated_at }) => ({ id, score, updated_at, index })),
      )
      .sort((one, other) => other.score - one.score || other.updated_at - one.updated_at);
    const found: Memory[] = [];
    // The batches grow, so that a run of deleted memories takes few reads to get past.
    for (let start = 0; start < hits.length && found.length < limit; start = 2 * start + limit) {
      const batch = hits.slice(start, 2 * start + limit);
      const stored = await memories.find({ where: unexpired({ _id: { $in: batch.map(({ id }) => id) } }) });
      const byId = new Map(stored.map((memory) => [memory._id, memory]));
      for (const { id, index } of batch) {
        const memory = byId.get(id);
        if (memory) found.push(memory);
        else index.remove(id);
      }
    }
    return found.slice(0, limit);
  };
}

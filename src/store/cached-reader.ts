import { LRUCache } from "lru-cache";
import type { Collection, StoredDocument } from "./store.ts";

/** Short enough that an edit by another writer shows within a second. */
export const FRESH_MILLISECONDS = 800;

export interface CachedReader<Value> {
  /** While a document is unchanged this gives the same object, so that what is derived from it can be cached by it. */
  get(id: string): Promise<Value | undefined>;
  /** As `get`, but always asks the store. */
  reread(id: string): Promise<Value | undefined>;
  forget(id: string): void;
}

interface Reading<Value> {
  readAt: number;
  source: string;
  value: Value;
}

/** Reads documents that every turn needs and that others may edit. That one is missing is never cached. */
export function createCachedReader<Value>(
  collection: Pick<Collection<StoredDocument>, "get">,
  parse: (document: StoredDocument, id: string) => Value,
): CachedReader<Value> {
  const readings = new LRUCache<string, Reading<Value>>({ max: 5000 });
  let forgottenAt = 0;

  async function reread(id: string): Promise<Value | undefined> {
    const readAt = performance.now();
    const document = await collection.get(id);
    const last = readings.get(id);
    if (!document) {
      readings.delete(id);
      return undefined;
    }
    const source = JSON.stringify(document);
    const value = last?.source === source ? last.value : parse(document, id);
    // A read that began before one of our own writes, or before the read that is cached, may have missed a change.
    if (readAt > Math.max(forgottenAt, last?.readAt ?? 0)) readings.set(id, { readAt, source, value });
    return value;
  }

  return {
    async get(id) {
      const last = readings.get(id);
      return last && performance.now() - last.readAt < FRESH_MILLISECONDS ? last.value : reread(id);
    },
    reread,
    forget(id) {
      forgottenAt = performance.now();
      readings.delete(id);
    },
  };
}

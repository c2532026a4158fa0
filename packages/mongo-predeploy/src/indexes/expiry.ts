// A new or shorter TTL has the server delete documents at once. A step deletes those itself first, so they are saved.
import type { Change } from "../data/change.ts";
import { entriesOf, plainNumber } from "../documents.ts";
import type { IndexShape } from "./live.ts";

export interface Expiry {
  collection: string;
  /** The index as the step leaves it. */
  index: IndexShape;
  seconds: number;
  /** The TTL until now, if there is one. */
  previousSeconds?: number;
  /** How far the server's clock is ahead of this process's. */
  clockOffsetMilliseconds: number;
}

export function ttlOf(index: Pick<IndexShape, "options"> | undefined): number | undefined {
  return plainNumber(index?.options?.expireAfterSeconds) as number | undefined;
}

export function isShorter(seconds: number | undefined, previous: number | undefined): seconds is number {
  return seconds !== undefined && seconds < (previous ?? Number.POSITIVE_INFINITY);
}

/** Deletes what has expired by now under the new TTL, and would not have under the old one. */
export function expiring({ collection, index, seconds, previousSeconds, clockOffsetMilliseconds }: Expiry): Change {
  const [[field] = [""]] = entriesOf(index.key);
  const olderThan = (ttl: number): object => ({
    [field]: { $lt: new Date(Date.now() + clockOffsetMilliseconds - ttl * 1000) },
  });
  const conditions = [olderThan(seconds), index.options?.partialFilterExpression ?? {}];
  if (previousSeconds !== undefined) conditions.push({ $nor: [olderThan(previousSeconds)] });
  return { collection, filter: { $and: conditions }, how: "delete" };
}

// When users were removed. The engine cannot recall a token that an issuer has signed, so it refuses those that are
// older than their user's removal. Only a digest of the subject or address is stored, since erasure must leave neither.
import { LRUCache } from "lru-cache";
import { digest } from "../../common/hash.ts";
import type { Caller } from "../../domain/caller.ts";
import { FRESH_MILLISECONDS } from "../../store/cached-reader.ts";
import type { Collection, Store } from "../../store/store.ts";

const idOf = (name: string): string => digest(["removal", name], "base64url");

export class Removals {
  readonly #records: Collection<{ _id: string; at: Date }>;
  readonly #recent = new LRUCache<string, number>({
    max: 10_000,
    ttl: FRESH_MILLISECONDS,
    ignoreFetchAbort: true,
    fetchMethod: (subject) => this.timeOf(subject),
  });

  constructor(store: Store) {
    this.#records = store.collection("harness_removals");
  }

  /** `name` is a subject, or the address that a removed user had. */
  async record(name: string): Promise<void> {
    await this.#records.put({ _id: idOf(name), at: new Date() });
    this.#recent.delete(name);
  }

  /** Of the latest removal, in Unix milliseconds, or 0 if there has been none. */
  async timeOf(name: string): Promise<number> {
    return (await this.#records.get(idOf(name)))?.at.getTime() ?? 0;
  }

  /** Whether the caller has been removed since they were vouched for. Unless `afresh`, the answer may be a second old. */
  async includes(
    { subject, vouchedAt = 1 }: Pick<Caller, "subject" | "vouchedAt">,
    { afresh = false } = {},
  ): Promise<boolean> {
    return (afresh ? await this.timeOf(subject) : await this.#recent.forceFetch(subject)) >= vouchedAt;
  }
}

// Lists and calls the tools of MCP servers, over pooled sessions.
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@modelcontextprotocol/client";
import { LRUCache } from "lru-cache";
import type { Settings } from "../../settings/settings.ts";
import { type ServerFault, toFault } from "./faults.ts";
import { fetchTools, type Listing, toListing } from "./listing.ts";
import { SessionPool } from "./session-pool.ts";
import type { Target } from "./target.ts";

/** A list older than this is still used, while a new one is fetched for later turns. A server may ask for less. */
const FRESH_MILLISECONDS = 60_000;
/** The SDKs say 0 unless told otherwise, which would cost a request for every turn. */
const LEAST_FRESH_MILLISECONDS = 1000;
const RETRY_PAUSES_MILLISECONDS = [250, 500];
/** How long a turn waits for a server that hung last time, so that it does not hold up every turn. */
const SECOND_CHANCE_MILLISECONDS = 1000;
const MAX_CACHED_CHARACTERS = 64 * 1024 * 1024;

interface Known {
  /** The digest of the list. */
  content?: string;
  staleAt: number;
  /** How the last attempt failed, if it also took long. */
  fault?: ServerFault;
  loading?: Promise<Listing>;
}

interface Fetched {
  content: string;
  listing: Listing;
  freshMilliseconds: number;
}

export class Connector {
  readonly #known = new LRUCache<string, Known>({ max: 10_000, ttl: 15 * 60_000, updateAgeOnGet: true });
  /** By content, so that callers who see the same tools share the descriptors, and all that is derived from them. */
  readonly #listings = new LRUCache<string, Listing>({
    maxSize: MAX_CACHED_CHARACTERS,
    sizeCalculation: ({ size }) => size + 1000,
  });
  readonly #sessions: SessionPool;
  readonly #processes: SessionPool;
  readonly #connectMilliseconds: number;

  constructor(settings: Settings) {
    this.#connectMilliseconds = settings.HARNESS_ENGINE_MCP_CONNECT_SECONDS * 1000;
    const options = {
      connectMilliseconds: this.#connectMilliseconds,
      onToolsChanged: (target: Target) => this.forget(target),
    };
    this.#sessions = new SessionPool({ ...options, capacity: settings.HARNESS_ENGINE_MCP_MAX_SESSIONS });
    this.#processes = new SessionPool({ ...options, capacity: settings.HARNESS_ENGINE_MCP_MAX_PROCESSES });
  }

  use<Value>(target: Target, work: (client: Client) => Promise<Value>): Promise<Value> {
    return (target.isProcess ? this.#processes : this.#sessions).use(target, work);
  }

  /** The target's tools, from the cache if they are there. Rejects with a `ServerFault`. */
  async list(target: Target): Promise<Listing> {
    const known = this.#known.get(target.key) ?? { staleAt: 0 };
    const listing = known.content && this.#listings.get(known.content);
    if (listing && performance.now() < known.staleAt) return listing;
    this.#known.set(target.key, known);
    known.loading ??= this.#refresh(target, known);
    const { loading, fault } = known;
    loading.catch(() => {});
    if (listing) return listing;
    if (!fault) return loading;
    const patience = sleep(SECOND_CHANCE_MILLISECONDS, undefined, { ref: false });
    return Promise.race([loading, patience.then(() => Promise.reject(fault))]);
  }

  /** Asks the server now. Rejects with a `ServerFault`. */
  async fetchListing(target: Target, pauses: readonly number[] = []): Promise<Fetched> {
    const deadline = performance.now() + this.#connectMilliseconds;
    for (let attempt = 0; ; attempt += 1) {
      try {
        const fetched = await this.use(target, (client) => fetchTools(client, deadline, target.redactListing));
        const { content, freshMilliseconds } = fetched;
        const listing = this.#listings.get(content) ?? toListing(fetched);
        this.#listings.set(content, listing);
        return { content, listing, freshMilliseconds };
      } catch (error) {
        const fault = toFault(error);
        const pause = pauses[attempt];
        if (!fault.traits.transient || pause === undefined || performance.now() + pause > deadline) throw fault;
        await sleep(pause * (1 + Math.random() / 10));
      }
    }
  }

  forget(target: Target): void {
    const known = this.#known.get(target.key);
    if (known) known.content = undefined;
  }

  async close(): Promise<void> {
    await Promise.all([this.#sessions.close(), this.#processes.close()]);
  }

  async #refresh(target: Target, known: Known): Promise<Listing> {
    const startedAt = performance.now();
    try {
      const { content, listing, freshMilliseconds } = await this.fetchListing(target, RETRY_PAUSES_MILLISECONDS);
      const freshFor = Math.min(Math.max(freshMilliseconds, LEAST_FRESH_MILLISECONDS), FRESH_MILLISECONDS);
      Object.assign(known, { content, staleAt: performance.now() + freshFor, fault: undefined });
      return listing;
    } catch (fault) {
      const hung = performance.now() - startedAt > this.#connectMilliseconds / 2;
      Object.assign(known, { content: undefined, fault: hung ? fault : undefined });
      throw fault;
    } finally {
      known.loading = undefined;
    }
  }
}

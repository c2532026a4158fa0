// Whether this replica should get traffic.
import { abortable } from "../common/abortable.ts";
import { messageOf } from "../common/errors.ts";
import type { Harnesses } from "../harnesses/harnesses.ts";
import type { LiveRuns } from "../runtime/live-runs.ts";
import { AGENTS_COLLECTION } from "../store/agent-reader.ts";
import type { Store } from "../store/store.ts";

/** Well under the time for which a probe waits. The driver itself takes far longer to give up on a frozen server. */
const ANSWER_MILLISECONDS = 2000;
const SEARCH_EVERY_MILLISECONDS = 30_000;

export interface ReadinessParts {
  store: Pick<Store, "ping" | "schemaFault" | "collection">;
  live: Pick<LiveRuns, "draining">;
  harnesses: Pick<Harnesses, "essential">;
}

const promptly = <Value>(work: Promise<Value>): Promise<Value> =>
  abortable(work, AbortSignal.timeout(ANSWER_MILLISECONDS));

export class Readiness {
  #isHarnessUsed = false;
  #searchedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly parts: ReadinessParts) {}

  /** Rejects if the database does not answer in time. */
  ping(): Promise<void> {
    return promptly(this.parts.store.ping());
  }

  /** Why the replica should get no traffic, if it should not. */
  async fault(): Promise<string | undefined> {
    if (this.parts.live.draining) return "Shutting down";
    return (await promptly(this.#storeFault()).catch(() => "MongoDB not connected")) ?? this.#harnessFault();
  }

  async #storeFault(): Promise<string | undefined> {
    const { store } = this.parts;
    await store.ping();
    const fault = await store.schemaFault();
    if (!fault) await this.#searchAgents();
    return fault;
  }

  /** An SDK takes much memory, so it is loaded only once a stored agent needs it. */
  #harnessFault(): Promise<string | undefined> {
    const { essential } = this.parts.harnesses;
    return (this.#isHarnessUsed ? essential.require() : essential.requireAvailable()).then(() => undefined, messageOf);
  }

  /** No index serves this query, so it is not made at every probe. */
  async #searchAgents(): Promise<void> {
    if (this.#isHarnessUsed || performance.now() - this.#searchedAt < SEARCH_EVERY_MILLISECONDS) return;
    const { store, harnesses } = this.parts;
    const where = { $or: [{ "harness.id": harnesses.essential.harness.id }, { "harness.id": { $exists: false } }] };
    this.#isHarnessUsed = (await store.collection(AGENTS_COLLECTION).find({ where, limit: 1, fields: [] })).length > 0;
    this.#searchedAt = performance.now();
  }
}

// Reads and writes memories. Who may reach a shelf is decided before, by the tools and the routes.
import { LRUCache } from "lru-cache";
import { DAY_MILLISECONDS } from "../common/day.ts";
import { EngineError } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import { repeat } from "../common/repeat.ts";
import { CLOCK_SKEW_MILLISECONDS, comesWithDeployment, incarnationOf, type Origin } from "../domain/incarnation.ts";
import type { Settings } from "../settings/settings.ts";
import type { Collection, Store, Where } from "../store/store.ts";
import { MEMORIES_COLLECTION, type Memory, type MemoryKind, memoryId, type Shelf, unexpired } from "./memory.ts";
import { redactCredentials, seeksAuthority } from "./screening.ts";
import { createSearch, type Search } from "./search.ts";

const SWEEP_MILLISECONDS = 10 * 60_000;

export interface NewMemory extends Pick<Memory, "provenance" | "approval_status"> {
  kind: MemoryKind;
  key: string;
  content: string;
  /** The revision that this replaces. Only a new key has none. */
  expectedRevision: number | undefined;
  retentionPolicy: string;
}

export class RevisionConflict extends EngineError {
  constructor(readonly current: Memory | undefined) {
    const message = current ? `The memory is at revision ${current.revision}` : "The memory does not exist";
    super(409, message, { code: "memory_revision_conflict", data: { current_revision: current?.revision ?? null } });
  }
}

/** Why this text may never be stored, whoever approves. */
export function refusalOf(key: string, content: string): string | undefined {
  if (redactCredentials(key) !== key) return "A memory's key may not hold a credential";
  if (seeksAuthority(`${key} ${content}`)) return "A memory may not override instructions or grant rights";
  return undefined;
}

export class Memories {
  readonly search: (search: Search) => Promise<Memory[]>;
  /** Stops the sweep of expired memories. */
  readonly close: () => Promise<void>;
  readonly #memories: Collection<Memory>;
  /** By agent id, the incarnation for which this replica has run `dropInherited`. */
  readonly #checked = new LRUCache<string, number>({ max: 10_000 });

  constructor(
    store: Store,
    private readonly settings: Settings,
    log: Log,
  ) {
    this.#memories = store.collection(MEMORIES_COLLECTION);
    this.search = createSearch(this.#memories);
    this.close = repeat(SWEEP_MILLISECONDS, log, async () => {
      await this.deleteAll({ expires_at: { $lte: new Date() } });
    });
  }

  async get(id: string): Promise<Memory | undefined> {
    return (await this.list({ _id: id }, 1))[0];
  }

  /** The last written come first. */
  list(where: Where<Memory>, limit: number, skip = 0): Promise<Memory[]> {
    return this.#memories.find({ where: unexpired(where), sort: { updated_at: -1, _id: 1 }, limit, skip });
  }

  count(where: Where<Memory>): Promise<number> {
    return this.#memories.count(unexpired(where));
  }

  /** Why nothing can be written to this scope under this retention policy here, if so. */
  writeFault(scope: Shelf["scope"], retentionPolicy: string): string | undefined {
    if (scope === "agent" && !this.settings.HARNESS_ENGINE_MEMORY_SHARED_LEARNING) {
      return "Writing to the agent scope needs HARNESS_ENGINE_MEMORY_SHARED_LEARNING";
    }
    if (this.settings.HARNESS_ENGINE_MEMORY_RETENTION_DAYS.has(retentionPolicy)) return undefined;
    return `The retention policy '${retentionPolicy}' is not in HARNESS_ENGINE_MEMORY_RETENTION_DAYS`;
  }

  /** Of several writers with the same expected revision, one wins and the others get a `RevisionConflict`. */
  async put(shelf: Shelf, draft: NewMemory): Promise<Memory> {
    const { kind, key, expectedRevision, retentionPolicy, provenance, approval_status } = draft;
    const refusal = this.writeFault(shelf.scope, retentionPolicy) ?? refusalOf(key, draft.content);
    if (refusal) throw new EngineError(422, refusal, { code: "memory_refused" });
    const _id = memoryId(shelf, kind, key);
    const current = await this.get(_id);
    if (current?.revision !== expectedRevision) throw new RevisionConflict(current);

    // Indexes tell one write of a memory from the next by this time.
    const now = new Date(Math.max(Date.now(), Number(current?.updated_at ?? 0) + 1));
    const days = this.settings.HARNESS_ENGINE_MEMORY_RETENTION_DAYS.get(retentionPolicy);
    const changes = {
      content: redactCredentials(draft.content),
      provenance,
      approval_status,
      revision: (expectedRevision ?? 0) + 1,
      updated_at: now,
      expires_at: days ? new Date(Number(now) + days * DAY_MILLISECONDS) : undefined,
    };
    const memory = { _id, ...shelf, kind, memory_key: key, created_at: current?.created_at ?? now, ...changes };
    const won = current
      ? await this.#memories.update({ _id, revision: current.revision }, changes)
      : await this.#create(memory);
    if (!won) throw new RevisionConflict(await this.get(_id));
    return memory;
  }

  /** Resolves to false if there was no such memory. */
  async delete(_id: string, expectedRevision: number | undefined): Promise<boolean> {
    const where = expectedRevision === undefined ? { _id } : { _id, revision: expectedRevision };
    if ((await this.#memories.delete(where)) > 0) return true;
    const current = await this.get(_id);
    if (current) throw new RevisionConflict(current);
    return false;
  }

  deleteAll(where: Where<Memory>): Promise<number> {
    return this.#memories.delete(where);
  }

  /**
   * Deletes what agents remember of a user, and what they have learnt from them for everyone. A shared memory that the
   * user wrote by hand stays, under `alias`.
   */
  async eraseUser(subject: string, alias: string): Promise<number> {
    const theirs = { "provenance.subject": subject };
    const count = await this.deleteAll({
      $or: [{ subject_ref: subject }, { ...theirs, "provenance.source": "agent" }],
    });
    await this.#memories.update(theirs, { provenance: { source: "api", subject: alias } });
    return count;
  }

  /** Call it before an agent's memories are read. Other writers delete an agent, leave its memories and reuse its id. */
  async dropInherited(agent: Origin & { _id: string }): Promise<void> {
    const incarnation = incarnationOf(agent);
    if (!incarnation || comesWithDeployment(agent) || this.#checked.get(agent._id) === incarnation) return;
    const unmarked = {
      agent_incarnation: { $exists: false },
      updated_at: { $lt: new Date(incarnation - CLOCK_SKEW_MILLISECONDS) },
    };
    await this.deleteAll({ agent_id: agent._id, $or: [{ agent_incarnation: { $lt: incarnation } }, unmarked] });
    this.#checked.set(agent._id, incarnation);
  }

  async #create(memory: Memory): Promise<boolean> {
    const limit = this.settings.HARNESS_ENGINE_MEMORY_MAX_RECORDS;
    const { namespace_key } = memory;
    const isFull = async (): Promise<boolean> => (await this.#memories.count({ namespace_key })) >= limit;
    if (!(await isFull()) && (await this.#memories.insert(memory))) return true;
    // An expired memory may still hold the key, or the room.
    await this.deleteAll({ namespace_key, expires_at: { $lte: new Date() } });
    if (await isFull()) {
      throw new EngineError(422, `There are ${limit} memories already. Delete some first`, { code: "memory_full" });
    }
    return this.#memories.insert(memory);
  }
}

// The definitions that turns began on. A version's number cannot name one, because other writers of the database edit
// agents without raising it. So a snapshot is named by a digest of its content.
import { LRUCache } from "lru-cache";
import { EngineError } from "../common/errors.ts";
import { parseJson, stringifyJson } from "../common/exact-json.ts";
import { digest } from "../common/hash.ts";
import { type Agent, agentSchema } from "../domain/agent.ts";
import { incarnationOf, isSuccessor } from "../domain/incarnation.ts";
import type { Collection, Store } from "../store/store.ts";
import { VERSIONS_COLLECTION } from "./versions.ts";

const names = new WeakMap<Agent, string>();

export function snapshotName(agent: Agent): string {
  const name =
    names.get(agent) ?? digest([stringifyJson({ ...agent, harness_rollout: undefined })], "base64url").slice(0, 22);
  names.set(agent, name);
  return name;
}

/** They are stored beside the agent's versions, and are deleted with those. */
const idOf = (agentId: string, name: string): string => `${agentId}/snapshot/${name}`;

export class Snapshots {
  readonly #records: Collection<{ _id: string; document: string }>;
  /** The ids that this replica has stored, so that an agent costs one write for each edit, not for each turn. */
  readonly #stored = new LRUCache<string, true>({ max: 10_000 });

  constructor(store: Store) {
    this.#records = store.collection(VERSIONS_COLLECTION);
  }

  async keep(agent: Agent): Promise<void> {
    const _id = idOf(agent._id, snapshotName(agent));
    if (this.#stored.get(_id)) return;
    await this.#records.insert({ _id, document: stringifyJson(agent) });
    this.#stored.set(_id, true);
  }

  async find(agentId: string, name: string): Promise<Agent | undefined> {
    const record = await this.#records.get(idOf(agentId, name));
    return record && agentSchema.safeParse(parseJson(record.document)).data;
  }

  /**
   * What `current` was when it had the snapshot `name`. That is `current` itself if it has not been edited since.
   * Refuses if the snapshot is of an agent that was deleted, and `current` has only taken its id.
   */
  async recall(current: Agent, name: string | undefined): Promise<Agent> {
    if (!name || name === snapshotName(current)) return current;
    const began = await this.find(current._id, name);
    // Other writers of the database delete an agent and leave its snapshots.
    if (began && !isSuccessor(current, { incarnation: incarnationOf(began) })) return began;
    const message = `The agent '${current._id}' that this work began on has since been deleted, and another has its id`;
    throw new EngineError(409, message, { code: "agent_replaced" });
  }
}

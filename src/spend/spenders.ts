// The ledger knows users and agents only by digests. Who they are stands here, so that erasing a user removes a few
// documents and leaves the sums, with no names.
import { LRUCache } from "lru-cache";
import { digest } from "../common/hash.ts";
import type { Payer } from "../domain/spend.ts";
import type { Collection, Store } from "../store/store.ts";
import { holderName } from "./ledger/books.ts";

/** An erased user may come back through the issuer, and is then noted again within this time. */
const NOTED_MILLISECONDS = 60 * 60_000;

export type Spender = Payer["user"] & { _id: string };

export const userKey = (subject: string): string => digest([subject], "base64url").slice(0, 16);

export const userHolder = (subject: string): string => holderName("user", userKey(subject));

/** For a budget of a user whose subject is not known yet. */
export const emailHolder = (email: string): string => holderName("user", email.toLowerCase());

export class Spenders {
  readonly #spenders: Collection<Spender>;
  /** `owner` is a `userKey`. */
  readonly #agents: Collection<{ _id: string; agent_id: string; owner?: string }>;
  readonly #noted = new LRUCache<string, true>({ max: 50_000, ttl: NOTED_MILLISECONDS });

  constructor(store: Store) {
    this.#spenders = store.collection("harness_ledger_users");
    this.#agents = store.collection("harness_ledger_agents");
  }

  async note({ user: { subject, email }, agents: [agent] }: Payer): Promise<void> {
    if (agent && !this.#noted.has(agent.key)) {
      await this.#agents.put({ _id: agent.key, agent_id: agent.id, owner: agent.owner && userKey(agent.owner) });
      this.#noted.set(agent.key, true);
    }
    if (this.#noted.has(subject)) return;
    await this.#spenders.put({ _id: userKey(subject), subject, email });
    this.#noted.set(subject, true);
  }

  /** By `agentKey`. */
  async agentIds(keys: readonly string[]): Promise<Map<string, string>> {
    const found = await this.#agents.find({ where: { _id: { $in: keys } } });
    return new Map(found.map(({ _id, agent_id }) => [_id, agent_id]));
  }

  /** By `userKey`. Without `keys`, everyone who has made a call. */
  async find(keys?: string[]): Promise<Map<string, Spender>> {
    const found = await this.#spenders.find({ where: keys ? { _id: { $in: keys } } : {} });
    return new Map(found.map((spender) => [spender._id, spender]));
  }

  /** Also forgets the ids of their agents, but for those that stay. */
  async forget(subject: string, stayingAgents: string[]): Promise<void> {
    await this.#agents.delete({ owner: userKey(subject), agent_id: { $nin: stayingAgents } });
    await this.#spenders.delete({ _id: userKey(subject) });
    this.#noted.delete(subject);
  }
}

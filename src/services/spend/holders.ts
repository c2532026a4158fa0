// The agents and users that the ledger names, as they are now.

import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Origin } from "../../domain/incarnation.ts";
import { agentKey } from "../../domain/spend.ts";
import type { Spenders } from "../../spend/spenders.ts";
import { AGENTS_COLLECTION } from "../../store/agent-reader.ts";
import type { Collection, Store } from "../../store/store.ts";

type AgentOutline = Origin & { _id: string; name?: string };

const FIELDS = ["name", "created_at", "config_driven", "is_system"] as const;

export interface HolderParts {
  store: Store;
  access: Pick<Access, "list">;
  accounts: Pick<Accounts, "usersAmong">;
  spenders: Pick<Spenders, "find" | "agentIds">;
}

export class Holders {
  readonly #agents: Collection<AgentOutline>;

  constructor(private readonly parts: HolderParts) {
    this.#agents = parts.store.collection(AGENTS_COLLECTION);
  }

  async keyOfAgent(_id: string): Promise<string | undefined> {
    const [agent] = await this.#agents.find({ where: { _id }, fields: FIELDS });
    return agent && agentKey(agent);
  }

  /** The `agentKey` of each agent that the caller manages. */
  async managedBy(caller: Caller): Promise<Set<string>> {
    const { items } = await this.parts.access.list<AgentOutline>(caller, "manage", "agent", {
      where: {},
      fields: FIELDS,
    });
    return new Set(items.map(agentKey));
  }

  /** By `agentKey`. An agent that has been deleted has no name, and one that was erased with its owner no entry. */
  async agents(keys: readonly string[]): Promise<Map<string, { id: string; name?: string }>> {
    const ids = await this.parts.spenders.agentIds(keys);
    const names = await this.agentNames([...ids.values()]);
    return new Map([...ids].map(([key, id]) => [key, { id, name: names.get(key) }]));
  }

  /** By `agentKey`, for the agents that have these ids now. */
  async agentNames(ids: readonly string[]): Promise<Map<string, string>> {
    const agents = await this.#agents.find({ where: { _id: { $in: ids } }, fields: FIELDS });
    return new Map(agents.map((agent) => [agentKey(agent), String(agent.name ?? agent._id)]));
  }

  /** By `userKey`, each user's subject and what people call them. A user who has been erased has no entry. */
  async users(keys: string[]): Promise<Map<string, { subject: string; name: string }>> {
    const spenders = [...(await this.parts.spenders.find(keys)).values()];
    const accounts = await this.parts.accounts.usersAmong(
      spenders.flatMap(({ subject, email }) => (email ? [] : subject)),
    );
    const names = new Map(accounts.map(({ _id, handle, name }) => [_id, handle ?? name]));
    return new Map(
      spenders.map(({ _id, subject, email }) => [_id, { subject, name: email ?? names.get(subject) ?? subject }]),
    );
  }
}

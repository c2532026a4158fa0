// People tell agents apart by name, and an id is made of a name. Two different names may give the same id.
import type { Access } from "../../access/access.ts";
import { agentIdFor } from "../../agents/agent-id.ts";
import type { AgentDocument } from "../../agents/versions.ts";
import { digest } from "../../common/hash.ts";
import type { Caller } from "../../domain/caller.ts";
import { AGENTS_COLLECTION } from "../../store/agent-reader.ts";
import type { Store } from "../../store/store.ts";

/** Leaves room in an id of 128 characters for a suffix. */
const LONGEST_STEM = 121;

const comparable = (name: unknown): string => String(name).trim().toLowerCase();

export class AgentNames {
  constructor(private readonly parts: { store: Store; access: Access }) {}

  /** The id of an agent with this name, in any letter case. One that the caller may not read is no namesake to them. */
  async namesake(caller: Caller, name: unknown): Promise<string | undefined> {
    if (typeof name !== "string" || !name.trim() || name.length > 200) return undefined;
    const query = { where: { name: { $includes: name.trim() } }, fields: ["name"] };
    const { items } = await this.parts.access.list<AgentDocument>(caller, "read", "agent", query);
    return items.find((agent) => comparable(agent.name) === comparable(name))?._id;
  }

  /**
   * The id that the name gives, with a suffix if that is taken. The suffix is not random, so two requests that race
   * to create one agent choose the same id, and only one is stored.
   */
  async freeId({ subject }: Caller, name: unknown): Promise<string> {
    const agents = this.parts.store.collection(AGENTS_COLLECTION);
    const usual = agentIdFor(name);
    let id = usual;
    while (await agents.count({ _id: id })) {
      id = `${usual.slice(0, LONGEST_STEM)}-${digest([subject, comparable(name), id]).slice(0, 6)}`;
    }
    return id;
  }
}

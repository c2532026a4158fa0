import type { Access } from "../../access/access.ts";
import { EngineError } from "../../common/errors.ts";
import type { Agent } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { type AgentReader, requireAgent } from "../../store/agent-reader.ts";
import { BY_NAME, ENABLED } from "./choices.ts";

export interface ListedAgent {
  _id: string;
  name?: string;
  description?: string;
  output_schema?: JsonObject;
  enabled?: boolean;
  created_at?: Date;
}

/** Agents as those who run them see them. Those who write them use `AgentEditor`. */
export class UsableAgents {
  constructor(private readonly parts: { access: Access; agents: AgentReader }) {}

  /** The enabled agents that the caller may use, by name. */
  async list(caller: Caller, more: readonly ("description" | "output_schema")[] = []): Promise<ListedAgent[]> {
    const query = { where: ENABLED, sort: BY_NAME, fields: ["name", "created_at", ...more] } as const;
    return (await this.parts.access.list<ListedAgent>(caller, "use", "agent", query)).items;
  }

  /** An agent that the caller may use, enabled or not. */
  async require(caller: Caller, id: string): Promise<Agent> {
    await this.parts.access.requireAgent(caller, id, "use");
    return requireAgent(this.parts.agents, id);
  }

  /** As `require`, but says that an agent does not exist before it asks for permission. */
  async probe(caller: Caller, id: string): Promise<Agent> {
    const { access, agents } = this.parts;
    const agent = await agents.get(id);
    if (!agent) throw new EngineError(404, `Agent '${id}' not found`);
    // Where another service owns the grants, its scheduler asks as itself about agents that it runs as their users.
    if (!access.readOnly) await access.requireAgent(caller, agent._id, "use");
    return agent;
  }
}

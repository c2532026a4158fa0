import type { Caller } from "../access/caller.ts";
import type { Agent } from "../agents/agent.ts";
import { EngineError } from "../common/errors.ts";
import type { Binding } from "../conversations/facts.ts";
import type { TurnContext } from "../conversations/interrupt.ts";
import type { RunServices } from "./services.ts";

export async function requireAgent({ agents }: Pick<RunServices, "agents">, agentId: string): Promise<Agent> {
  const agent = await agents.get(agentId);
  if (!agent) throw new EngineError(404, "Agent not found", { code: "agent_not_found" });
  return agent;
}

export interface AgentUse {
  caller: Caller;
  turn: TurnContext;
  pin: Binding["pin"];
}

/** The agent as one turn runs it: on the conversation's harness, and with a model that can be called. */
export async function effectiveAgent(services: RunServices, stored: Agent, { pin }: AgentUse): Promise<Agent> {
  if (!stored.enabled) throw new EngineError(409, "Agent has no runnable harness version", { code: "agent_disabled" });
  const harness = pin?.harness ?? stored.harness;
  await services.harnesses.require(harness.id);
  return { ...stored, harness, model: services.harnesses.resolveModel({ ...stored, harness }, services.models) };
}

// Decides what agent a turn runs. A new turn, a resumed one and one taken over from another replica all come here.
import type { Caller } from "../access/caller.ts";
import { denied } from "../access/refusals.ts";
import type { Agent } from "../agents/agent.ts";
import { applyOverride } from "../agents/override.ts";
import { nextPin, type Pin } from "../agents/pinning.ts";
import { describeFindings } from "../agents/validation/findings.ts";
import { harnessFindings } from "../agents/validation/harness.ts";
import { isRefusal, referenceFindings } from "../agents/validation/references.ts";
import { EngineError } from "../common/errors.ts";
import type { TurnContext } from "../conversations/interrupt.ts";
import type { JsonObject } from "../conversations/messages.ts";
import type { RunServices } from "./services.ts";

export async function requireAgent({ agents }: Pick<RunServices, "agents">, agentId: string): Promise<Agent> {
  const agent = await agents.get(agentId);
  if (!agent) throw new EngineError(404, "Agent not found", { code: "agent_not_found" });
  return agent;
}

export interface AgentUse {
  caller: Caller;
  turn: TurnContext;
  pin: Pin | undefined;
  /** The run has begun on `pin`. */
  midRun?: boolean;
}

/** Refuses with `status` what the agent's harness cannot do, and fills the blanks of its model. */
function validated({ harnesses, models }: RunServices, agent: Agent, status: number): Agent {
  const findings = harnessFindings(agent, harnesses.get(agent.harness.id));
  if (findings[0]) {
    const code =
      findings.find((finding) => finding.code.startsWith("harness_"))?.code ?? "harness_capability_unsupported";
    throw new EngineError(status, describeFindings(findings.slice(0, 20)), { code });
  }
  return { ...agent, model: harnesses.resolveModel(agent, models) };
}

/** By stored agent, then by pin. What a harness declares does not change while the engine runs. */
const passed = new WeakMap<Agent, Map<string, Agent>>();

/** The same object from turn to turn, so that the agent is validated, and its prompt compiled, once per edit. */
export function runnableAgent(services: RunServices, stored: Agent, pin?: Pin): Agent {
  const byPin = passed.get(stored) ?? new Map<string, Agent>();
  const key = JSON.stringify(pin ?? null);
  const agent = byPin.get(key) ?? validated(services, { ...stored, ...pin }, 503);
  passed.set(stored, byPin.set(key, agent));
  return agent;
}

async function overriddenAgent(
  services: RunServices,
  base: Agent,
  override: JsonObject,
  caller: Caller,
): Promise<Agent> {
  const agent = applyOverride(base, override);
  if (override.skills || override.subagents) {
    const after = { skills: agent.skills, subagents: agent.subagents };
    const refusal = (await referenceFindings(services, { caller, before: base, after })).find(isRefusal);
    if (refusal) throw denied(refusal.code.replace("#use", ""), "use", `config_override: ${refusal.message}`);
  }
  return validated(services, agent, 422);
}

/** The agent as one turn runs it, and what its conversation is pinned to from now on. An override is never pinned. */
export async function effectiveAgent(
  services: RunServices,
  stored: Agent,
  use: AgentUse,
): Promise<{ agent: Agent; pin: Pin }> {
  if (!stored.enabled) throw new EngineError(409, "Agent has no runnable harness version", { code: "agent_disabled" });
  const pin = nextPin(services.harnesses, stored, use.pin, use.midRun);
  await services.harnesses.require(pin.harness.id);
  const { override = {} } = use.turn;
  if (Object.keys(override).length === 0) return { agent: runnableAgent(services, stored, pin), pin };
  return { agent: await overriddenAgent(services, { ...stored, ...pin }, override, use.caller), pin };
}

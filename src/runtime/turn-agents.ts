// Decides which definition of an agent a turn runs, whether the turn is new or is being carried on.

import type { Access } from "../access/access.ts";
import { denied } from "../access/refusals.ts";
import { withAddedReferences } from "../agents/bound-references.ts";
import { applyOverride } from "../agents/override.ts";
import { nextPin, type Pin } from "../agents/pinning.ts";
import type { Snapshots } from "../agents/snapshots.ts";
import { stricter } from "../agents/stricter.ts";
import { describeFindings } from "../agents/validation/findings.ts";
import { harnessFindings } from "../agents/validation/harness.ts";
import { isRefusal, referenceFindings } from "../agents/validation/references.ts";
import { EngineError } from "../common/errors.ts";
import type { Agent } from "../domain/agent.ts";
import type { Caller } from "../domain/caller.ts";
import { isHosted } from "../domain/coding.ts";
import type { JsonObject } from "../domain/messages.ts";
import type { ModelGateway } from "../domain/model.ts";
import type { Scope } from "../domain/scope.ts";
import type { StoredTurn } from "../domain/turn.ts";
import type { Harnesses } from "../harnesses/harnesses.ts";
import { modelRefusal } from "../spend/guard.ts";
import type { Spend } from "../spend/spend.ts";
import type { Store } from "../store/store.ts";
import type { SkillPlatform } from "../tools/skills/platform.ts";
import type { Beginning } from "./run-request.ts";

export interface TurnAgentParts {
  snapshots: Snapshots;
  harnesses: Harnesses;
  models: ModelGateway;
  spend: Pick<Spend, "rules">;
  store: Store;
  access: Access;
  skillPlatform: SkillPlatform;
}

export interface AgentUse {
  caller: Caller;
  turn: StoredTurn;
  pin: Pin | undefined;
  begins: Beginning;
  /** What `turn.variant` names, if that is at hand. */
  variant?: Agent;
}

export type TurnAgent = Pick<Scope, "agent" | "edited">;

export class TurnAgents {
  /** By stored agent, then by pin. Each turn gets the same object, so validation and compiling happen once per edit. */
  readonly #runnable = new WeakMap<Agent, Map<string, Agent>>();

  constructor(private readonly parts: TurnAgentParts) {}

  /** Also gives what the conversation is pinned to from now on. An override is never pinned. */
  async topLevel(
    stored: Agent,
    { caller, turn, pin: pinned, begins, variant: given }: AgentUse,
  ): Promise<TurnAgent & { pin: Pin }> {
    const { snapshots, harnesses } = this.parts;
    if (!stored.enabled)
      throw new EngineError(409, "Agent has no runnable harness version", { code: "agent_disabled" });
    const began = turn.rehearsal ? stored : await snapshots.recall(stored, turn.snapshot);
    // A turn on another version runs that. Edits to the live one still make it stricter, as they do any turn.
    const variant = given ?? (turn.variant ? await snapshots.recall(stored, turn.variant) : undefined);
    const base = variant ?? began;
    // A turn stays on its harness, unless the agent now asks that conversations move. Even then a live run does not.
    const asksToMove =
      stored.harness.conversation_policy === "certified_transfer" && stored.harness.id !== pinned?.harness.id;
    const isProgram = [stored, base, pinned ?? {}].some(isHosted);
    const mayMove = begins === "start" || (asksToMove && begins !== "adopt" && !isProgram);
    const pin = mayMove ? nextPin(harnesses, variant ?? stored, pinned) : nextPin(harnesses, base, pinned, true);
    await harnesses.require(pin.harness.id);
    const { override = {} } = turn;
    const agent =
      Object.keys(override).length === 0
        ? this.#pinned(base, pin)
        : await this.#overridden({ ...base, ...pin }, override, caller);
    return { ...withEdit(agent, began, stored), pin };
  }

  /** `snapshot` is the one that the subagent began on, if it is being re-entered. */
  async subagent(stored: Agent, snapshot: string | undefined): Promise<TurnAgent> {
    if (!snapshot) await this.parts.snapshots.keep(stored);
    const began = await this.parts.snapshots.recall(stored, snapshot);
    return withEdit(this.#pinned(began), began, stored);
  }

  #pinned(stored: Agent, pin?: Pin): Agent {
    const byPin = this.#runnable.get(stored) ?? new Map<string, Agent>();
    const key = JSON.stringify(pin ?? null);
    const agent = byPin.get(key) ?? this.#validated({ ...stored, ...pin }, 503);
    this.#runnable.set(stored, byPin.set(key, agent));
    return agent;
  }

  async #overridden(base: Agent, override: JsonObject, caller: Caller): Promise<Agent> {
    const agent = applyOverride(base, override);
    if (override.skills || override.subagents) {
      const after = { skills: agent.skills, subagents: agent.subagents };
      const refusal = (await referenceFindings(this.parts, { caller, before: base, after })).find(isRefusal);
      if (refusal) throw denied(refusal.code.replace("#use", ""), "use", `config_override: ${refusal.message}`);
    }
    const validated = this.#validated(withAddedReferences(base, agent), 422);
    const { spend, models } = this.parts;
    const refusal = override.model && modelRefusal(await spend.rules.current(), models, validated.model);
    if (refusal) throw refusal;
    return validated;
  }

  /** Refuses with `status` what the agent's harness cannot do, and fills the blanks of its model. */
  #validated(agent: Agent, status: number): Agent {
    const { harnesses, models } = this.parts;
    const findings = harnessFindings(agent, harnesses.get(agent.harness.id));
    if (findings[0]) {
      const code =
        findings.find((finding) => finding.code.startsWith("harness_"))?.code ?? "harness_capability_unsupported";
      throw new EngineError(status, describeFindings(findings.slice(0, 20)), { code });
    }
    return { ...agent, model: harnesses.resolveModel(agent, models) };
  }
}

function withEdit(agent: Agent, began: Agent, stored: Agent): TurnAgent {
  return began === stored ? { agent } : { agent: stricter(agent, began, stored), edited: stored };
}

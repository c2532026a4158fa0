// Whether an agent's work in a run may go on as it is. The store is read afresh, since a change may have been made a
// moment ago on another replica.
import type { Access } from "../access/access.ts";
import type { Accounts } from "../access/accounts/accounts.ts";
import { type Snapshots, snapshotName } from "../agents/snapshots.ts";
import { stricter } from "../agents/stricter.ts";
import { EngineError } from "../common/errors.ts";
import type { Agent } from "../domain/agent.ts";
import type { Caller } from "../domain/caller.ts";
import { RunFailure } from "../domain/policy.ts";
import type { Scope } from "../domain/scope.ts";
import type { AgentReader } from "../store/agent-reader.ts";
import { hasTool } from "../tools/builtin/standard.ts";
import { asSubagent } from "../tools/subagents/source.ts";
import type { RunPlan } from "./run.ts";
import { BEGAN_NOTE, type Began, isGeneralPurpose, warnOnce } from "./run-scope.ts";
import type { TurnAgent } from "./turn-agents.ts";

export interface StandingParts {
  agents: Pick<AgentReader, "reread">;
  accounts: Pick<Accounts, "current" | "hasLostKey">;
  access: Pick<Access, "requireAgent" | "requireConversation" | "needsCallerToken">;
  snapshots: Pick<Snapshots, "recall">;
}

const isNamedSubagent = (scope: Scope): boolean => scope.parent !== undefined && !isGeneralPurpose(scope);

const revoked = (reason: string): RunFailure =>
  new RunFailure("access_revoked", `The run was stopped, because ${reason}`);

/** For the top-level agent this fails the run. For a subagent it fails only the call that delegated to it. */
function stopped(scope: Scope, code: string, reason: string): EngineError {
  if (!isNamedSubagent(scope)) return new RunFailure(code, `The run was stopped, because its agent ${reason}`);
  const message = `Subagent '${scope.agent._id}' was stopped, because it ${reason}`;
  warnOnce(scope, [`${message}.`]);
  return new EngineError(409, message, { code });
}

function stillDelegatesTo({ agent: parent }: Scope, { _id }: Agent): boolean {
  return hasTool(parent, "task") && (parent._id === _id || parent.subagents.some(({ agent_id }) => agent_id === _id));
}

export class Standing {
  constructor(private readonly parts: StandingParts) {}

  /** Rejects if the work must stop. Gives the stricter agent if the stored one has been edited since the last check. */
  async check(scope: Scope, { turn, owner }: Pick<RunPlan, "turn" | "owner">): Promise<TurnAgent | undefined> {
    const { agents, access, snapshots } = this.parts;
    // An evaluation is of one definition, whatever is saved meanwhile. Its runner watches the right to the agent.
    if (scope.rehearsal && !isNamedSubagent(scope)) return void (await this.#currentCaller(scope, owner));
    const [caller, latest] = await Promise.all([this.#currentCaller(scope, owner), agents.reread(scope.agent._id)]);
    if (!latest) throw stopped(scope, "agent_not_found", "has been deleted");
    if (!latest.enabled) throw stopped(scope, "agent_disabled", "has been disabled");
    const mayUse = await this.#allows(caller, () => access.requireAgent(caller, latest._id, "use"));
    if (!mayUse) throw stopped(scope, "access_revoked", "is no longer open to this user");

    const isNamed = isNamedSubagent(scope);
    const stored = isNamed ? asSubagent(latest) : latest;
    const snapshot = isNamed ? (scope.notes.get(BEGAN_NOTE) as Began | undefined)?.snapshot : turn.snapshot;
    if (snapshotName(stored) === (scope.edited ? snapshotName(scope.edited) : snapshot)) return undefined;
    const began = await snapshots.recall(stored, snapshot);
    return { agent: stricter(scope.agent, began, stored), edited: stored };
  }

  /** Asked once the parent's own standing has been checked. */
  requireDelegated(scope: Scope): void {
    if (!scope.parent || stillDelegatesTo(scope.parent, scope.agent)) return;
    throw new EngineError(409, "The subagent was stopped, because its agent may no longer delegate to it");
  }

  /** Rejects if they have been removed, or have lost the key or the share that let them in. */
  async #currentCaller({ caller: began, conversationId }: Scope, owner: string): Promise<Caller> {
    const { accounts, access } = this.parts;
    const [caller, hasLostKey] = await Promise.all([accounts.current(began), accounts.hasLostKey(began)]);
    if (!caller) throw revoked("its user has been removed");
    if (hasLostKey) throw revoked("the API key that began it has been revoked, or has expired");
    const enter = (): Promise<string> => access.requireConversation(caller, { conversationId, owner }, "write");
    if (!(await this.#allows(caller, enter))) throw revoked("its conversation is no longer shared with its user");
    return caller;
  }

  async #allows(caller: Caller, require: () => Promise<unknown>): Promise<boolean> {
    // An outside authority can be asked only with the caller's token, and a turn may outlast that.
    if (this.parts.access.needsCallerToken && !caller.token) return true;
    try {
      await require();
      return true;
    } catch (error) {
      if (!(error instanceof EngineError) || (error.status !== 401 && error.status !== 403)) throw error;
      return error.status === 401;
    }
  }
}

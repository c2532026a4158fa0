// The tools and guards of one agent in a run. They are checked before each message's calls, and loaded again if the
// agent or one of the servers being called has changed, so that the next call obeys an edit made on any replica.

import { DECISIONS, type DecisionKind } from "../domain/agent.ts";
import type { JsonObject, ToolDescriptor } from "../domain/messages.ts";
import type { Policy, PolicySource } from "../domain/policy.ts";
import type { Scope } from "../domain/scope.ts";
import type { Tool, ToolOutline, ToolSet, ToolSource } from "../domain/tool.ts";
import { gateOf } from "../tools/gates.ts";
import { misnamings } from "../tools/misnamed.ts";
import { needsToolSearch, type ToolSearch, toolSearchOf } from "../tools/tool-search.ts";
import type { Run } from "./run.ts";
import { isGeneralPurpose, warnOnce } from "./run-scope.ts";
import { askToConnect, whyNotAsked } from "./server-questions.ts";
import type { Standing } from "./standing.ts";

export interface EquipmentParts {
  /** Outermost first. */
  policySources: readonly PolicySource[];
  standing: Pick<Standing, "check" | "requireDelegated">;
}

export class Equipment {
  #policies: Policy[];
  #sources: readonly ToolSource[] = [];
  #sets: readonly ToolSet[] = [];
  #tools = new Map<string, Tool>();
  /** The servers that a misnamed guard may have been meant for. */
  #doubted = new Set<string>();
  /** Decided at the first load, because the harness keeps the tools that it starts with, `search_tools` among them. */
  #needsSearch: boolean | undefined;
  #search: ToolSearch | undefined;
  /** Subagents work side by side, and each waits for a load of its parent's that another has begun. */
  #loading: Promise<void> | undefined;

  constructor(
    private readonly parts: EquipmentParts,
    private readonly run: Run,
    private readonly scope: Scope,
    private readonly parent?: Equipment,
  ) {
    this.#policies = this.#createPolicies();
  }

  get policies(): readonly Policy[] {
    return this.#policies;
  }

  /** Its policies and those of the agents above it, whose limits bind it too. */
  get guards(): readonly Policy[] {
    return this.parent ? [...this.parent.guards, ...this.#policies] : this.#policies;
  }

  get sets(): readonly ToolSet[] {
    return this.#sets;
  }

  get tools(): ReadonlyMap<string, Tool> {
    return this.#tools;
  }

  /** Those of `tools` that the model is shown now. */
  offered(tools: readonly ToolDescriptor[]): readonly ToolDescriptor[] {
    return this.#search?.offered(tools) ?? tools;
  }

  /** Where two sources have a tool of one name, the first counts. Pauses if a server needs the user's account. */
  load(sources: readonly ToolSource[]): Promise<void> {
    this.#sources = sources;
    this.#loading = this.#load();
    return this.#loading;
  }

  /** Called before the tools `names` are. Rejects if the caller may no longer use the agent, or it is gone. */
  async refresh(names: readonly string[]): Promise<void> {
    const { scope } = this;
    const servers = new Set(names.flatMap((name) => this.#tools.get(name)?.origin.server ?? []));
    const [edit, , ...areCurrent] = await Promise.all([
      this.parts.standing.check(scope, this.run.plan),
      this.parent?.refresh([]),
      ...this.#sets.map((set) => set.isCurrent?.(servers) ?? true),
    ]);
    this.parts.standing.requireDelegated(scope);
    const isEdited = edit !== undefined && edit.edited !== scope.edited;
    if (isEdited) {
      Object.assign(scope, edit);
      this.#policies = this.#createPolicies();
    }
    await (isEdited || areCurrent.includes(false) ? this.load(this.#sources) : this.#loading);
  }

  /** The decisions to offer for a call, or undefined if it needs none. */
  gateOf(tool: ToolOutline, args: JsonObject): readonly DecisionKind[] | undefined {
    const isDoubted = !tool.readOnly && !tool.kind && this.#doubts(tool.origin.server);
    return gateOf(this.scope, tool, args) ?? (isDoubted ? DECISIONS : undefined);
  }

  #doubts(server: string): boolean {
    if (this.#doubted.has(server)) return true;
    return this.parent ? this.parent.#doubts(server) : false;
  }

  #createPolicies(): Policy[] {
    return this.parts.policySources.flatMap((source) => source(this.scope));
  }

  async #load(): Promise<void> {
    const { scope, run } = this;
    const sets = await Promise.all(this.#sources.map((source) => source(scope)));
    if (sets.some((set) => set.needsCallerToken)) run.needsCallerToken = true;
    const unconnected = sets
      .flatMap((set) => set.connections ?? [])
      .map((request) => whyNotAsked(scope, request) ?? askToConnect(run, scope, request));
    this.#sets = sets;
    this.#tools = new Map();
    for (const tool of sets.flatMap((set) => set.tools)) {
      if (!this.#tools.has(tool.name)) this.#tools.set(tool.name, tool);
    }
    const listed = new Map<string, ReadonlySet<string> | undefined>();
    for (const [id, names] of sets.flatMap((set) => [...(set.listed ?? [])])) listed.set(id, names ?? listed.get(id));
    this.#needsSearch ??= needsToolSearch(scope, this.#tools, listed);
    this.#search = this.#needsSearch ? toolSearchOf(scope, this.#tools, listed) : undefined;
    if (this.#search) this.#tools.set(this.#search.tool.name, this.#search.tool);
    // The general-purpose subagent has its parent's rules, which have been checked.
    const versions = this.#tools.size === 0 || isGeneralPurpose(scope) ? [] : [scope.agent, scope.edited];
    const misnamed = versions.flatMap((agent) => (agent ? misnamings(agent, listed) : []));
    this.#doubted = new Set(misnamed.flatMap(({ servers }) => servers));
    const guarding = misnamed.filter(({ servers }) => servers.length > 0);
    warnOnce(scope, [
      ...unconnected,
      ...sets.flatMap((set) => set.warnings ?? []),
      ...guarding.map(({ message }) => message),
    ]);
  }
}

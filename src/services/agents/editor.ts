// The one way to read an agent for editing, to validate a draft of it, to save it and to delete it.

import type { Action } from "../../access/resources.ts";
import { fingerprint } from "../../agents/fingerprint.ts";
import { overrideEdit } from "../../agents/override.ts";
import type { Finding } from "../../agents/validation/findings.ts";
import type { Report } from "../../agents/validation/report.ts";
import { type Edit, type ValidatorParts, validate } from "../../agents/validation/validator.ts";
import { type AgentDocument, type Provenance, type Version, Versions } from "../../agents/versions.ts";
import { EngineError } from "../../common/errors.ts";
import { agentIdSchema, SHARING_FIELDS } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { agentKey } from "../../domain/spend.ts";
import { requirePassedCases } from "../../evaluation/evidence.ts";
import { StoredCases } from "../../evaluation/stored-cases.ts";
import { ratingsIn } from "../../journal/ratings.ts";
import type { Memories } from "../../memory/memories.ts";
import { AGENTS_COLLECTION, agentNotFound, parseAgent, requireAgent } from "../../store/agent-reader.ts";
import type { Collection } from "../../store/store.ts";
import type { TriggerRegistry } from "../../triggers/registry.ts";
import { RetiredRevisions } from "../revisions.ts";
import type { AgentCode } from "./code.ts";
import { boundFields, changedFields, newDocument } from "./documents.ts";
import { checkOwnership } from "./ownership.ts";
import { agentExists, configDriven, requireAcceptable, revisionConflict, type SeenReport } from "./refusals.ts";

export interface SaveRequest extends SeenReport {
  caller: Caller;
  id: string;
  /** Top-level fields to set. A null clears one, and keys that cannot be set are dropped. */
  fields: JsonObject | ((stored: AgentDocument | undefined) => Promise<Edit>);
  /** Left out, the agent is made if it does not exist. */
  only?: "create" | "update";
  /** The version that the caller began from. */
  expectedRevision?: number;
  confirmNotMember?: boolean;
  /** Makes a version even if no field changes. */
  alwaysNewVersion?: boolean;
  /** The version does not go live. */
  staged?: boolean;
  /** The version that `fields` are of. */
  restores?: { version: Version; isRollback: boolean };
}

export interface ValidationRequest {
  agent_config: JsonObject;
  validation_context: "create" | "update" | "override" | "run";
  /** The stored agent that `agent_config` changes. Ignored for `create`. */
  agent_id?: string | null;
}

/** The number of `version` is also the agent's revision. */
export interface StoredAgent {
  document: AgentDocument;
  version: Version;
}

export interface Saved extends StoredAgent {
  outcome: "created" | "updated" | "unchanged";
  report: Report;
}

const ATTEMPTS = 5;
const SEARCHED_VERSIONS = 200;

export class AgentEditor {
  /** For callers who have passed `read`. */
  readonly versions: Versions;
  readonly #documents: Collection<AgentDocument>;
  readonly #retired: RetiredRevisions;

  constructor(
    private readonly parts: ValidatorParts & { registry: Pick<TriggerRegistry, "follow"> },
    private readonly memories: Memories,
    private readonly code: Pick<AgentCode, "adopt" | "forget" | "forgetPredecessors">,
  ) {
    this.versions = new Versions(parts.store);
    this.#retired = new RetiredRevisions(parts.store, "agent");
    this.#documents = parts.store.collection(AGENTS_COLLECTION);
  }

  /** The stored document, if there is one and the caller may act on it. It need not be a valid agent. */
  async find(caller: Caller, id: string, action: Action): Promise<AgentDocument | undefined> {
    const document = await this.#documents.get(id);
    if (document) await this.parts.access.require(caller, action, "agent", document);
    return document;
  }

  /** The stored document, for a caller who may edit it. */
  async require(caller: Caller, id: string): Promise<AgentDocument> {
    const document = await this.find(caller, id, "write");
    if (!document) throw agentNotFound(id);
    return document;
  }

  async read(caller: Caller, id: string, action: Action = "read"): Promise<StoredAgent | undefined> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const document = await this.find(caller, id, action);
      if (!document) return undefined;
      const isStored = async (): Promise<boolean> =>
        fingerprint(await this.#documents.get(id)) === fingerprint(document);
      const version = await this.versions.current(document, isStored);
      if (version) return { document, version };
    }
    throw revisionConflict();
  }

  /** Reports on a draft, and writes nothing. `findings` are faults that the caller of this has found already. */
  async validate(caller: Caller, request: ValidationRequest, findings: Finding[] = []): Promise<Report> {
    const { agent_config: fields, validation_context: context, agent_id: id } = request;
    if (!id || context === "create") return (await validate(this.parts, { caller, fields, findings })).report;
    const stored = await this.find(caller, id, context === "update" ? "write" : "use");
    if (!stored) throw agentNotFound(id);
    const edit = context === "override" ? overrideEdit(await requireAgent(this.parts.agents, id), fields) : { fields };
    return (await validate(this.parts, { caller, stored, findings, ...edit })).report;
  }

  /** The latest versions, newest first. */
  history({ document }: StoredAgent): Promise<Version[]> {
    return this.versions.list(document, { limit: SEARCHED_VERSIONS });
  }

  async version(current: StoredAgent, number: number): Promise<Version> {
    const version = await this.versions.get(current.document, number);
    if (version) return version;
    throw new EngineError(404, `The agent has no version ${number}`, { code: "agent_version_not_found" });
  }

  async save(request: SaveRequest): Promise<Saved> {
    if (!agentIdSchema.safeParse(request.id).success) {
      throw new EngineError(422, "An agent's id is 1 to 128 letters, digits, '_', '.' or '-'", {
        code: "invalid_agent_id",
      });
    }
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const saved = await this.#attempt(request);
      if (saved) return saved;
    }
    throw revisionConflict();
  }

  /** Resolves to false if there was none. Its memories, code, cases and ratings go too. Its conversations stay. */
  async delete(caller: Caller, id: string): Promise<boolean> {
    const found = await this.read(caller, id, "delete");
    if (!found) return false;
    const { document: before, version } = found;
    if (before.is_system) throw new EngineError(400, "System agents cannot be deleted");
    if (before.config_driven) {
      throw new EngineError(403, "Config-driven agents cannot be deleted. Remove from config.yaml instead.");
    }
    await this.#retired.retire(id, Math.max(version.version, await this.versions.highest(before)));
    if (!(await this.parts.access.save(caller, "agent", { before }))) throw revisionConflict();
    await Promise.all([
      this.versions.deleteAll(id),
      this.memories.deleteAll({ agent_id: id }),
      this.code.forget(before),
      new StoredCases(this.parts.store).deleteAll(before),
      ratingsIn(this.parts.store).delete({ agent: agentKey(before) }),
      this.parts.registry.follow(id),
    ]);
    return true;
  }

  async #stage(
    caller: Caller,
    document: AgentDocument,
    changes: JsonObject,
    provenance: Provenance,
  ): Promise<Version | undefined> {
    const { access } = this.parts;
    access.requireWritable();
    const sharing = SHARING_FIELDS.find((name) => name in changes);
    if (sharing) {
      const message = `${sharing}: Who may use an agent belongs to no version. Change that with a plain save.`;
      throw new EngineError(400, message, { code: "sharing_not_staged" });
    }
    const { _id: id, version = 1 } = document;
    const act = {
      action: "agent.stage",
      target: id,
      agent_id: id,
      details: { version, changed: Object.keys(changes) },
    } as const;
    return access.audit.recordChange(caller, act, () => this.versions.stage(document, version, provenance));
  }

  /** Of any earlier agent with this new one's id, whoever deleted it. */
  async #lastRevisionUnder(document: AgentDocument): Promise<number> {
    return Math.max(await this.#retired.last(document._id), await this.versions.lastOfPredecessors(document));
  }

  /** Resolves to undefined if another writer got there first. */
  async #attempt(request: SaveRequest): Promise<Saved | undefined> {
    const { caller, id, only, expectedRevision, confirmNotMember, restores } = request;
    const { access } = this.parts;
    if (only === "create" && (await this.#documents.count({ _id: id }))) throw agentExists(id);
    const stored = await this.find(caller, id, "write");
    if (only === "create" && stored) throw agentExists(id);
    if (only === "update" && !stored) throw agentNotFound(id);
    if (stored?.config_driven) throw configDriven();

    const edit = typeof request.fields === "function" ? await request.fields(stored) : { fields: request.fields };
    const validation = await validate(this.parts, { caller, stored, ...edit });
    const { report, draft, before, binding } = validation;
    requireAcceptable(report, request);
    const { owner_team_id, ...sharing } = await checkOwnership(access, {
      type: "agent",
      caller,
      stored,
      before,
      after: draft,
      confirmNotMember,
    });

    const current = stored && (await this.read(caller, id, "write"));
    if (fingerprint(current?.document) !== fingerprint(stored)) return undefined;
    if (expectedRevision !== undefined && expectedRevision !== current?.version.version) throw revisionConflict();
    const changes = changedFields(this.parts.agents.dialect, stored, { ...draft, ...sharing });
    if (current && !request.alwaysNewVersion && !binding.bindsAnew && Object.keys(changes).length === 0) {
      return { ...current, outcome: "unchanged", report };
    }

    const base = stored ?? newDocument(id, caller);
    const last = current ? Math.max(current.version.version, await this.versions.highest(base)) : undefined;
    const number = (last ?? (await this.#lastRevisionUnder(base))) + 1;
    const team = "owner_team_slug" in changes && { owner_team_id };
    const document = {
      ...base,
      ...changes,
      ...team,
      ...(!stored && number > 1 && { harness_reuses_id: true }),
      ...(await boundFields(this.parts.store, base, validation, restores?.version)),
      harness_rollout: undefined,
      version: number,
      updated_at: new Date(),
    };
    if (draft.program?.code && "program" in changes) await this.code.adopt(caller, base, draft.program.code);
    const { config_fingerprint, catalog_revision } = report;
    const provenance = { saved_by: caller.subject, config_fingerprint, catalog_revision };
    if (request.staged) {
      const version = await this.#stage(caller, document, changes, provenance);
      return version && { document, version, outcome: "updated", report };
    }
    if (stored?.require_cases && !restores?.isRollback) {
      const { store, agents } = this.parts;
      await requirePassedCases(store, parseAgent(agents.dialect, stored), parseAgent(agents.dialect, document));
    }
    // The document and its grants are saved together or not at all, so the version is added only afterwards.
    if (!(await access.save(caller, "agent", { before: stored, after: document }))) return undefined;
    // An earlier agent with this id may have left memories, if its delete was cut off or done by another program.
    if (!stored) await this.memories.deleteAll({ agent_id: id });
    if (!stored && number > 1) await this.code.forgetPredecessors(document);
    if (draft.triggers || before.triggers) await this.parts.registry.follow(id);
    const copied = restores && { restores: restores.version.version, rolled_back: restores.isRollback };
    const version = await this.versions.add(document, number, { ...provenance, ...copied });
    return { document, version, outcome: stored ? "updated" : "created", report };
  }
}

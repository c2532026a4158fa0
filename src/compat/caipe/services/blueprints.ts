// Reads, validates and saves agents in the form of blueprints. `AgentEditor` checks permission.
import { z } from "zod";
import { fingerprint } from "../../../agents/fingerprint.ts";
import type { Issue, Report } from "../../../agents/validation/report.ts";
import { type ValidatorParts, validate } from "../../../agents/validation/validator.ts";
import { EngineError } from "../../../common/errors.ts";
import type { Caller } from "../../../domain/caller.ts";
import { timestamp } from "../../../domain/timestamp.ts";
import { capabilitiesSchema, levelSchema } from "../../../harnesses/catalog.ts";
import type { AgentEditor, SaveRequest, StoredAgent } from "../../../services/agents/editor.ts";
import { Refused } from "../../../services/agents/refusals.ts";
import { blueprintEdit, blueprintPlace, viewBlueprint } from "../blueprints/mapping.ts";
import { type Blueprint, blueprintSchema } from "../blueprints/schema.ts";

const issueSchema = z.object({
  path: z.string().describe("In the blueprint."),
  capability: z.string(),
  level: levelSchema,
  severity: z.enum(["error", "warning"]),
  message: z.string(),
  constraints: z.record(z.string(), z.unknown()),
  code: z.string().optional(),
  field_path: z.string().optional().describe("In the agent."),
});

/** An agent that was written in another form may lack what a blueprint must have when it is saved. */
const shownBlueprint = blueprintSchema.extend({
  id: z.string(),
  name: z.string(),
  description: z.string(),
  harness: blueprintSchema.shape.harness.extend({ id: z.string(), profile_id: z.string() }),
  prompt: blueprintSchema.shape.prompt.extend({ system: z.string() }),
});

export const blueprintReportSchema = z.object({
  valid: z.boolean(),
  catalog_revision: z.string(),
  config_fingerprint: z.string(),
  normalized_blueprint: blueprintSchema,
  issues: z.array(issueSchema),
  capabilities: capabilitiesSchema,
});

export const storedBlueprintSchema = z.object({
  record: z.object({
    agent_id: z.string(),
    current_version: z.number(),
    revision: z.number(),
    enabled: z.boolean(),
    created_at: timestamp,
    updated_at: timestamp,
  }),
  version: z.object({
    agent_id: z.string(),
    version: z.number(),
    blueprint: shownBlueprint,
    config_fingerprint: z.string(),
    catalog_revision: z.string(),
    created_at: timestamp,
  }),
  issues: z.array(issueSchema).optional().describe("The warnings of a save, if it had any."),
});

type BlueprintIssue = z.output<typeof issueSchema>;
type StoredBlueprint = z.input<typeof storedBlueprintSchema>;

const STALE_CATALOG: BlueprintIssue = {
  path: "catalog_revision",
  capability: "catalog",
  level: "unavailable",
  severity: "error",
  message: "Harness catalog changed; refresh before saving",
  constraints: {},
};

const notFound = (): EngineError => new EngineError(404, "Harness agent not found", { code: "agent_not_found" });

function issuesOf({ errors, warnings, capabilities }: Report): BlueprintIssue[] {
  const asIssue =
    (severity: BlueprintIssue["severity"]) =>
    (issue: Issue): BlueprintIssue => {
      const use = capabilities.find(
        ({ field_path, severity }) => field_path === issue.field_path && severity === "error",
      );
      const level = use?.level ?? (/^harness_(unavailable|disabled)/.test(issue.code) ? "unavailable" : "unsupported");
      const { code, message, field_path } = issue;
      return {
        ...blueprintPlace(field_path),
        level,
        severity,
        message,
        constraints: use?.constraints ?? {},
        code,
        field_path,
      };
    };
  return [...errors.map(asIssue("error")), ...warnings.map(asIssue("warning"))];
}

export class Blueprints {
  constructor(
    private readonly parts: ValidatorParts,
    private readonly editor: AgentEditor,
  ) {}

  /** `catalogRevision` is that of the catalog which the caller last saw. */
  async validate(
    caller: Caller,
    blueprint: Blueprint,
    catalogRevision?: string,
  ): Promise<z.input<typeof blueprintReportSchema>> {
    const { parts } = this;
    this.#requireKnownHarness(blueprint);
    const stored = await this.editor.find(caller, blueprint.id, "write");
    const { report } = await validate(parts, { caller, stored, ...(await blueprintEdit(parts, blueprint, stored)) });
    const isStale = Boolean(catalogRevision) && catalogRevision !== report.catalog_revision;
    return {
      valid: report.valid && !isStale,
      catalog_revision: report.catalog_revision,
      config_fingerprint: report.config_fingerprint,
      normalized_blueprint: blueprint,
      issues: [...(isStale ? [STALE_CATALOG] : []), ...issuesOf(report)],
      capabilities: parts.harnesses.get(blueprint.harness.id).capabilitiesOf(blueprint.harness.profile_id),
    };
  }

  /** The current version, unless `number` names another. Only those who may edit the agent read earlier ones. */
  async read(caller: Caller, id: string, number?: number): Promise<StoredBlueprint> {
    const agent = await this.editor.read(caller, id);
    const version = agent && number ? await this.editor.versions.get(agent.document, number) : agent?.version;
    if (!agent || !version) throw notFound();
    const isEarlier = version.version !== agent.version.version;
    if (isEarlier) await this.parts.access.require(caller, "write", "agent", agent.document);
    return this.#view(agent, version);
  }

  async save(
    caller: Caller,
    blueprint: Blueprint,
    expected: Pick<SaveRequest, "expectedRevision" | "catalogRevision" | "configFingerprint">,
  ): Promise<StoredBlueprint> {
    this.#requireKnownHarness(blueprint);
    try {
      const saved = await this.editor.save({
        caller,
        id: blueprint.id,
        fields: (stored) => blueprintEdit(this.parts, blueprint, stored),
        ...expected,
        alwaysNewVersion: true,
      });
      const issues = issuesOf(saved.report);
      return { ...(issues.length > 0 && { issues }), ...(await this.#view(saved)) };
    } catch (error) {
      if (!(error instanceof Refused) || error.status !== 422) throw error;
      const detail = { message: "Agent blueprint is invalid", issues: issuesOf(error.report) };
      throw new EngineError(422, detail.message, { code: error.code, data: { detail } });
    }
  }

  /** Resolves to false if there was no such agent. */
  delete(caller: Caller, id: string): Promise<boolean> {
    return this.editor.delete(caller, id);
  }

  #requireKnownHarness({ harness }: Blueprint): void {
    if (!this.parts.harnesses.find(harness.id))
      throw new EngineError(422, "Unknown harness", { code: "harness_unknown" });
  }

  async #view({ document, version: current }: StoredAgent, version = current): Promise<StoredBlueprint> {
    const blueprint = viewBlueprint(this.parts, version.document);
    const { _id: agent_id, enabled, created_at = current.created_at, updated_at = current.created_at } = document;
    return {
      record: {
        agent_id,
        current_version: current.version,
        revision: current.version,
        enabled: enabled !== false,
        created_at,
        updated_at,
      },
      version: {
        agent_id,
        version: version.version,
        blueprint,
        config_fingerprint: fingerprint(blueprint),
        catalog_revision: version.catalog_revision ?? (await this.parts.harnesses.catalog()).catalog_revision,
        created_at: version.created_at,
      },
    };
  }
}

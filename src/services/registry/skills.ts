import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { JsonObject } from "../../domain/messages.ts";
import { SkillBinaries } from "../../tools/skills/binaries.ts";
import { isInSkillFolder, MAX_SKILL_PATH_CHARACTERS } from "../../tools/skills/limits.ts";
import { required } from "../saving.ts";
import { duplicate, merged, parseFields, type Registered } from "./fields.ts";
import { Registry, type RegistryParts, type Rights, type Save } from "./registry.ts";
import type { SkillView } from "./schemas.ts";
import { admitBinaries, PATH_RULE, requireFitting, storedBinaries } from "./skill-binaries.ts";
import { admitTeams } from "./team-fields.ts";

const contentFields = z.object({
  name: required("Skill name", 200),
  description: z.string().max(10_000).default(""),
  skill_content: z.string().default(""),
  ancillary_files: z
    .record(z.string().max(MAX_SKILL_PATH_CHARACTERS), z.string())
    .default({})
    .refine((files) => Object.keys(files).every(isInSkillFolder), PATH_RULE),
});
const skillFields = contentFields.extend({ imported_from: z.string().max(200).optional() });

const LONG_FIELDS = ["skill_content", "skill_template", "tasks", "ancillary_files", "binary_files"];

/** Older skills keep their text under other names. */
function textOf({ skill_content, skill_template, tasks }: Registered): unknown {
  return skill_content || skill_template || (tasks as { llm_prompt?: string }[] | null)?.[0]?.llm_prompt;
}

export class Skills extends Registry<SkillView> {
  readonly #binaries: SkillBinaries;

  constructor(parts: RegistryParts) {
    super(parts, { type: "skill", label: "Skill", longFields: LONG_FIELDS });
    this.#binaries = new SkillBinaries(parts.store);
  }

  protected async idFor(): Promise<string> {
    return `skill-${randomUUID()}`;
  }

  protected async admit(save: Save, id: string, stored: Registered | undefined): Promise<JsonObject> {
    const previous = stored && { ...stored, skill_content: textOf(stored) };
    const given = merged(previous, save.changes);
    const { imported_from, ...content } = parseFields(skillFields, given);
    if (content.name !== stored?.name)
      await this.#refuseNamesake(content.name, stored?.owner_subject ?? save.caller.subject);
    const before = storedBinaries(stored);
    const admitted = admitBinaries(given, id, before);
    const files = admitted.map(({ file }) => file);
    requireFitting(content.ancillary_files, files);
    const teams = await admitTeams(this.access, "skill", save, stored);
    for (const { file, bytes } of admitted) if (bytes && !save.dryRun) await this.#binaries.write(file, bytes);
    // A security scan covers only the content that it saw. New content loses a pass or an override, but not a flag.
    const isRewritten =
      !isDeepStrictEqual(files, before) || !isDeepStrictEqual(content, contentFields.safeParse(merged(previous)).data);
    const scan = isRewritten && {
      scan_override: undefined,
      scan_status: stored?.scan_status === "flagged" ? "flagged" : undefined,
    };
    const binary_files = files.length > 0 ? files : undefined;
    return { id: stored?.id ?? id, ...content, binary_files, imported_from, ...teams, ...scan };
  }

  protected show(document: Registered, { manage, owns }: Rights): JsonObject {
    const { _id, id = _id, name, description = "", ancillary_files, imported_from, is_system = false } = document;
    const { visibility = "private", owner_team_slug, shared_with_teams = [] } = document;
    const binary_files = document.binary_files
      ? storedBinaries(document).map(({ content_id: _, ...file }) => file)
      : undefined;
    const content = { skill_content: textOf(document), ancillary_files, binary_files };
    const teams = { visibility, owner_team_slug, shared_with_teams };
    const permissions = { can_manage: manage, is_owner: owns };
    return { id, name, description, ...content, ...teams, imported_from, is_system, permissions };
  }

  /** Only among one owner's skills, so that a name tells nothing of another's private ones. */
  async #refuseNamesake(name: string, owner_subject: unknown): Promise<void> {
    const count = await this.documents.count({ name, owner_subject: String(owner_subject) });
    if (count > 0) throw duplicate("name", `Its owner already has a skill named '${name}'`);
  }
}

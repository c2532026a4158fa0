import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { Engine } from "../../engine.ts";
import type { App } from "../app.ts";
import { parseRequest } from "../validation.ts";
import { laidOver, type Registered, registryRoutes } from "./registry.ts";
import { required } from "./requests.ts";
import { admitTeams } from "./team-fields.ts";

const isInFolder = (path: string): boolean =>
  path !== "SKILL.md" && path.split("/").every((part) => !/^\.{0,2}$|\p{Cc}/u.test(part));

const skillFields = z.object({
  name: required("Skill name", 200),
  description: z.string().max(10_000).default(""),
  skill_content: z.string().default(""),
  ancillary_files: z
    .record(z.string().max(500), z.string())
    .default({})
    .refine(
      (files) => Object.keys(files).every(isInFolder),
      "A skill's files have paths inside its folder, such as scripts/run.py, other than SKILL.md",
    ),
});

/** CAIPE's older skills keep their text under other names. */
function contentOf({ skill_content, skill_template, tasks }: Registered): unknown {
  return skill_content || skill_template || (tasks as { llm_prompt?: string }[] | null)?.[0]?.llm_prompt;
}

export function skillRoutes(app: App, engine: Engine): void {
  registryRoutes(app, engine, {
    path: "/api/skills",
    type: "skill",
    label: "Skill",
    longFields: ["skill_content", "skill_template", "tasks", "ancillary_files"],
    idFor: async () => `skill-${randomUUID()}`,

    async admit(caller, body, id, stored) {
      const previous = stored && { ...stored, skill_content: contentOf(stored) };
      const fields = parseRequest(skillFields, laidOver(previous, body), ["body"]);
      const teams = await admitTeams(engine.access, "skill", { caller, body, stored });
      // A scan vouches only for the text that it saw.
      const isRewritten = !isDeepStrictEqual(fields, skillFields.safeParse(laidOver(previous, {})).data);
      const scan = isRewritten && {
        scan_override: undefined,
        scan_status: stored?.scan_status === "flagged" ? "flagged" : undefined,
      };
      return { id: stored?.id ?? id, ...fields, ...teams, ...scan };
    },

    view(document, { manage }) {
      const { _id, id = _id, name, description = "", ancillary_files, is_system = false } = document;
      const { visibility = "private", owner_team_slug, shared_with_teams = [] } = document;
      const content = { skill_content: contentOf(document), ancillary_files };
      const teams = { visibility, owner_team_slug, shared_with_teams };
      return { id, name, description, ...content, ...teams, is_system, permissions: { can_manage: manage } };
    },
  });
}

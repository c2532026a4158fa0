// A stored skill, as the files that an agent reads.

import { posix } from "node:path";
import { stringify } from "yaml";
import { z } from "zod";
import { describeIssues } from "../../common/errors.ts";
import type { StoredDocument } from "../../store/store.ts";
import { type BinaryFile, binaryFileSchema } from "./binaries.ts";
import type { SkillOrigin, SkillPlatform } from "./platform.ts";

export const MAX_DESCRIPTION_CHARACTERS = 1024;
const text = z.string().nullish();

const skillSchema = z.object({
  name: z.string().min(1),
  description: text,
  skill_content: text,
  ancillary_files: z.record(z.string(), z.string()).nullish(),
  binary_files: z.array(binaryFileSchema).nullish(),
  metadata: z.object({ license: z.unknown().optional(), compatibility: z.unknown().optional() }).nullish(),
  is_system: z.boolean().nullish(),
});

type SkillDocument = z.output<typeof skillSchema>;

export interface Skill {
  document: StoredDocument;
  /** It is built in, or from the platform's library. Those have no grants. */
  isForEveryone: boolean;
  /** Its line in the system prompt. */
  listing: string;
  files: [path: string, content: string | BinaryFile][];
}

/** A skill that cannot be used. With no `fault`, the platform holds it back. */
export interface Unusable {
  fault?: string;
}

export const folderName = (id: string): string =>
  id
    .toLowerCase()
    .replace(/[^a-z0-9-]/g, "-")
    .replace(/^-+|-+$/g, "");

function instructions(
  { name, metadata, skill_content }: SkillDocument,
  description: string,
  origin: SkillOrigin,
): string {
  const written = skill_content || origin.text;
  if (written?.trimStart().startsWith("---")) return written;
  const frontMatter = stringify({ name, description, ...metadata, metadata: origin.metadata }, { lineWidth: 0 });
  return `---\n${frontMatter}---\n\n${written || `# ${name}\n\n${description}`}`;
}

export function parseSkill(document: StoredDocument, id: string, platform: SkillPlatform): Skill | Unusable {
  const { data: skill, error } = skillSchema.safeParse(document);
  if (!skill) return { fault: describeIssues(error.issues) };
  if (platform.holdsBack(document)) return {};

  const isHosted = platform.hosts(id);
  const origin = platform.originOf(document, id);
  const ownId = !isHosted && "id" in document && document.id ? String(document.id) : id;
  const folder = `/skills/${origin.folder}/${folderName(ownId) || "skill"}/`;
  const main = `${folder}SKILL.md`;
  const description = (skill.description ?? "").slice(0, MAX_DESCRIPTION_CHARACTERS).toWellFormed();
  // An ancillary file stays in its own skill's folder, and does not stand in for the instructions.
  const binary = (skill.binary_files ?? []).map((file) => [file.path, file] as const);
  const ancillary = [...Object.entries(skill.ancillary_files ?? {}), ...binary]
    .map(([path, content]): Skill["files"][number] => [posix.join(folder, path), content])
    .filter(([path]) => path.startsWith(folder) && path !== main);
  return {
    document,
    isForEveryone: isHosted || skill.is_system === true,
    listing: `- ${skill.name} (${main}): ${description}`.replace(/\s+/g, " "),
    files: [[main, instructions(skill, description, origin)], ...ancillary],
  };
}

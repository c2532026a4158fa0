import { createHash } from "node:crypto";
import { realpathSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Client, SkillView } from "../client/index.ts";
import { messageOf } from "../common/errors.ts";
import { digest } from "../common/hash.ts";
import { readContents, type SkillFile } from "./files/skill-files.ts";
import { FileMistakes, refuseMistakes, remarkWarning } from "./files/text.ts";
import { gather } from "./reading.ts";

export interface ImportedSkill {
  id: string;
  name: string;
  outcome: "created" | "updated" | "unchanged";
}

/** Publishers share names such as `pdf`. A digest, since all who can use the skill can read it. */
const originOf = ({ folder }: SkillFile): string => digest([realpathSync(folder)]);

/** Replaces a stored skill's content, and keeps its id and its sharing. */
async function save({ skills }: Client, skill: SkillFile, listed: SkillView | undefined): Promise<ImportedSkill> {
  const { name, description, skill_content } = skill;
  const stored = listed && (await skills.get(listed._id));
  const { text, binary } = readContents(skill);
  const storedByHash = new Map(stored?.binary_files?.map((file) => [file.sha256, file]));
  const binary_files = binary.map(({ path, bytes }) => {
    const same = storedByHash.get(createHash("sha256").update(bytes).digest("hex"));
    return same ? { ...same, path } : { path, base64: bytes.toString("base64") };
  });
  const fields = {
    name,
    description,
    skill_content,
    ancillary_files: text,
    binary_files,
    imported_from: originOf(skill),
  };
  if (!stored) return { id: (await skills.create(fields)).id, name, outcome: "created" };
  const before = { binary_files: [], ...stored };
  if (isDeepStrictEqual({ ...before, ...fields }, before)) return { id: stored.id, name, outcome: "unchanged" };
  await skills.update(stored._id, { ...fields, expected_revision: stored.version });
  return { id: stored.id, name, outcome: "updated" };
}

/** Gives each skill as it is saved. Only the caller's own skill of that name is updated, though an admin sees all. */
export async function* importSkills(
  client: Client,
  skills: readonly SkillFile[],
  replace = false,
): AsyncGenerator<ImportedSkill> {
  const own = (await gather(client.skills.list)).filter(({ permissions }) => permissions.is_owner);
  const namesakes = ({ name }: SkillFile): SkillView[] => own.filter((stored) => stored.name === name);
  function obstacle(skill: SkillFile): string | undefined {
    const [stored, other] = namesakes(skill);
    if (other) return `You have several skills named ${skill.name}. Rename all but one.`;
    // It has no other copy, and skills keep no versions.
    if (stored && !stored.imported_from) return `You wrote a skill named ${skill.name} yourself. Rename or delete it.`;
    if (!stored || replace || stored.imported_from === originOf(skill)) return undefined;
    return `You imported a skill named ${skill.name} from another folder. Give this one another \`name\`, or pass --replace.`;
  }
  refuseMistakes(
    skills.flatMap((skill) => {
      const message = obstacle(skill);
      return message ? [{ file: skill.main, message }] : [];
    }),
  );
  for (const skill of skills) {
    skill.warnings.forEach(remarkWarning);
    yield await save(client, skill, namesakes(skill)[0]).catch((error: unknown) => {
      throw new FileMistakes([{ file: skill.main, message: messageOf(error) }]);
    });
  }
}

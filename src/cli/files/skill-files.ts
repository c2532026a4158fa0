import { readFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { parseDocument } from "yaml";
import { isMapping, type Mapping } from "../../common/written.ts";
import { isText } from "../../files/is-text.ts";
import { MAX_DESCRIPTION_CHARACTERS } from "../../tools/skills/skill.ts";
import { readEach } from "./documents.ts";
import { findSkills, type SkillFolder } from "./skill-folders.ts";
import { FileMistakes, readText, refuseMistakes } from "./text.ts";

export interface SkillFile extends SkillFolder {
  name: string;
  description: string;
  /** All of SKILL.md. */
  skill_content: string;
}

const FRONT_MATTER = /^\s*---[ \t]*\n(.*?)^---[ \t]*$/msy;
/** The rest of the front matter tells another app how to run the skill. */
const DESCRIPTIVE_KEYS = ["name", "description", "license", "compatibility", "metadata", "version", "author", "tags"];
const MAX_INSTRUCTION_CHARACTERS = 500_000;
/** Of JSON. It leaves room for the rest of a save, which may have 4,000,000. */
const MAX_INLINE_CHARACTERS = 2_500_000;

function frontMatterOf(text: string, file: string): Mapping {
  FRONT_MATTER.lastIndex = 0;
  const [, written] = FRONT_MATTER.exec(text) ?? [];
  if (written === undefined) {
    if (!text.trimStart().startsWith("---")) return {};
    throw new FileMistakes([{ file, line: 1, message: "The front matter has no closing `---`." }]);
  }
  // Many published descriptions hold `: ` without quotes, which YAML forbids and the apps that they are for allow.
  const quoted = written.replace(/^([\w-]+): +([^\s"'|>].*)$/gm, (_, key, value) => `${key}: ${JSON.stringify(value)}`);
  const documents = [written, quoted].map((yaml) => parseDocument(yaml, { schema: "failsafe", logLevel: "silent" }));
  const value: unknown = documents.find(({ errors }) => errors.length === 0)?.toJS();
  if (value === null || isMapping(value)) return value ?? {};
  const line = 1 + (documents[0]?.errors[0]?.linePos?.[0].line ?? 0);
  throw new FileMistakes([{ file, line, message: "The front matter is not YAML of the form `key: value`." }]);
}

function readSkill(folder: SkillFolder): SkillFile[] {
  const file = folder.main;
  const skill_content = readText(file);
  if (!skill_content.trim()) throw new FileMistakes([{ file, message: "The file is empty." }]);
  if (skill_content.length > MAX_INSTRUCTION_CHARACTERS) {
    throw new FileMistakes([{ file, message: "SKILL.md may have 500,000 characters at most." }]);
  }
  const frontMatter = frontMatterOf(skill_content, file);
  function text(field: string, longest: number): string {
    const value = frontMatter[field] ?? "";
    if (typeof value === "string" && value.length <= longest) return value.trim();
    throw new FileMistakes([{ file, field, message: `Expected text of up to ${longest} characters.` }]);
  }
  const name = text("name", 200) || basename(resolve(folder.folder));
  const description = text("description", 10_000);

  const idle = Object.keys(frontMatter).filter((key) => !DESCRIPTIVE_KEYS.includes(key));
  const told = [
    !description && "There is no `description`, by which a model would know when to use the skill.",
    description.length > MAX_DESCRIPTION_CHARACTERS &&
      `A prompt lists only the first ${MAX_DESCRIPTION_CHARACTERS} characters of the description.`,
    idle.length > 0 && `The model can read these, but the engine does not act on them: ${idle.join(", ")}.`,
  ].flatMap((message) => (message ? [{ file, message }] : []));
  return [{ ...folder, name, description, skill_content, warnings: [...told, ...folder.warnings] }];
}

export function readSkills(folder: string): SkillFile[] {
  const skills = readEach(findSkills(folder), readSkill);
  const lastOf = new Map(skills.map(({ name, main }) => [name, main]));
  refuseMistakes(
    skills
      .filter(({ name, main }) => lastOf.get(name) !== main)
      .map(({ name, main }) => ({ file: main, message: `${lastOf.get(name)} is also named ${name}. Import one.` })),
  );
  return skills;
}

export interface Contents {
  text: Record<string, string>;
  /** Also the largest text files, if a skill's document cannot hold them all. */
  binary: { path: string; bytes: Buffer }[];
}

/** Each file exactly as it is, with its line endings and any byte order mark. */
export function readContents({ files }: SkillFile): Contents {
  const text: [string, string][] = [];
  const binary: Contents["binary"] = [];
  let room = MAX_INLINE_CHARACTERS;
  for (const { path, file } of files.toSorted((one, other) => one.size - other.size)) {
    const bytes = readFileSync(file);
    const entry: [string, string] | false = isText(bytes) && [path, bytes.toString()];
    room -= entry ? JSON.stringify(entry).length : 0;
    if (entry && room >= 0) text.push(entry);
    else binary.push({ path, bytes });
  }
  return { text: Object.fromEntries(text.sort(([one], [other]) => (one < other ? -1 : 1))), binary };
}

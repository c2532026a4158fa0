// Finds the skills under a folder, and the files of each. It reads no file's content.
import { existsSync, readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import type { Mistake } from "../../common/written.ts";
import {
  inMebibytes,
  isInSkillFolder,
  MAX_SKILL_BYTES,
  MAX_SKILL_FILE_BYTES,
  MAX_SKILL_FILES,
  MAX_SKILL_PATH_CHARACTERS,
} from "../../tools/skills/limits.ts";
import { readEach } from "./documents.ts";
import { FileMistakes } from "./text.ts";
import { isWithin } from "./within.ts";

export interface SkillFolder {
  folder: string;
  /** Its SKILL.md. */
  main: string;
  /** The others, by their path in the skill. */
  files: { path: string; file: string; size: number }[];
  warnings: Mistake[];
}

const MAIN = /^skill\.md$/i;
/** What tools leave in a folder, and where people keep their keys. */
const LEFT_OUT =
  /^(\.git|node_modules|__pycache__|\.venv|\.DS_Store|Thumbs\.db|\.env(\.(?!example$|sample$|template$).+)?)$/;

const refusal = (file: string, message: string): FileMistakes => new FileMistakes([{ file, message }]);
const namesIn = (folder: string): string[] => readdirSync(folder).sort();

/** A published folder is a stranger's, and a link in it could have any file of this machine uploaded. */
function follow(file: string, root: string): { target: string; stats: Stats } {
  if (!existsSync(file)) throw refusal(file, "This link leads nowhere.");
  const target = realpathSync(file);
  if (!isWithin(root, target)) throw refusal(file, "This link leaves the folder that is imported.");
  const parts = relative(root, target).split(sep);
  if (parts.some((part) => LEFT_OUT.test(part))) throw refusal(file, "This link leads to something that is left out.");
  return { target, stats: statSync(target) };
}

function readFolder(folder: string, mainName: string, root: string): SkillFolder {
  const skill: SkillFolder = { folder, main: join(folder, mainName), files: [], warnings: [] };
  let [bytes, folders] = [0, 0];

  function visit(path: string, above: readonly string[]): void {
    const file = join(folder, path);
    if (path && LEFT_OUT.test(basename(path))) return void skill.warnings.push({ file, message: "Left out." });
    const { target, stats } = follow(file, root);
    if (stats.isDirectory()) {
      if (above.includes(target)) throw refusal(file, "This link leads back to a folder that holds it.");
      if (++folders > MAX_SKILL_FILES) throw refusal(folder, `A skill may have ${MAX_SKILL_FILES} folders at most.`);
      for (const name of namesIn(file)) visit(path ? `${path}/${name}` : name, [...above, target]);
      return;
    }
    if (!stats.isFile()) throw refusal(file, "This is neither a file nor a folder.");
    if (path === mainName) return;
    if (path.length > MAX_SKILL_PATH_CHARACTERS || !isInSkillFolder(path)) {
      throw refusal(file, `A path may have ${MAX_SKILL_PATH_CHARACTERS} characters at most, and no control character.`);
    }
    if (stats.size > MAX_SKILL_FILE_BYTES) {
      throw refusal(file, `A skill's file may have ${inMebibytes(MAX_SKILL_FILE_BYTES)} at most.`);
    }
    bytes += stats.size;
    if (skill.files.push({ path, file, size: stats.size }) > MAX_SKILL_FILES || bytes > MAX_SKILL_BYTES) {
      throw refusal(folder, `A skill may have ${MAX_SKILL_FILES} files and ${inMebibytes(MAX_SKILL_BYTES)} at most.`);
    }
  }

  visit("", []);
  return skill;
}

/** `given` is a skill, its SKILL.md, or a folder with skills at any depth. Hidden folders such as `.claude` count. */
export function findSkills(given: string): SkillFolder[] {
  const top = MAIN.test(basename(given)) ? dirname(given) : given;
  if (!statSync(top, { throwIfNoEntry: false })?.isDirectory()) throw refusal(given, "There is no such folder.");
  const root = realpathSync(top);

  function search(folder: string): SkillFolder[] {
    const entries = readdirSync(folder, { withFileTypes: true }).sort((one, other) => (one.name < other.name ? -1 : 1));
    const main = entries.find(({ name }) => MAIN.test(name));
    if (main) return [readFolder(folder, main.name, root)];
    return readEach(entries, (entry) => {
      const inner = join(folder, entry.name);
      if (LEFT_OUT.test(entry.name)) return [];
      // A link to a folder is only checked. If it stays inside, the search reaches its target anyway.
      if (entry.isSymbolicLink() && existsSync(inner) && statSync(inner).isDirectory()) follow(inner, root);
      return entry.isDirectory() ? search(inner) : [];
    });
  }
  return search(top);
}

// Reads a program's folder as `agents apply` uploads it.
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, type Stats, statSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import ignore, { type Ignore } from "ignore";
import {
  type CodeFiles,
  type FileContent,
  foldersAbove,
  leadsOut,
  sizeFault,
} from "../../sandboxes/programs/code-files.ts";

/** These change by themselves, which would make a new version. */
const NEVER_CODE = [".git", "__pycache__", ".DS_Store"];
/** Marks an engine's data folder, whatever that is called. It holds secrets. */
const DATABASE = "engine.sqlite";
const ENV_FILE = /^\.env(\..*)?$/i;

/** Its message says what is wrong, and is told at the line that names the folder. */
export class UnfitFolder extends Error {}

interface Rules {
  folder: string;
  rules: Ignore;
}

export interface Listing {
  /** By path. */
  entries: Map<string, Stats>;
  /** What its author may miss, each with the reason. */
  leftOut: string[];
}

const pathFrom = (folder: string, place: string): string => relative(folder, place).replaceAll(sep, "/");

function rulesIn(folder: string): Rules[] {
  const file = join(folder, ".gitignore");
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return [];
  // PowerShell's `>` writes UTF-16.
  return [{ folder, rules: ignore({ ignoreCase: false }).add(legacyHookDecode(readFileSync(file), "utf-8")) }];
}

/** The nearest `.gitignore` that has something to say decides. */
function isIgnored(all: readonly Rules[], place: string, isFolder: boolean): boolean {
  for (const { folder, rules } of all.toReversed()) {
    const { ignored, unignored } = rules.test(pathFrom(folder, place) + (isFolder ? "/" : ""));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** Those above the folder, up to the root of its repository, or without one up to the agent's file. */
function inheritedRules(folder: string, agentFile: string): Rules[] {
  const line = [folder];
  for (let at = folder; dirname(at) !== at; at = dirname(at)) line.push(dirname(at));
  const repository = line.findIndex((each) => existsSync(join(each, ".git")));
  const top = repository >= 0 ? repository : line.indexOf(dirname(agentFile));
  return line
    .slice(1, top + 1)
    .reverse()
    .flatMap(rulesIn);
}

/**
 * The rules, for a folder that is read though they name it or one above it. It was named on purpose, as a build's
 * output is, or a nearer `.gitignore` has taken it back in.
 */
function admitting(place: string, { folder, rules }: Rules): Rules {
  const path = pathFrom(folder, place);
  if (!rules.ignores(`${path}/`)) return { folder, rules };
  const exceptions = [...foldersAbove(path), path].map((each) => `!/${each.replace(/[\\*?[\] ]/g, "\\$&")}/`);
  return { folder, rules: ignore({ ignoreCase: false }).add(rules).add(exceptions) };
}

/** Reads no file but `.gitignore`, and stops as soon as the folder is seen to be too large. */
export function listFolder(root: string, agentFile: string): Listing {
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) throw new UnfitFolder(`There is no folder ${root}.`);
  const { entries, leftOut }: Listing = { entries: new Map(), leftOut: [] };
  const self = resolve(agentFile);
  let bytes = 0;

  function visit(folder: string, inherited: readonly Rules[]): void {
    const rules = [...inherited.map((each) => admitting(folder, each)), ...rulesIn(folder)];
    for (const name of readdirSync(folder).sort()) {
      const place = join(folder, name);
      const path = pathFrom(root, place);
      if (name.includes("\ufffd") && !existsSync(place)) throw new UnfitFolder(`The name of ${path} is not UTF-8.`);
      const stats = lstatSync(place, { throwIfNoEntry: false });
      if (!stats || NEVER_CODE.includes(name) || place === self) continue;
      if (isIgnored(rules, place, stats.isDirectory()) || (stats.isDirectory() && existsSync(join(place, DATABASE))))
        continue;
      if (ENV_FILE.test(name)) leftOut.push(`${path} is left out, as every .env is. Programs get no secrets.`);
      else if (stats.isDirectory()) visit(place, rules);
      else if (!stats.isFile() && !stats.isSymbolicLink()) leftOut.push(`${path} is left out, as it is not a file.`);
      else {
        bytes += stats.size;
        const tooLarge = sizeFault(entries.set(path, stats).size, bytes);
        if (!tooLarge) continue;
        throw new UnfitFolder(
          `The folder ${tooLarge}, counted up to ${path}. Name what it can do without in .gitignore.`,
        );
      }
    }
  }

  visit(root, inheritedRules(root, self));
  return { entries, leftOut };
}

export function readFolder(root: string, { entries }: Listing): CodeFiles {
  const files = new Map<string, FileContent>();
  for (const [path, stats] of entries) {
    const place = join(root, path);
    if (stats.isSymbolicLink()) files.set(path, { link: readlinkSync(place) });
    else files.set(path, { bytes: readFileSync(place), isExecutable: (stats.mode & 0o100) > 0 });
  }
  for (const [path, file] of files) {
    if (!("link" in file) || !leadsOut(files, path)) continue;
    const fix = "Put a copy in its place, or name it in .gitignore.";
    throw new UnfitFolder(`${path} is a link to ${file.link}, which the program could not follow. ${fix}`);
  }
  return files;
}

// Finds the files that define agents and MCP servers. A program's folder has YAML and JSON files of its own.
import { readdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { isMapping, type Mapping, type Written } from "../../common/written.ts";
import { namesCodingHarness } from "./agent-schema.ts";
import { readDocuments, readEach } from "./documents.ts";
import { isServerList } from "./server-files.ts";
import { isWithin } from "./within.ts";

export interface ProgramPlace {
  folder: string;
  /** The file that names it. */
  file: string;
}

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

/** `dev` looks several times a second, and must not parse every file each time. */
const peeked = new Map<string, { ctimeMs: number | undefined; documents: Written[] }>();

function readOrNothing(file: string): Written[] {
  try {
    return readDocuments(file);
  } catch {
    // Its mistakes are told later, if it turns out to be an agent's file.
    return [];
  }
}

function peek(file: string): Written[] {
  const ctimeMs = statSync(file, { throwIfNoEntry: false })?.ctimeMs;
  const known = peeked.get(file);
  const documents = known && known.ctimeMs === ctimeMs ? known.documents : readOrNothing(file);
  peeked.set(file, { ctimeMs, documents });
  return documents;
}

const fieldsOf = ({ value }: Written): Mapping => (isMapping(value) ? value : {});

export const folderOf = (file: string, written: string): string => resolve(dirname(file), written);

function programsIn(document: Written): ProgramPlace[] {
  const { agents } = fieldsOf(document);
  return [document.value, ...(Array.isArray(agents) ? agents : [])].flatMap((agent) => {
    const folder = Object(Object(agent).program).folder;
    return typeof folder === "string" ? [{ folder: folderOf(document.file, folder), file: document.file }] : [];
  });
}

function isDefinition(document: Written): boolean {
  const { name, system_prompt, program, harness } = fieldsOf(document);
  return Boolean(name && (system_prompt || program || namesCodingHarness({ harness }))) || isServerList(document);
}

/** Files that are named, and the YAML and JSON files under folders, short of hidden ones, packages and programs' own. */
export function agentPaths(paths: readonly string[]): { files: string[]; programs: ProgramPlace[] } {
  const programs: ProgramPlace[] = [];
  const holdersOf = (path: string): ProgramPlace[] => programs.filter(({ folder }) => isWithin(folder, resolve(path)));

  function filesAt(path: string): string[] {
    const entries = readdirSync(path, { withFileTypes: true })
      .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
      .sort((one, other) => (one.name < other.name ? -1 : 1));
    const isDocument = ({ name }: { name: string }): boolean => /\.(ya?ml|jsonc?)$/i.test(name);
    const files = entries.filter((entry) => !entry.isDirectory() && isDocument(entry));
    programs.push(...files.flatMap(({ name }) => peek(join(path, name)).flatMap(programsIn)));
    return entries.flatMap((entry) => {
      const inner = join(path, entry.name);
      if (entry.isDirectory()) return holdersOf(inner).length > 0 ? [] : filesAt(inner);
      return files.includes(entry) ? [inner] : [];
    });
  }

  const named = paths.filter((path) => !isFolder(path));
  programs.push(...named.flatMap((file) => peek(file).flatMap(programsIn)));
  const found = paths.flatMap((path) => (isFolder(path) ? filesAt(path) : [path]));
  // An agent's file may lie in its program's folder, and others beside it.
  const isMeant = (file: string): boolean =>
    named.includes(file) ||
    programs.some((program) => program.file === file) ||
    holdersOf(file).every((holder) => dirname(holder.file) === dirname(file) && peek(file).some(isDefinition));
  return { files: [...new Set(found)].filter(isMeant), programs };
}

export function readAll(paths: readonly string[]): Written[] {
  return readEach(agentPaths(paths).files, readDocuments);
}

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fieldOf, isDocument } from "../documents.ts";
import { messageOf, Refusal } from "../errors.ts";
import { checksumOf } from "./checksum.ts";
import { readExtendedJson, readText } from "./extended-json.ts";

export const lockFileName = "migrations.lock.json";

export interface MigrationFile {
  /** The file's name without `.json`, such as `0003_studies_by_project`. */
  id: string;
  version: number;
  checksum: string;
  path: string;
  /** The file's content, parsed but not yet checked against the schema. */
  content: unknown;
  /** A script's JavaScript file. */
  modulePath?: string;
}

/** The folder's migration files in order of version. Refuses a name that would be passed over unnoticed. */
export function readFolder(dir: string): MigrationFile[] {
  const names = listFolder(dir);
  const files = names
    .filter((name) => /\.json$/i.test(name) && name !== lockFileName && !name.endsWith(".schema.json"))
    .map((name) => readMigrationFile(dir, name))
    .sort((left, right) => left.version - right.version);

  for (const [index, { path, version }] of files.entries()) {
    const previous = files[index - 1];
    if (previous?.version === version) throw new Refusal(`${path}: version ${version} is taken by ${previous.id}`);
    if (version !== index + 1) throw new Refusal(`${path}: expected version ${index + 1}; versions have no gaps`);
  }

  // A later version under another extension, such as `.json.txt`, is a migration that would never run.
  const modules = new Set(files.map(({ modulePath }) => modulePath));
  const stray = names.find((name) => Number(/^\d+(?=[_-])/.exec(name)) > files.length && !modules.has(join(dir, name)));
  if (stray) throw misnamed(join(dir, stray));
  return files;
}

/** As `readFolder`, for commands to which a folder with nothing in it can only be the wrong folder. */
export function readUsedFolder(dir: string): MigrationFile[] {
  const files = readFolder(dir);
  if (files.length === 0 && !existsSync(join(dir, lockFileName))) throw new Refusal(`${dir}: holds no migrations`);
  return files;
}

function listFolder(dir: string): string[] {
  try {
    return readdirSync(dir).filter((name) => !name.startsWith("."));
  } catch (error) {
    throw new Refusal(`${dir}: cannot be read as the folder of migrations (--dir): ${messageOf(error)}`);
  }
}

function readMigrationFile(dir: string, name: string): MigrationFile {
  const path = join(dir, name);
  const [, id, digits] = /^((\d+)_[\w.-]+)\.json$/.exec(name) ?? [];
  if (!id) throw misnamed(path);

  const content = readExtendedJson(path);
  if (!isDocument(content)) throw new Refusal(`${path}: must hold one JSON object`);
  const module = fieldOf(content, "module");
  const modulePath = typeof module === "string" ? join(dir, module) : undefined;
  if (modulePath && !existsSync(modulePath)) throw new Refusal(`${path}: module: there is no file ${modulePath}`);
  const checksum = checksumOf(id, content, modulePath && readText(modulePath));
  return { id, version: Number(digits), checksum, path, content, modulePath };
}

function misnamed(path: string): Refusal {
  return new Refusal(`${path}: a migration's name looks like 0003_studies_by_project.json`);
}

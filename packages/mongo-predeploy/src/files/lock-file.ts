import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fieldOf } from "../documents.ts";
import { Refusal } from "../errors.ts";
import { readExtendedJson } from "./extended-json.ts";
import { lockFileName, type MigrationFile } from "./folder.ts";

export function hasLockFile(dir: string): boolean {
  return existsSync(join(dir, lockFileName));
}

/** Refuses unless the lock file lists exactly these files. */
export function verifyLockFile(dir: string, files: MigrationFile[]): void {
  if (!hasLockFile(dir)) throw new Refusal(`${join(dir, lockFileName)}: does not exist; run "lock" to write it`);
  const [unlocked] = unlockedFiles(dir, files);
  if (unlocked) throw new Refusal(`${unlocked.path}: is not in ${lockFileName}; run "lock" to add it`);
}

/** Adds the new files to the lock file and returns their ids. Entries that are there already never change. */
export function appendToLockFile(dir: string, files: MigrationFile[]): string[] {
  const added = hasLockFile(dir) ? unlockedFiles(dir, files) : files;
  const migrations = files.map(({ version, id, checksum }) => ({ version, id, checksum }));
  writeFileSync(join(dir, lockFileName), `${JSON.stringify({ migrations }, null, 2)}\n`);
  return added.map(({ id }) => id);
}

function unlockedFiles(dir: string, files: MigrationFile[]): MigrationFile[] {
  const path = join(dir, lockFileName);
  const entries = fieldOf(readExtendedJson(path), "migrations");
  if (!Array.isArray(entries)) throw new Refusal(`${path}: expected { "migrations": [...] }`);

  for (const [index, entry] of entries.entries()) {
    const file = files[index];
    const id = fieldOf(entry, "id");
    if (!file) throw new Refusal(`${path}: lists ${id}, but its file is gone`);
    if (file.id !== id || file.version !== fieldOf(entry, "version")) {
      throw new Refusal(`${file.path}: entry ${index + 1} of ${lockFileName} is ${id}; new migrations go at the end`);
    }
    if (file.checksum !== fieldOf(entry, "checksum")) {
      throw new Refusal(`${file.path}: was edited after it was locked. Undo the edit and add a new migration.`);
    }
  }
  return files.slice(entries.length);
}

import { Refusal } from "../errors.ts";
import { type Definition, definitionSchema, unusedSinceOf } from "./definition.ts";
import { type MigrationFile, readUsedFolder } from "./folder.ts";
import { appendToLockFile, hasLockFile, verifyLockFile } from "./lock-file.ts";

export interface Migration extends MigrationFile {
  definition: Definition;
}

/** Reads and checks a folder of migrations. Throws a `Refusal` that names the file and the cause. */
export function loadMigrations(dir: string): Migration[] {
  return defineAll(readUsedFolder(dir));
}

/** As `loadMigrations`, and held to the lock file where there is one. */
export function loadVerifiedMigrations(dir: string): Migration[] {
  return hasLockFile(dir) ? verify(dir) : loadMigrations(dir);
}

/** Checks the files against the schema and the lock file, without a database. */
export function verify(dir: string): Migration[] {
  const migrations = loadMigrations(dir);
  verifyLockFile(dir, migrations);
  return migrations;
}

/** Appends new files to the lock file and returns their ids. */
export function lock(dir: string): string[] {
  return appendToLockFile(dir, loadMigrations(dir));
}

export function defineAll(files: MigrationFile[]): Migration[] {
  const earlier = new Set<string>();
  return files.map((file) => {
    const definition = define(file);
    const unknown = definition.supersedes?.find((id) => !earlier.has(id));
    if (unknown !== undefined) throw new Refusal(`${file.path}: supersedes: "${unknown}" is not an earlier migration`);
    const unusedSince = unusedSinceOf(definition) ?? 0;
    if (unusedSince >= file.version) {
      throw new Refusal(
        `${file.path}: unusedSince: ${unusedSince} is not below this file's own version, ${file.version}. ` +
          "The step runs while the release before it serves, so that release must have stopped using what it removes.",
      );
    }
    earlier.add(file.id);
    return { ...file, definition };
  });
}

function define({ path, content }: MigrationFile): Definition {
  const result = definitionSchema.safeParse(content, { reportInput: true });
  if (result.success) return result.data;
  const problems = result.error.issues.map((issue) => {
    const problem = issue.input === undefined ? "is missing" : issue.message;
    return [path, issue.path.join("."), problem].filter(Boolean).join(": ");
  });
  throw new Refusal(problems.join("\n"));
}

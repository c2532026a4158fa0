// Reviews the migrations that a branch adds, from the files and git alone.
import { execFileSync } from "node:child_process";
import { basename } from "node:path";
import { parse } from "jsonc-parser";
import { rulesIn } from "../collections/live.ts";
import { entriesOf } from "../documents.ts";
import { messageOf, Refusal } from "../errors.ts";
import { isShorter, ttlOf } from "../indexes/expiry.ts";
import type { IndexShape } from "../indexes/live.ts";
import { whyIrreversible } from "../run/preflight.ts";
import { unusedSinceOf } from "./definition.ts";
import { lockFileName } from "./folder.ts";
import { type Migration, verify } from "./migrations.ts";

export interface Finding {
  id: string;
  /** From the root of the repository. */
  file: string;
  /** `unsafe` means beside the old release, which serves while the step runs. */
  risk: "lossy" | "irreversible" | "unsafe";
  /** An error cannot be released as it is. A warning is for a reviewer to weigh. */
  level: "warning" | "error";
  message: string;
}

export interface Review {
  /** The ids of the migrations that the commit does not have. */
  added: string[];
  findings: Finding[];
}

type Concern = Pick<Finding, "risk" | "message"> & Partial<Pick<Finding, "level">>;

/** Verifies the folder, and names each step added since the commit that is lossy, irreversible or unsafe. */
export async function review(dir: string, since: string): Promise<Review> {
  const migrations = verify(dir);
  const oldVersion = versionAt(dir, since, migrations);
  const folder = git(dir, "rev-parse", "--show-prefix").trim();
  const added = migrations.slice(oldVersion);
  const findings: Finding[] = [];
  for (const migration of added) {
    const concerns = [...lossIn(migration, migrations), ...dangersIn(migration, migrations, oldVersion)];
    const reason = (await whyIrreversible(migration)) ?? whyTtlStays(migration, migrations);
    if (reason) concerns.push({ risk: "irreversible", message: `A down cannot pass it: ${reason}` });
    const file = folder + basename(migration.path);
    findings.push(...concerns.map((concern): Finding => ({ id: migration.id, file, level: "warning", ...concern })));
  }
  return { added: added.map(({ id }) => id), findings };
}

function lossIn(migration: Migration, all: Migration[]): Concern[] {
  const { definition } = migration;
  const lossy = (message: string): Concern[] => [{ risk: "lossy", message }];
  if (definition.kind === "compensate") {
    return lossy(
      `It ${definition.delete ? "deletes" : "takes data from"} documents of ${definition.collection}, so up needs a token.`,
    );
  }
  if (definition.kind !== "createIndex" && definition.kind !== "modifyIndex") return [];
  const seconds = ttlOf(definition);
  if (!isShorter(seconds, ttlOf(indexBefore(migration, all)))) return [];
  return lossy(
    `Documents of ${definition.collection} expire after ${seconds} s. Where some are older, up needs a token.`,
  );
}

function whyTtlStays(migration: Migration, all: Migration[]): string | undefined {
  const { definition } = migration;
  const before = indexBefore(migration, all);
  const startsTtl = definition.kind === "modifyIndex" && ttlOf(definition) !== undefined && ttlOf(before) === undefined;
  return startsTtl && before.options?.unique ? "the server cannot take a TTL off a unique index in place." : undefined;
}

/** The index that a `modifyIndex` finds, as far as the earlier files tell. */
function indexBefore({ definition, version }: Migration, all: Migration[]): Pick<IndexShape, "options"> {
  if (definition.kind !== "modifyIndex") return {};
  let options: IndexShape["options"];
  for (const { definition: other } of all.slice(0, version - 1)) {
    if (!("name" in other) || other.collection !== definition.collection || other.name !== definition.name) continue;
    if (other.kind === "modifyIndex") options = { ...options, ...other.options };
    else options = other.kind === "createIndex" ? other.options : undefined;
  }
  return { options };
}

function dangersIn({ definition, version }: Migration, all: Migration[], oldVersion: number): Concern[] {
  const unsafe = (message: string, level?: "error"): Concern[] => [
    { risk: "unsafe", message, ...(level && { level }) },
  ];
  const unusedSince = unusedSinceOf(definition);
  if (unusedSince !== undefined) {
    if (unusedSince <= oldVersion) return [];
    return unsafe(
      `It needs every writer at schema version ${unusedSince}, and the old release has ${oldVersion}, so up would ` +
        "wait in vain. Move it to a later release.",
      "error",
    );
  }
  if (definition.kind === "script") return unsafe("It is a script, so what it does cannot be told from the file.");

  const { collection } = definition;
  // The old release cannot be using a collection that is first created here, which its options show it to be.
  const first = all.find((other) => "collection" in other.definition && other.definition.collection === collection);
  if (first && first.version > oldVersion && first.version <= version && first.definition.kind === "collection") {
    if (entriesOf(first.definition.options).length > 0) return [];
  }
  switch (definition.kind) {
    case "compensate":
      return unsafe('It has no "unusedSince", so every service has to stop while it runs.');
    case "dropIndex":
      return unsafe(`It has no "unusedSince", so it drops ${definition.name} while the old release may rely on it.`);
    case "createIndex":
      return definition.options?.unique
        ? unsafe("It is unique, so a write of the old release that repeats a key fails.")
        : [];
    case "modifyIndex":
      return definition.options.hidden ? unsafe(`It hides ${definition.name} from the old release's queries.`) : [];
    case "collection": {
      const { validator, validationLevel, validationAction } = definition;
      const isLenient =
        validationLevel === "off" || validationAction === "warn" || (validator && entriesOf(validator).length === 0);
      if (isLenient || Object.keys(rulesIn(definition)).length === 0) return [];
      return unsafe(`A write of the old release fails if it breaks the rules of ${collection}.`);
    }
    default:
      return [];
  }
}

/** The folder's version at that commit. Its migrations have to be unchanged, even if the lock file was rewritten too. */
function versionAt(dir: string, since: string, migrations: Migration[]): number {
  let commit: string;
  try {
    commit = git(dir, "rev-parse", "--verify", "--end-of-options", `${since}^{commit}`).trim();
  } catch (error) {
    throw new Refusal(
      `--since: git cannot find "${since}" from ${dir}. A shallow clone has to fetch it first.\n${messageOf(error)}`,
    );
  }
  const names = git(dir, "ls-tree", "--name-only", "-z", commit, ".").split("\0");
  if (!names.includes(lockFileName)) return migrations.filter(({ id }) => names.includes(`${id}.json`)).length;

  const locked: Partial<Migration>[] = parse(git(dir, "show", `${commit}:./${lockFileName}`))?.migrations ?? [];
  for (const [index, { id, checksum }] of locked.entries()) {
    const now = migrations[index];
    if (now?.checksum === checksum) continue;
    throw new Refusal(
      now && now.id === id
        ? `${now.path}: was edited since ${since}. Undo the edit and add a new migration.`
        : `${since} has ${id}, and this folder does not. If it was added there meanwhile, merge that first.`,
    );
  }
  return locked.length;
}

function git(dir: string, ...args: string[]): string {
  return execFileSync("git", args, { cwd: dir, encoding: "utf8", stdio: "pipe", maxBuffer: 64 * 1024 * 1024 });
}

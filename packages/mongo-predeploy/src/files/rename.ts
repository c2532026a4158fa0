// The recipe that renames a field over three releases, with a migration for each.
import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { lackingCopy } from "../data/copies.ts";
import { entriesOf, fieldOf } from "../documents.ts";
import { Refusal } from "../errors.ts";
import { definitionSchema } from "./definition.ts";
import { readExtendedJson } from "./extended-json.ts";
import { type MigrationFile, readFolder } from "./folder.ts";
import { verifyLockFile } from "./lock-file.ts";
import { idFor, write } from "./writing.ts";

export interface RenameStep {
  written: string[];
  /** What the service must do in the release that has the new migration. */
  instructions: string;
}

/**
 * `source` is a collection and a path in it, such as `users.name`. The first call writes the first migration, and the
 * two others under `later/`, where no runner looks. Each further call moves the next one in, under the next number.
 */
export function newRename(dir: string, source: string, target: string): RenameStep {
  const [, collection, field] = /^([^.]+)\.(.+)$/.exec(source) ?? [];
  if (!collection || !field)
    throw new Refusal(`--rename takes a collection and a field, such as users.name, not "${source}".`);
  const copy = target.startsWith(`${collection}.`) ? target.slice(collection.length + 1) : target;
  const files = existsSync(dir) ? readFolder(dir) : [];
  const version = files.length + 1;
  const steps = stepsOf(collection, field, copy, version + 1);
  const [problem] = definitionSchema.safeParse(steps.contract).error?.issues ?? [];
  if (problem) {
    throw new Refusal(
      `${source} cannot be renamed to ${copy}. Both have to be paths such as "a" or "a.b", outside any array and ` +
        "outside each other, and neither may be _id.",
    );
  }

  const later = join(dir, "later", encodeURIComponent(`${source}-to-${copy}`));
  const add = (stage: string, definition: object): string =>
    write(dir, idFor(version, `${stage} ${collection} ${field} to ${copy}`), definition);
  const next = ["sweep", "contract"].find((stage) => existsSync(join(later, `${stage}.json`)));
  if (!next) {
    const copiesIn = ({ content }: MigrationFile): unknown =>
      fieldOf(content, "collection") === collection ? fieldOf(content, "copiedTo") : undefined;
    const lastRename = files.filter(copiesIn).at(-1);
    if (lastRename && fieldOf(copiesIn(lastRename), field) === copy) {
      throw new Refusal(`${lastRename.path} ends that rename already.`);
    }
    mkdirSync(later, { recursive: true });
    const written = [
      add("copy", steps.copy),
      write(later, "sweep", steps.sweep),
      write(later, "contract", steps.contract),
    ];
    return { written, instructions: `${steps.copy.description}\nFor each later release, run this command again.` };
  }

  // Running the command twice must not put two stages into one release.
  try {
    verifyLockFile(dir, files);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw new Refusal(
      `The ${next} step belongs in a later release. Lock and release what there is first.\n${error.message}`,
    );
  }
  const waiting = join(later, `${next}.json`);
  const definition = Object.fromEntries(entriesOf(readExtendedJson(waiting)).filter(([key]) => key !== "$schema"));
  const written = [add(next, definition)];
  if (next === "sweep") {
    // Other migrations may have come between, so only now is it known which version stops using the field.
    const contract = join(later, "contract.json");
    if (existsSync(contract)) {
      write(later, "contract", { ...(readExtendedJson(contract) as object), unusedSince: version }, "w");
    }
  }
  rmSync(waiting);
  if (readdirSync(later).length === 0) rmdirSync(later);
  return { written, instructions: String(fieldOf(definition, "description") ?? "") };
}

function stepsOf(collection: string, field: string, copy: string, unusedSince: number) {
  const copying = { collection, filter: lackingCopy(field, copy), update: [{ $set: { [copy]: `$${field}` } }] };
  const current = { $cond: [{ $eq: [{ $type: `$${field}` }, "missing"] }, `$${copy}`, `$${field}`] };
  return {
    copy: {
      kind: "backfill",
      description:
        `Release 1 of 3. The service writes both ${field} and ${copy} in one update. ` +
        `It reads ${field} where a document has it, and else ${copy}.`,
      ...copying,
      down: { filter: { [copy]: { $exists: true } }, update: [{ $set: { [field]: current } }, { $unset: copy }] },
    },
    sweep: {
      kind: "backfill",
      description:
        "Release 2 of 3, once release 1 is on every pod. This copies what older pods wrote since the first copy. " +
        `The service reads and writes only ${copy}, and unsets ${field} in each update that writes ${copy}.`,
      ...copying,
      keepOnDown: true,
    },
    contract: {
      kind: "compensate",
      description: `Release 3 of 3, once release 2 is on every pod. The service no longer mentions ${field}.`,
      collection,
      unusedSince,
      copiedTo: { [field]: copy },
      filter: { [field]: { $exists: true } },
      update: { $unset: { [field]: "" } },
    },
  };
}

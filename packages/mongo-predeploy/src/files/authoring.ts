// Writes migration files: the next blank one, and one for each index that a database has already.
import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { documentOf, entriesOf, plainNumber, toExtendedJson } from "../documents.ts";
import { Refusal } from "../errors.ts";
import { isAsDeclared } from "../indexes/compare.ts";
import { type LiveIndex, listIndexes } from "../indexes/live.ts";
import type { FolderOptions } from "../run/context.ts";
import { type Definition, definitionSchema, isIndexDefinition } from "./definition.ts";
import { readFolder } from "./folder.ts";
import { defineAll } from "./migrations.ts";

const blankIndex = { collection: "", name: "", key: {}, options: {} };
const blanks: Record<Definition["kind"], object> = {
  createIndex: blankIndex,
  dropIndex: blankIndex,
  backfill: { collection: "", filter: {}, update: { $set: {} }, irreversible: "" },
  unsetFields: { collection: "", fields: [] },
  compensate: { collection: "", filter: {}, update: { $unset: {} } },
  script: {},
};

const blankScript = `/** @param {import("mongo-predeploy").ScriptContext} context */
export async function up({ walk }) {
  await walk({ collection: "", filter: {}, update: (document) => ({ $set: {} }) });
}
`;

/** Starts the next migration, and returns the paths of the files that it wrote. */
export function newMigration(dir: string, name: string, kind = "createIndex"): string[] {
  if (!Object.hasOwn(blanks, kind)) throw new Refusal(`"${kind}" is not one of ${Object.keys(blanks).join(", ")}.`);
  mkdirSync(dir, { recursive: true });
  const id = idFor(readFolder(dir).length + 1, name);
  if (kind !== "script") return [write(dir, id, { kind, description: "", ...blanks[kind as Definition["kind"]] })];
  const module = `${id}.mjs`;
  writeFileSync(join(dir, module), blankScript, { flag: "wx" });
  return [write(dir, id, { kind, description: "", module }), join(dir, module)];
}

export interface Initialised {
  written: string[];
  warnings: string[];
}

/** Writes a migration for each live index that no file declares yet. The next `up` adopts them. */
export async function init({ db, dir }: Omit<FolderOptions, "prefix">): Promise<Initialised> {
  const collections = await db.listCollections({ type: "collection" }, { nameOnly: true }).toArray();
  mkdirSync(dir, { recursive: true });
  const existing = defineAll(readFolder(dir));
  const declared = existing.map(({ definition }) => definition).filter(isIndexDefinition);
  const result: Initialised = { written: [], warnings: [] };

  for (const collection of collections.map(({ name }) => name).sort()) {
    if (collection.startsWith("system.")) continue;
    for (const index of await listIndexes(db, collection)) {
      if (declared.some((other) => other.collection === collection && isAsDeclared(other, index))) continue;
      const description = "An index that the database had before its migrations began.";
      const definition = { kind: "createIndex", description, collection, name: index.name, ...declarationOf(index) };
      const problem = index.ready
        ? definitionSchema.safeParse(definition).error?.issues[0]?.message
        : "still being built";
      if (problem) {
        result.warnings.push(`Left out ${index.name} on ${collection}: ${problem}`);
        continue;
      }
      const id = idFor(existing.length + result.written.length + 1, `${collection} ${index.name}`);
      result.written.push(write(dir, id, definition));
    }
  }
  return result;
}

/** Turns the server's listing back into what one would ask for. */
function declarationOf({ key, options: listed, defaultCollation }: LiveIndex): object {
  const options = { ...listed };
  for (const flag of ["unique", "sparse", "hidden"]) {
    if (flag in options) options[flag] = Boolean(plainNumber(options[flag]));
  }
  if (options.collation)
    options.collation = documentOf(entriesOf(options.collation).filter(([name]) => name !== "version"));
  else if (defaultCollation) options.collation = { locale: "simple" };

  const fields = entriesOf(key).flatMap(([field, type]): [string, unknown][] => {
    if (field === "_fts") return entriesOf(options.weights).map(([name]) => [name, "text"]);
    return field === "_ftsx" ? [] : [[field, plainNumber(type)]];
  });
  return { key: documentOf(fields), ...(Object.keys(options).length > 0 && { options }) };
}

function idFor(version: number, name: string): string {
  const words = name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .match(/[A-Za-z\d]+/g) ?? ["migration"];
  return `${String(version).padStart(4, "0")}_${words.join("_").slice(0, 100)}`;
}

function write(dir: string, id: string, definition: object): string {
  const path = join(dir, `${id}.json`);
  const lines = entriesOf({ ...schemaReference(dir), ...definition }).map(
    ([key, value]) => `  ${JSON.stringify(key)}: ${toExtendedJson(value)}`,
  );
  writeFileSync(path, `{\n${lines.join(",\n")}\n}\n`, { flag: "wx" });
  return path;
}

/** Only where this package is installed inside the project, since the path has to hold on other machines. */
function schemaReference(dir: string): object {
  const schema = fileURLToPath(new URL("../../migration.schema.json", import.meta.url));
  return schema.startsWith(process.cwd() + sep) ? { $schema: relative(dir, schema).replaceAll(sep, "/") } : {};
}

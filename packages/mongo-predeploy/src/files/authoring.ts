// Writes migration files: the next blank one, and those for the collections and indexes that a database has already.
import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { defaultRules, type LiveCollection, readCollection, rulesToChange } from "../collections/live.ts";
import { documentOf, entriesOf, fieldOf, plainNumber, toExtendedJson } from "../documents.ts";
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
  modifyIndex: { collection: "", name: "", options: {} },
  collection: { collection: "", options: {} },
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

/** Writes a migration for each live index, and each collection with options or rules, that no file declares yet. */
export async function init({ db, dir }: Omit<FolderOptions, "prefix">): Promise<Initialised> {
  const collections = await db.listCollections({ type: { $ne: "view" } }, { nameOnly: true }).toArray();
  mkdirSync(dir, { recursive: true });
  const existing = defineAll(readFolder(dir)).map(({ definition }) => definition);
  const result: Initialised = { written: [], warnings: [] };

  function add(name: string, subject: string, definition: object): void {
    const [problem] = definitionSchema.safeParse(definition).error?.issues ?? [];
    if (problem) result.warnings.push(`Left out ${subject}: ${problem.message}`);
    else result.written.push(write(dir, idFor(existing.length + result.written.length + 1, name), definition));
  }

  for (const collection of collections.map(({ name }) => name).sort()) {
    if (collection.startsWith("system.")) continue;
    const declared = existing.filter((other) => "collection" in other && other.collection === collection);
    const live = await readCollection(db, collection);
    if (live && !declared.some(({ kind }) => kind === "collection")) {
      const options = optionsOf(live);
      // In an empty database the earlier migration would have created the collection by then, without its options.
      const isTooLate = options && declared.some(({ kind }) => kind === "createIndex");
      if (isTooLate) result.warnings.push(`Left out the options of ${collection}: an earlier migration creates it.`);
      const settings = { ...(options && !isTooLate && { options }), ...rulesToChange(live.rules, defaultRules) };
      const description = "A collection as the database had it before its migrations began.";
      if (Object.keys(settings).length > 0) {
        add(collection, collection, { kind: "collection", description, collection, ...settings });
      }
    }

    for (const index of await listIndexes(db, collection)) {
      const { name } = index;
      const isModified = declared.some((other) => other.kind === "modifyIndex" && other.name === name);
      if (isModified || declared.some((other) => isIndexDefinition(other) && isAsDeclared(other, index))) continue;
      const description = "An index that the database had before its migrations began.";
      const definition = { kind: "createIndex", description, collection, name, ...declarationOf(index) };
      if (index.ready) add(`${collection} ${name}`, `${name} on ${collection}`, definition);
      else result.warnings.push(`Left out ${name} on ${collection}: still being built`);
    }
  }
  return result;
}

/** The options that one would ask for, without what the server derives from them. */
function optionsOf({ options: listed }: LiveCollection): object | undefined {
  const options = Object.fromEntries(Object.entries(listed).map(([name, value]) => [name, plainNumber(value)]));
  if (options.collation) options.collation = without(options.collation, "version");
  if (options.clusteredIndex) options.clusteredIndex = without(options.clusteredIndex, "v");
  if (options.timeseries) {
    delete options.clusteredIndex;
    if (fieldOf(options.timeseries, "granularity"))
      options.timeseries = without(options.timeseries, "bucketMaxSpanSeconds", "bucketRoundingSeconds");
  }
  // These tune one server's storage or its change streams, and are not what a file declares.
  const declarable = without(options, "storageEngine", "indexOptionDefaults", "changeStreamPreAndPostImages", "flags");
  return entriesOf(declarable).length > 0 ? declarable : undefined;
}

function without(document: unknown, ...names: string[]): object {
  return documentOf(entriesOf(document).filter(([name]) => !names.includes(name)));
}

/** Turns the server's listing back into what one would ask for. */
function declarationOf({ key, options: listed, defaultCollation }: LiveIndex): object {
  const options = { ...listed };
  for (const flag of ["unique", "sparse", "hidden"]) {
    if (flag in options) options[flag] = Boolean(plainNumber(options[flag]));
  }
  if (options.collation) options.collation = without(options.collation, "version");
  else if (defaultCollation) options.collation = { locale: "simple" };

  const fields = entriesOf(key).flatMap(([field, type]): [string, unknown][] => {
    if (field === "_fts") return entriesOf(options.weights).map(([name]) => [name, "text"]);
    return field === "_ftsx" ? [] : [[field, plainNumber(type)]];
  });
  return { key: documentOf(fields), ...(Object.keys(options).length > 0 && { options }) };
}

export function idFor(version: number, name: string): string {
  const words = name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .match(/[A-Za-z\d]+/g) ?? ["migration"];
  return `${String(version).padStart(4, "0")}_${words.join("_").slice(0, 100)}`;
}

export function write(dir: string, id: string, definition: object, flag = "wx"): string {
  const path = join(dir, `${id}.json`);
  const lines = entriesOf({ ...schemaReference(dir), ...definition }).map(
    ([key, value]) => `  ${JSON.stringify(key)}: ${toExtendedJson(value)}`,
  );
  writeFileSync(path, `{\n${lines.join(",\n")}\n}\n`, { flag });
  return path;
}

/** Only where this package is installed inside the project, since the path has to hold on other machines. */
function schemaReference(dir: string): object {
  const schema = fileURLToPath(new URL("../../migration.schema.json", import.meta.url));
  return schema.startsWith(process.cwd() + sep) ? { $schema: relative(dir, schema).replaceAll(sep, "/") } : {};
}

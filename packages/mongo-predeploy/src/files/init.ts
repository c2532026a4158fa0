// Writes the first migrations of a database that has collections and indexes already.

import { mkdirSync } from "node:fs";
import { defaultRules, type LiveCollection, readCollection, rulesToChange } from "../collections/live.ts";
import { documentOf, entriesOf, fieldOf, plainNumber } from "../documents.ts";
import { isAsDeclared } from "../indexes/compare.ts";
import { type LiveIndex, listIndexes } from "../indexes/live.ts";
import type { FolderOptions } from "../run/context.ts";
import { definitionSchema, isIndexDefinition } from "./definition.ts";
import { readFolder } from "./folder.ts";
import { defineAll } from "./migrations.ts";
import { idFor, write } from "./writing.ts";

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

import type { Db } from "mongodb";
import { toExtendedJson } from "../documents.ts";
import type { Migration } from "../files/migrations.ts";
import { hasLeftTraces } from "../state/records.ts";
import type { IndexRecord, IndexSettings, Records } from "../state/store.ts";
import { isAsDeclared, signatureOf } from "./compare.ts";
import { settingsOf, standingIndexes } from "./expected.ts";
import { describeIndex, type IndexShape, type LiveIndex, listIndexes, withOptions } from "./live.ts";

/**
 * What migrations after this version did to its index. It comes from the records, since they may be a newer release's
 * and not in this folder.
 */
function laterChanges(records: Records, version: number, { collection, name }: IndexRecord) {
  const later = [...records.values()].filter(
    (record) =>
      record.version > version &&
      record.index?.collection === collection &&
      record.index.name === name &&
      hasLeftTraces(record),
  );
  const settings: IndexSettings = Object.assign({}, ...later.map(({ index }) => index?.settings));
  return { settings, isDropped: later.some(({ kind }) => kind === "dropIndex") };
}

/** Where the server's indexes differ from what the applied migrations declare. */
export async function indexDrift(db: Db, migrations: Migration[], records: Records): Promise<string[]> {
  const standing = standingIndexes(records.values());
  const listings = new Map<string, LiveIndex[]>();
  const drift: string[] = [];
  for (const { id, version, definition } of migrations) {
    if (definition.kind !== "createIndex" && definition.kind !== "modifyIndex") continue;
    const record = records.get(id);
    const recorded =
      definition.kind === "createIndex" ? standing.get(id) : record?.status === "applied" && record.index;
    if (!recorded) continue;
    const { collection } = definition;
    const live = listings.get(collection) ?? (await listIndexes(db, collection));
    listings.set(collection, live);

    const later = laterChanges(records, version, recorded);
    const namesake = live.find(({ name }) => name === recorded.name);
    // A setting that a later migration changed is that migration's to answer for.
    const unmodified = (index: LiveIndex): LiveIndex =>
      index === namesake ? withOptions(index, settingsOf(definition, later.settings)) : index;
    let problem: string | undefined;
    if (definition.kind === "createIndex") {
      const equal = live
        .map(unmodified)
        .find((index) => signatureOf(index) === recorded.signature || isAsDeclared(definition, index));
      const difference = namesake && `is ${describeIndex(namesake)}, not ${describeIndex(definition)}`;
      if (!equal?.ready) problem = equal ? "is still being built" : (difference ?? "is missing");
    } else if (!later.isDropped) {
      const describe = (index: Pick<IndexShape, "options">): string =>
        toExtendedJson(settingsOf(index, definition.options));
      if (!namesake) problem = "is missing";
      else if (describe(unmodified(namesake)) !== describe(definition)) {
        problem = `has ${toExtendedJson(namesake.options)}, not ${describe(definition)}`;
      }
    }
    if (problem) drift.push(`${id}: the index ${recorded.name} on ${collection} ${problem}.`);
  }
  return drift;
}

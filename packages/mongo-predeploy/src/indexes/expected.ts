import type { Db } from "mongodb";
import { plainNumber, toExtendedJson } from "../documents.ts";
import type { Migration } from "../files/migrations.ts";
import { hasLeftTraces } from "../state/records.ts";
import type { IndexRecord, IndexSettings, MigrationRecord, Records } from "../state/store.ts";
import { isAsDeclared, signatureOf } from "./compare.ts";
import { ttlOf } from "./expiry.ts";
import { describeIndex, type IndexShape, type LiveIndex, listIndexes, withOptions } from "./live.ts";

/** The indexes that applied migrations made and later ones did not drop, by the id of the migration. */
export function standingIndexes(records: Iterable<MigrationRecord>): Map<string, IndexRecord> {
  const standing = new Map<string, IndexRecord>();
  for (const record of records) {
    const { _id, kind, status, index } = record;
    if (index && kind === "createIndex" && status === "applied") standing.set(_id, index);
    if (!index || kind !== "dropIndex" || !hasLeftTraces(record)) continue;
    for (const [id, { collection, declaredName, name }] of standing) {
      const isDropped = declaredName === index.declaredName || (index.changed && name === index.name);
      if (collection === index.collection && isDropped) standing.delete(id);
    }
  }
  return standing;
}

/** The name on the server, which is not the declared one where an equal index was adopted. */
export function serverNameOf(records: Records, collection: string, declaredName: string): string {
  const standing = [...standingIndexes(records.values()).values()];
  return (
    standing.find((index) => index.collection === collection && index.declaredName === declaredName)?.name ??
    declaredName
  );
}

/** The index's own values of the settings that `named` has. */
export function settingsOf(index: Pick<IndexShape, "options">, named: IndexSettings): IndexSettings {
  return {
    ...("expireAfterSeconds" in named && { expireAfterSeconds: ttlOf(index) }),
    ...("hidden" in named && { hidden: Boolean(plainNumber(index.options?.hidden)) }),
  };
}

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

import type { Db } from "mongodb";
import type { Migration } from "../files/migrations.ts";
import { hasLeftTraces } from "../state/records.ts";
import type { IndexRecord, MigrationRecord, Records } from "../state/store.ts";
import { isAsDeclared, signatureOf } from "./compare.ts";
import { describeIndex, type LiveIndex, listIndexes } from "./live.ts";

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

/** Where the server's indexes differ from what the applied migrations declare. */
export async function indexDrift(db: Db, migrations: Migration[], records: Records): Promise<string[]> {
  const standing = standingIndexes(records.values());
  const listings = new Map<string, LiveIndex[]>();
  const drift: string[] = [];
  for (const { id, definition } of migrations) {
    const recorded = standing.get(id);
    if (!recorded || definition.kind !== "createIndex") continue;
    const { collection } = definition;
    const live = listings.get(collection) ?? (await listIndexes(db, collection));
    listings.set(collection, live);

    const equal = live.find((index) => signatureOf(index) === recorded.signature || isAsDeclared(definition, index));
    if (equal?.ready) continue;
    const namesake = live.find(({ name }) => name === recorded.name);
    const difference = namesake && `is ${describeIndex(namesake)}, not ${describeIndex(definition)}`;
    drift.push(
      `${id}: the index ${recorded.name} on ${collection} ${equal ? "is still being built" : (difference ?? "is missing")}.`,
    );
  }
  return drift;
}

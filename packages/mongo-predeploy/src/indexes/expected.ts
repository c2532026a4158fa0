// The indexes that the records say a database has.
import { plainNumber } from "../documents.ts";
import { hasLeftTraces } from "../state/records.ts";
import type { IndexRecord, IndexSettings, MigrationRecord, Records } from "../state/store.ts";
import { ttlOf } from "./expiry.ts";
import type { IndexShape } from "./live.ts";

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

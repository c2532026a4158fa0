import { collectionDrift } from "../collections/live.ts";
import { messageOf, Refusal } from "../errors.ts";
import { hasLockFile, verifyLockFile } from "../files/lock-file.ts";
import { loadMigrations } from "../files/migrations.ts";
import { indexDrift } from "../indexes/drift.ts";
import { liveWriters, type Writer } from "../service/writers.ts";
import { type Binding, bindingMismatches, type ExpectedBinding, readBinding } from "../state/binding.ts";
import { fingerprintOf, hello } from "../state/cluster.ts";
import { type LeaseHolder, readLeaseHolder } from "../state/lease.ts";
import { conflictsOf, contractsAgainst, pendingOf, versionOf } from "../state/records.ts";
import { type MigrationRecord, openStore, readRecords } from "../state/store.ts";
import type { FolderOptions } from "./context.ts";

export interface MigrationStatus
  extends Pick<MigrationRecord, "version" | "outcome" | "appliedAt" | "sweptAt" | "error"> {
  id: string;
  status: MigrationRecord["status"] | "pending";
  /** False for a migration that the database has from a newer release. */
  known: boolean;
}

export interface Status {
  database: string;
  /** The highest version with nothing missing below it. */
  version: number;
  pending: string[];
  migrations: MigrationStatus[];
  binding: Binding | null;
  /** Null where the server gives none; `warnings` says why. */
  clusterFingerprint: string | null;
  lease: LeaseHolder | null;
  writers: Writer[];
  /** Edited files, drifted indexes and collections, writers that are too old, and mismatches with the expected binding. */
  warnings: string[];
}

/** Reads the state, and writes nothing. */
export async function status(options: FolderOptions & { binding?: ExpectedBinding }): Promise<Status> {
  const { dir, binding: expected = {} } = options;
  const migrations = loadMigrations(dir);
  const store = openStore(options);
  const records = await readRecords(store);
  const binding = await readBinding(store);
  const writers = await liveWriters(store);
  const warnings = [
    ...conflictsOf(migrations, records),
    ...contractsAgainst(migrations.length, records),
    ...writers.flatMap(({ service, host, schemaVersion = Number.POSITIVE_INFINITY }) =>
      contractsAgainst(schemaVersion, records).map((cause) => `${service} on ${host} is still writing. ${cause}`),
    ),
    ...(await indexDrift(store.db, migrations, records)),
    ...(await collectionDrift(store.db, migrations, records)),
  ];

  try {
    if (hasLockFile(dir)) verifyLockFile(dir, migrations);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    warnings.push(error.message);
  }
  const clusterFingerprint = await hello(store.db)
    .then(fingerprintOf)
    .catch((error) => {
      warnings.push(`The live cluster fingerprint is unavailable: ${messageOf(error)}`);
      return null;
    });
  if (expected.environment || expected.database || expected.cluster) {
    warnings.push(...bindingMismatches(store, expected, clusterFingerprint, binding));
  }

  const versions = new Map(migrations.map(({ id, version }) => [id, version]));
  return {
    database: store.db.databaseName,
    version: versionOf(records),
    pending: pendingOf(migrations, records).map(({ id }) => id),
    migrations: [...new Set([...versions.keys(), ...records.keys()])].map((id) => {
      const {
        version = versions.get(id) ?? 0,
        status,
        outcome,
        appliedAt,
        sweptAt,
        error,
      }: Partial<MigrationRecord> = records.get(id) ?? {};
      return { id, version, status: status ?? "pending", known: versions.has(id), outcome, appliedAt, sweptAt, error };
    }),
    binding,
    clusterFingerprint,
    lease: await readLeaseHolder(store),
    writers,
    warnings,
  };
}

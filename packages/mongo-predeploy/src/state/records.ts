// What the records mean, given the files.
import type { MigrationFile } from "../files/folder.ts";
import type { MigrationRecord, Records } from "./store.ts";

/** Applied, or superseded by a migration that is. */
function isSettled(records: Records, id: string | undefined): boolean {
  const record = records.get(id ?? "");
  return record?.status === "applied" || (record?.status === "superseded" && isSettled(records, record.supersededBy));
}

/** Whether the database may hold any of this migration's changes. */
export function hasLeftTraces({ status, work, index, collection, contract }: MigrationRecord): boolean {
  const traces = [work?.touched, index?.changed, collection?.created, collection?.replaced, contract];
  return status === "applied" || traces.some(Boolean);
}

/** Why a release with this schema version may not start: each step that has removed something that it uses. */
export function contractsAgainst(schemaVersion: number, records: Records): string[] {
  return [...records.values()].flatMap(({ _id, version, contract }) =>
    contract && schemaVersion < contract.unusedSince
      ? `This release has schema version ${schemaVersion}, and ${_id} has removed what releases before ` +
        `${contract.unusedSince} use. Deploy a newer release, or put it back with "down --target ${version - 1}".`
      : [],
  );
}

export function pendingOf<File extends MigrationFile>(files: File[], records: Records): File[] {
  return files.filter(({ id }) => !isSettled(records, id));
}

/** The highest version with nothing missing below it. */
export function versionOf(records: Records): number {
  let version = 0;
  for (const record of records.values()) {
    if (record.version === version + 1 && isSettled(records, record._id)) version++;
  }
  return version;
}

/** Where the files contradict what the database has run. A database that is merely ahead contradicts nothing. */
export function conflictsOf(files: MigrationFile[], records: Records): string[] {
  return [...records.values()].filter(hasLeftTraces).flatMap((record) => {
    const file = files[record.version - 1];
    if (!file || file.checksum === record.checksum) return [];
    if (file.id !== record._id) return [`${file.path}: this database ran ${record._id} as version ${record.version}.`];
    return record.status === "applied"
      ? [`${file.path}: was edited after it was applied. Undo the edit and add a new migration.`]
      : [`${file.path}: was edited after part of it ran. Undo the edit and add a migration that supersedes it.`];
  });
}

// Which steps a command has to take, given the files and the records.
import { type Change, editing, unsetting } from "../data/change.ts";
import { Refusal } from "../errors.ts";
import { copiesOf, isIndexDefinition, unusedSinceOf } from "../files/definition.ts";
import type { Migration } from "../files/migrations.ts";
import { type Expiry, expiring } from "../indexes/expiry.ts";
import { conflictsOf, hasLeftTraces, pendingOf } from "../state/records.ts";
import type { Action, MigrationRecord, Records } from "../state/store.ts";

export interface Step {
  action: Action;
  migration: Migration;
  record?: MigrationRecord;
  supersededBy?: string;
  /** Set where the step starts or shortens a TTL. */
  expiry?: Expiry;
}

export function refuseConflicts(migrations: Migration[], records: Records): void {
  const conflicts = conflictsOf(migrations, records);
  if (conflicts.length > 0) throw new Refusal(conflicts.join("\n"));
}

export function upSteps(migrations: Migration[], records: Records): Step[] {
  const successors = new Map(
    migrations.flatMap(({ id, definition }) => (definition.supersedes ?? []).map((old) => [old, id])),
  );
  return pendingOf(migrations, records).flatMap((migration): Step[] => {
    const record = records.get(migration.id);
    const supersededBy = successors.get(migration.id);
    if (supersededBy === undefined) return [{ action: "up", migration, record }];
    const isRecorded = record?.status === "superseded" && record.supersededBy === supersededBy;
    return isRecorded ? [] : [{ action: "supersede", migration, record, supersededBy }];
  });
}

/** The pending steps before the first that could change a document. */
export function indexSteps(migrations: Migration[], records: Records): Step[] {
  const steps = upSteps(migrations, records);
  const end = steps.findIndex(({ action, migration }) => action === "up" && !isIndexDefinition(migration.definition));
  return end === -1 ? steps : steps.slice(0, end);
}

/** Newest first. What an unfinished up left behind is undone too. */
export function downSteps(migrations: Migration[], records: Records, target: number): Step[] {
  if (!Number.isInteger(target) || target < 0) throw new Refusal(`The target ${target} is not a version.`);
  const present = [...records.values()].filter(
    (record) => hasLeftTraces(record) || record.status === "superseded" || record.work?.action === "down",
  );
  const highest = present.at(-1)?.version ?? 0;
  if (target > highest) throw new Refusal(`The target ${target} is above the database's version, ${highest}.`);

  return present
    .filter(({ version }) => version > target)
    .reverse()
    .map((record) => {
      const migration = migrations[record.version - 1];
      if (migration?.id === record._id) return { action: "down", migration, record };
      throw new Refusal(`${record._id} is applied but is not in this folder. Run down from the release that has it.`);
    });
}

export function sweepSteps(migrations: Migration[], records: Records): Step[] {
  return migrations.flatMap((migration): Step[] => {
    const record = records.get(migration.id);
    if (record?.status !== "applied" || record.outcome !== "applied" || record.sweptAt) return [];
    const step: Step = { action: "sweep", migration, record };
    const collection = changeOf(step)?.collection;
    // The sweep would put back what such a step was meant to take away.
    const isOvertaken = ({ kind, lossy, contract }: MigrationRecord): boolean =>
      (lossy?.collections.some((name) => name === collection) && lossy.at >= (record.appliedAt ?? lossy.at)) ||
      (kind === "compensate" &&
        contract?.collection === collection &&
        migration.version <= (contract?.unusedSince ?? 0));
    return collection === undefined || [...records.values()].some(isOvertaken) ? [] : [step];
  });
}

export function baselineSteps(migrations: Migration[], records: Records, ids: string[]): Step[] {
  const named = new Set(ids.map((id) => migrationNamed(migrations, id)));
  return pendingOf(migrations, records)
    .filter((migration) => named.has(migration))
    .map((migration) => ({ action: "baseline", migration, record: records.get(migration.id) }));
}

export function restoreSteps(migrations: Migration[], records: Records, id: string): Step[] {
  const migration = migrationNamed(migrations, id);
  const record = records.get(migration.id);
  // Releases that no longer know the old field could go on starting, and would leave the restored values stale.
  if (record?.contract && copiesOf(migration.definition).length > 0) {
    throw new Refusal(`${migration.id} ends a rename. Undo it with "down --target ${migration.version - 1}".`);
  }
  if (!record?.savedRun) throw new Refusal(`${migration.id} has saved no documents in this database.`);
  return [{ action: "restore", migration, record }];
}

/** By id, file name or version. */
function migrationNamed(migrations: Migration[], name: string): Migration {
  const found = migrations.find(({ id, version }) => [id, `${id}.json`].includes(name) || Number(name) === version);
  if (!found) throw new Refusal(`There is no migration named "${name}".`);
  return found;
}

/** A down that only updates the record: the up found its change there already, was skipped, or is meant to stay. */
export function isKept({ action, migration: { definition }, record }: Step): boolean {
  const wasAdopted = record?.status === "applied" && record.outcome === "adopted";
  // A contract step that got part of the way before it was superseded still has that part to put back.
  const wasSkipped = record?.status === "superseded" && !record.contract;
  return action === "down" && (wasAdopted || wasSkipped || (definition.kind === "backfill" && !!definition.keepOnDown));
}

export function isLossy(step: Step): boolean {
  const { kind } = step.migration.definition;
  if (step.expiry) return true;
  if (step.action === "down") return ["backfill", "unsetFields", "script"].includes(kind) && !isKept(step);
  return step.action === "up" && kind === "compensate";
}

/** Whether every service has to stop first. A TTL deletes beside them in any case. */
export function needsDowntime(step: Step): boolean {
  return isLossy(step) && !step.expiry && unusedSinceOf(step.migration.definition) === undefined;
}

/** What the step does to documents. A script's changes are known only as it runs. */
export function changeOf(step: Step): Change | undefined {
  const { action, migration } = step;
  const { definition } = migration;
  const forward = action === "up" || action === "sweep";
  if (!forward && (action !== "down" || isKept(step))) return undefined;
  switch (definition.kind) {
    case "backfill": {
      const edit = forward ? definition : definition.down;
      return edit && editing(definition.collection, edit);
    }
    case "unsetFields":
      if (!forward) return unsetting(definition.collection, definition.fields);
      return definition.up && editing(definition.collection, definition.up);
    case "compensate": {
      const { collection, filter, update, arrayFilters, unusedSince, copiedTo } = definition;
      if (action !== "up") return undefined;
      if (!update) return { collection, filter, how: "delete" };
      const savesResults = unusedSince !== undefined && !copiedTo;
      return { ...editing(collection, { filter, update, arrayFilters }), copiedTo, savesResults };
    }
    default:
      return step.expiry && expiring(step.expiry);
  }
}

/** Whether an earlier step of the run may change the documents that this one finds. */
export function followsChangeOfItsCollection(steps: Step[], step: Step): boolean {
  const collection = changeOf(step)?.collection;
  return steps
    .slice(0, steps.indexOf(step))
    .some((earlier) => earlier.migration.definition.kind === "script" || changeOf(earlier)?.collection === collection);
}

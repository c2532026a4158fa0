import { existsSync } from "node:fs";
import { join } from "node:path";
import { whyNotCopied } from "../data/copies.ts";
import { exportLosses, type Loss, lossesOf } from "../data/losses.ts";
import { entriesOfRun } from "../data/saved.ts";
import { whyNotUndoable } from "../data/undoable.ts";
import { Refusal } from "../errors.ts";
import { isIndexDefinition } from "../files/definition.ts";
import { loadVerifiedMigrations } from "../files/migrations.ts";
import { describeWriters } from "../format.ts";
import type { Duplicates } from "../indexes/duplicates.ts";
import type { IndexUsage } from "../indexes/usage.ts";
import { liveWriters } from "../service/writers.ts";
import { hello } from "../state/cluster.ts";
import { describeCollection } from "../state/collections.ts";
import { type Action, openStore, readRecords } from "../state/store.ts";
import type { FolderOptions } from "./context.ts";
import { toleratedBy } from "./contract.ts";
import { foresee } from "./foresight.ts";
import { collectionEffect, indexEffect, modifyIndexEffect } from "./plan-structure.ts";
import { checkSteps } from "./preflight.ts";
import {
  changeOf,
  downSteps,
  followsChangeOfItsCollection,
  isKept,
  isLossy,
  refuseConflicts,
  type Step,
  upSteps,
} from "./steps.ts";
import { type Count, countOf, type Situation, tokenFor } from "./token.ts";
import { isTolerated } from "./waiting.ts";

export interface PlannedStep {
  id: string;
  action: Action;
  kind: string;
  summary: string;
  /** How many documents it changes, expires or indexes, counted before any step has run. Null for a script. */
  documents: Count;
  lossy: boolean;
  /** The values that it removes or overwrites. */
  losses: Loss[];
  duplicates?: Duplicates;
  /** The documents that would fail a new validator. */
  invalid?: Omit<Loss, "field">;
  /** For an index that it drops. */
  usage?: IndexUsage[];
  warnings: string[];
  exportedTo?: string;
}

export interface Plan {
  database: string;
  steps: PlannedStep[];
  /** The token that the run needs, or null if it loses nothing. */
  confirm: string | null;
}

export interface PlanOptions extends FolderOptions {
  /** Plans a down to this version instead of an up. */
  target?: number;
  /** A folder for the documents that would lose data, as `<id>/<database>/<collection>.bson`. */
  exportDir?: string;
}

/** What `up` or `down` would do. It writes nothing to the database. */
export async function plan(options: PlanOptions): Promise<Plan> {
  const { dir, target, exportDir } = options;
  const migrations = loadVerifiedMigrations(dir);
  const store = openStore(options);
  const records = await readRecords(store);
  refuseConflicts(migrations, records);
  const selected = target === undefined ? upSteps(migrations, records) : downSteps(migrations, records, target);
  const steps = await foresee(store, records, selected);
  await checkSteps(store, steps);
  const result = await planOf({ store, server: await hello(store.db), records, steps });

  for (const [index, planned] of result.steps.entries()) {
    const change = steps[index] && changeOf(steps[index]);
    if (exportDir === undefined || !change || planned.losses.length === 0) continue;
    const path = join(exportDir, planned.id, result.database, `${encodeURIComponent(change.collection)}.bson`);
    if (existsSync(path))
      throw new Refusal(`${path}: exists already, and may be the only copy. Choose another folder.`);
    await exportLosses(store.db, change, path);
    planned.exportedTo = path;
  }
  return result;
}

export async function planOf(situation: Situation): Promise<Plan> {
  const steps: PlannedStep[] = [];
  for (const step of situation.steps) {
    const { id, definition } = step.migration;
    const blank = { id, action: step.action, kind: definition.kind, documents: 0, losses: [] };
    const effect = await effectOf(situation, step);
    // Whatever else a step does, these count the documents that it changes.
    const changes = await changesOf(situation, step);
    const warnings = [...(effect.warnings ?? []), ...(changes?.warnings ?? []), ...(await waitsOf(situation, step))];
    steps.push({ ...blank, lossy: isLossy(step), ...effect, ...changes, warnings });
  }
  const counts = steps.filter(({ lossy }) => lossy).map(({ documents }) => documents);
  const confirm = counts.some((count) => count !== 0) ? tokenFor(situation, counts) : null;
  return { database: situation.store.db.databaseName, steps, confirm };
}

export type Effect = Partial<PlannedStep> & { summary: string };

async function effectOf(situation: Situation, step: Step): Promise<Effect> {
  const { db, saved } = situation.store;
  const { definition } = step.migration;
  if (step.supersededBy) return { summary: `is skipped, as ${step.supersededBy} supersedes it` };
  if (isKept(step))
    return {
      summary: `changes nothing, as ${"keepOnDown" in definition ? "what it wrote stays" : "its up changed nothing"}`,
    };
  if (isIndexDefinition(definition)) return indexEffect(situation, step, definition);
  if (definition.kind === "modifyIndex") return modifyIndexEffect(step, definition);
  if (definition.kind === "collection") return collectionEffect(db, step, definition);
  if (definition.kind === "script") return { summary: `runs ${definition.module}`, documents: null };
  if (definition.kind === "compensate" && step.action === "down") {
    const entries = (step.record?.contract?.runs ?? []).map((run) => entriesOfRun(run));
    const documents = entries.length > 0 ? await saved.countDocuments({ $or: entries, restored: { $ne: true } }) : 0;
    return { summary: `puts back what it took from ${definition.collection}`, documents };
  }

  const change = changeOf(step);
  if (!change) return { summary: "changes nothing" };
  const exists = await describeCollection(db, change.collection);
  return {
    summary: `${change.how === "delete" ? "deletes from" : "updates"} ${change.collection}`,
    warnings: exists ? [] : [`There is no collection named ${change.collection}.`],
  };
}

async function changesOf({ store, steps }: Situation, step: Step): Promise<Partial<PlannedStep> | undefined> {
  const change = changeOf(step);
  if (!change) return undefined;
  const obstacles = [
    isLossy(step) && (await whyNotUndoable(store.db, change)),
    !followsChangeOfItsCollection(steps, step) && (await whyNotCopied(store.db, change)),
  ];
  return {
    documents: await countOf(store, step),
    losses: await lossesOf(store.db, change),
    warnings: obstacles.filter(Boolean).map((obstacle) => `It will be refused: ${obstacle}`),
  };
}

async function waitsOf({ store }: Situation, step: Step): Promise<string[]> {
  const tolerated = toleratedBy(step);
  if (!tolerated) return [];
  const inTheWay = describeWriters((await liveWriters(store)).filter((writer) => !isTolerated(writer, tolerated)));
  return [`${tolerated.reason}${inTheWay && ` In the way: ${inTheWay}.`}`];
}

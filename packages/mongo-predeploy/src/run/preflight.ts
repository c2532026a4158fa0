// Everything that can be refused without counting documents, checked before the first step changes anything.

import { type Db, type Document, MongoServerError } from "mongodb";
import { defaultRules, type LiveCollection, readCollection, rulesIn, rulesToChange } from "../collections/live.ts";
import { whyNotAsDeclared } from "../collections/operations.ts";
import { mayModify } from "../collections/privileges.ts";
import { refuseMisspelling } from "../data/misspelling.ts";
import { entriesOfRun } from "../data/saved.ts";
import { importScript } from "../data/scripts.ts";
import { hasCode, isFailover, Refusal, ServerCode } from "../errors.ts";
import { copiesOf, isIndexDefinition } from "../files/definition.ts";
import type { Migration } from "../files/migrations.ts";
import { isShorter, ttlOf } from "../indexes/expiry.ts";
import { findIndex } from "../indexes/live.ts";
import { type ExpectedBinding, readBinding, requireBinding } from "../state/binding.ts";
import { describeCollection } from "../state/collections.ts";
import type { Store } from "../state/store.ts";
import { changeOf, isKept, isLossy, type Step } from "./steps.ts";
import { countOf } from "./token.ts";

export async function checkSteps(store: Store, steps: Step[]): Promise<void> {
  const { db } = store;
  let followsScript = false;
  /** The collections that earlier steps create, if they are missing now. */
  const created = new Map<string, LiveCollection>();
  for (const step of steps) {
    const { action, migration, record } = step;
    const { definition } = migration;
    // A script may create or rename collections, so the names after it are checked only when their turn comes.
    if (!followsScript && !("collection" in definition && created.has(definition.collection))) {
      await refuseMisspeltStep(store, step);
    }
    followsScript ||= action === "up" && definition.kind === "script";
    if (action === "down" && record?.status !== "superseded") {
      const reason = await whyIrreversible(migration);
      if (reason) throw new Refusal(`${migration.id} is irreversible: ${reason}`);
    }
    await checkRestore(store, step);
    await checkModification(db, step, created);
    if (action === "up" && definition.kind === "script") await importScript(migration);
    // A down that cannot run is better found now than during a rollback.
    const undo: Step[] = action === "up" ? [{ action: "down", migration }] : [];
    for (const command of [step, ...undo].flatMap(commandsOf)) await parseOnServer(db, migration, command);
  }
}

async function checkRestore({ db, saved }: Store, { action, migration, record }: Step): Promise<void> {
  // The down of a contract step is a restore too. That of a rename can do without the saved documents.
  const tookDocuments = record?.status === "applied" && record.contract?.runs.includes(record.savedRun ?? "");
  if (action !== "restore" && !(action === "down" && tookDocuments && copiesOf(migration.definition).length === 0))
    return;
  if (!(await saved.findOne(entriesOfRun(record?.savedRun ?? ""), { projection: { _id: 1 } }))) {
    throw new Refusal(`The documents that ${migration.id} saved are no longer in ${saved.collectionName}.`);
  }
  if (action !== "restore" || !record?.expiry) return;
  const { collection, name, seconds } = record.expiry;
  const live = await findIndex(db, collection, name);
  if (isShorter(seconds, ttlOf(live))) return;
  throw new Refusal(
    `The TTL of ${name} on ${collection} would delete those documents again. Undo or lengthen it first.`,
  );
}

/** For the steps that may need `collMod`. Adds to `created` what a step creates. */
async function checkModification(db: Db, step: Step, created: Map<string, LiveCollection>): Promise<void> {
  const { action, migration, record } = step;
  const { definition, path } = migration;
  if (definition.kind === "script" || !["up", "down"].includes(action) || isKept(step)) return;
  const { collection } = definition;
  let modifies = definition.kind === "modifyIndex" || (action === "down" && record?.collection?.replaced !== undefined);

  if (action === "up" && definition.kind === "createIndex" && !created.has(collection)) {
    if (!(await describeCollection(db, collection)))
      created.set(collection, { type: "collection", options: {}, rules: defaultRules });
  }
  if (action === "up" && definition.kind === "modifyIndex" && ttlOf(definition) !== undefined) {
    const found = created.get(collection) ?? (await describeCollection(db, collection));
    if (found?.type === "timeseries") {
      throw new Refusal(`${path}: ${collection} is a time series, where the server cannot change an index's TTL.`);
    }
  }
  if (action === "up" && definition.kind === "collection") {
    const { options = {} } = definition;
    const found = created.get(collection) ?? (await readCollection(db, collection));
    const obstacle = found && whyNotAsDeclared(definition, found);
    if (obstacle) throw new Refusal(`${path}: ${obstacle}`);
    if (found) modifies = Object.keys(rulesToChange(rulesIn(definition), found.rules)).length > 0;
    else {
      const type = options.timeseries ? "timeseries" : "collection";
      created.set(collection, { type, options, rules: { ...defaultRules, ...rulesIn(definition) } });
    }
  }
  if (modifies && !(await mayModify(db, collection))) {
    throw new Refusal(
      `${path}: needs the collMod privilege on ${collection}, which dbAdmin has and readWrite does not.`,
    );
  }
}

/** A script's collections are known only as it runs, and are checked then. */
export async function refuseMisspeltStep(store: Store, { action, migration }: Step): Promise<void> {
  const { definition } = migration;
  if (action === "up" && definition.kind !== "script") await refuseMisspelling(store, migration, definition.collection);
}

export async function checkBinding(store: Store, steps: Step[], expected: ExpectedBinding | undefined): Promise<void> {
  const demanding = steps.find(
    ({ action, migration }) => ["up", "baseline"].includes(action) && migration.definition.requiresBinding,
  );
  if (demanding) return requireBinding(store, expected, `${demanding.migration.id} requires a matching binding.`);
  for (const step of steps) {
    // A TTL under which nothing has expired yet is an index like any other.
    const loses = isLossy(step) && (!step.expiry || (await countOf(store, step)) !== 0);
    if (!loses && step.action !== "down" && step.action !== "restore") continue;
    if (await readBinding(store))
      await requireBinding(store, expected, "This database is bound, so this run has to name it.");
    return;
  }
}

export async function whyIrreversible(migration: Migration): Promise<string | undefined> {
  const { definition } = migration;
  if (definition.kind === "compensate" && definition.unusedSince === undefined)
    return 'it is a compensation. "restore" puts back what it took.';
  if (definition.kind === "backfill" && !definition.down && !definition.keepOnDown)
    return definition.irreversible ?? 'it has no "down".';
  if (definition.kind === "script" && !(await importScript(migration)).down) return "its module exports no down.";
  return undefined;
}

function commandsOf(step: Step): Document[] {
  const { definition } = step.migration;
  if (isIndexDefinition(definition)) {
    const filter = definition.options?.partialFilterExpression;
    const collation = definition.options?.collation ?? { locale: "simple" };
    const isWorthAsking = step.action === "up" && (filter || definition.options?.collation);
    return isWorthAsking ? [{ find: definition.collection, filter: filter ?? {}, collation }] : [];
  }
  if (definition.kind === "collection") {
    const { collection, validator = {}, options: { collation } = {} } = definition;
    // A `$match` that is not the first stage bans what a validator does: `$where`, `$text` and `$near`.
    const pipeline = [{ $limit: 1 }, { $match: validator }];
    return step.action === "up"
      ? [{ aggregate: collection, pipeline, cursor: {}, ...(collation && { collation }) }]
      : [];
  }
  const change = changeOf(step);
  if (!change) return [];
  const { collection, filter, how } = change;
  const hint = { _id: 1 };
  if (!Array.isArray(how)) return [{ delete: collection, deletes: [{ q: filter, limit: 0, hint }] }];
  return how.map(({ filter, update, arrayFilters }) => ({
    update: collection,
    updates: [{ q: filter, u: update, multi: true, hint, ...(arrayFilters && { arrayFilters }) }],
  }));
}

/** `explain` has the server read a statement without running it, which catches a misspelt operator. */
async function parseOnServer(db: Db, { path }: Migration, command: Document): Promise<void> {
  try {
    await db.command({ explain: command, verbosity: "queryPlanner" });
  } catch (error) {
    if (hasCode(error, ServerCode.namespaceNotFound)) return;
    if (!(error instanceof MongoServerError) || isFailover(error)) throw error;
    throw new Refusal(`${path}: the server does not accept it: ${error.message}`);
  }
}

// Creates a collection, or sets its validator, level and action.
import { Binary, BSON } from "mongodb";
import { decodeExactly, entriesOf, fieldOf } from "../documents.ts";
import { hasCode, ServerCode } from "../errors.ts";
import type { CollectionDefinition } from "../files/definition.ts";
import type { Run } from "../run/context.ts";
import type { Journal } from "../run/journal.ts";
import { liveWriters } from "../service/writers.ts";
import type { CollectionRecord, Outcome } from "../state/store.ts";
import {
  defaultRules,
  type LiveCollection,
  optionMismatches,
  type Rules,
  readCollection,
  rulesIn,
  rulesToChange,
} from "./live.ts";

export function collectionRecordOf(definition: CollectionDefinition): CollectionRecord {
  return { name: definition.collection, sets: Object.keys(rulesIn(definition)), created: false };
}

/** What the step replaced. A rule that it found in force is not among them. */
export function replacedRules(record: CollectionRecord | null | undefined): Rules {
  return record?.replaced ? rulesIn(decodeExactly(record.replaced.value())) : {};
}

export function whyNotAsDeclared(definition: CollectionDefinition, live: LiveCollection): string | undefined {
  const mismatches = optionMismatches(definition, live);
  if (live.type === "timeseries" && entriesOf(rulesIn(definition)).length > 0) {
    return `${definition.collection} is a time series, to which the server cannot give a validator.`;
  }
  if (mismatches.length === 0) return undefined;
  return (
    `${definition.collection} exists by then, and ${mismatches.join("; ")}. Options are set only when a collection ` +
    "is created: declare those that it has, or create one under a new name."
  );
}

export async function applyCollection(
  run: Run,
  journal: Journal,
  definition: CollectionDefinition,
  earlier: CollectionRecord | null | undefined,
): Promise<Outcome> {
  const { db } = run.store;
  const { collection, options } = definition;
  const live = await readCollection(db, collection);
  const obstacle = live && whyNotAsDeclared(definition, live);
  if (obstacle) throw new Error(obstacle);

  const before = live?.rules ?? defaultRules;
  const changes = rulesToChange(rulesIn(definition), before);
  // Noted first, and what an earlier attempt noted stands, since a retry finds the change already made.
  const replaced = {
    ...Object.fromEntries(Object.keys(changes).map((name) => [name, fieldOf(before, name)])),
    ...replacedRules(earlier),
  };
  const record: CollectionRecord = {
    ...collectionRecordOf(definition),
    created: !live || earlier?.created === true,
    replaced: Object.keys(replaced).length > 0 ? new Binary(BSON.serialize(replaced)) : undefined,
  };
  await journal.note({ collection: record });

  if (live) await setRules(run, collection, changes);
  else {
    try {
      await run.lease.renew();
      await db.command({ create: collection, ...options, ...changes, writeConcern: { w: "majority" } });
    } catch (error) {
      // A service's first insert created it a moment ago, so it is not ours.
      if (hasCode(error, ServerCode.namespaceExists)) return applyCollection(run, journal, definition, null);
      throw error;
    }
  }
  return record.created || record.replaced ? "applied" : "adopted";
}

/** Puts the earlier rules back. A collection that the step created is dropped only if nothing can be lost with it. */
export async function undoCollection(run: Run, journal: Journal, record: CollectionRecord | null | undefined) {
  const { db } = run.store;
  const live = record && (await readCollection(db, record.name));
  if (!live) return;
  if (record.created) {
    const hasWriters = !run.skipWriterCheck && (await liveWriters(run.store)).length > 0;
    if (!hasWriters && !(await db.collection(record.name).findOne({}, { projection: { _id: 1 } }))) {
      await run.lease.renew();
      await db.dropCollection(record.name);
      return;
    }
    run.log(
      `${journal.id}: ${record.name} stays, as ${hasWriters ? "a service may write to it" : "it has documents"}.`,
    );
  }
  await setRules(run, record.name, rulesToChange(replacedRules(record), live.rules));
}

async function setRules({ store, lease }: Run, collection: string, rules: Rules): Promise<void> {
  if (Object.keys(rules).length === 0) return;
  await lease.renew();
  await store.db.command({ collMod: collection, ...rules, writeConcern: { w: "majority" } });
}

// Changes an index's TTL or whether it is hidden, in place.
import { Binary, BSON } from "mongodb";
import { decodeExactly, entriesOf, fieldOf, type OrderedDocument, plainNumber } from "../documents.ts";
import type { IndexDefinition, ModifyIndexDefinition } from "../files/definition.ts";
import type { Run } from "../run/context.ts";
import type { Journal } from "../run/journal.ts";
import type { Step } from "../run/steps.ts";
import { type IndexSettings, type Outcome, readRecords } from "../state/store.ts";
import { serverNameOf, settingsOf } from "./expected.ts";
import { isShorter, ttlOf } from "./expiry.ts";
import { findIndex, type IndexShape, type LiveIndex } from "./live.ts";
import { IndexOperations } from "./operations.ts";

/** What the step sets: the file's options, or on a down what they replaced. A TTL of `undefined` removes the TTL. */
export function wantedSettings({ action, record }: Step, { options }: ModifyIndexDefinition): IndexSettings {
  if (action === "up") return options;
  const original = originalIn(record?.index?.original);
  return original ? settingsOf(original, options) : {};
}

export function whyNotModifiable(
  step: Step,
  definition: ModifyIndexDefinition,
  live: LiveIndex | undefined,
): string | undefined {
  const { collection, name, options } = definition;
  if (step.action === "down") {
    const isRebuilt = live?.options.unique && removesTtl(wantedSettings(step, definition), live);
    return isRebuilt
      ? `the server cannot take the TTL off ${name} in place, and rebuilding a unique index would let duplicates in.`
      : undefined;
  }
  if (!live) return `${collection} has no index named "${name}".`;
  if (options.expireAfterSeconds === undefined) return undefined;
  const [[field, type] = [""], ...others] = entriesOf(live.key);
  if (others.length === 0 && typeof plainNumber(type) === "number" && !field.endsWith("$**")) return undefined;
  return `the server cannot give ${name} a TTL, which needs an ascending or descending index on one field.`;
}

export async function modifyIndex(
  run: Run,
  journal: Journal,
  step: Step,
  definition: ModifyIndexDefinition,
): Promise<Outcome> {
  const { collection, name: declaredName, options } = definition;
  const name = journal.index?.name ?? serverNameOf(await readRecords(run.store), collection, declaredName);
  const live = await findIndex(run.store.db, collection, name);
  const obstacle = whyNotModifiable(step, definition, live);
  if (obstacle || !live) throw new Error(obstacle);

  const differs = JSON.stringify(settingsOf(live, options)) !== JSON.stringify(settingsOf({ options }, options));
  const changed = differs || journal.index?.changed === true;
  // Noted first and only once, since a retry finds the new values in place.
  const original = journal.index?.original ?? new Binary(BSON.serialize({ key: live.key, options: live.options }));
  await journal.noteIndex({ collection, declaredName, name, changed, settings: options, original });
  if (differs) await setInPlace(run, step, collection, live, options);
  return changed ? "applied" : "adopted";
}

export async function undoModifyIndex(
  run: Run,
  journal: Journal,
  step: Step,
  definition: ModifyIndexDefinition,
): Promise<void> {
  const original = originalIn(journal.index?.original);
  if (!original || !journal.index?.changed) return;
  const { collection, name } = journal.index;
  const live = await findIndex(run.store.db, collection, name);
  const wanted = wantedSettings(step, definition);
  if (live && !removesTtl(wanted, live)) return setInPlace(run, step, collection, live, wanted);

  // The server cannot take a TTL off an index. If the index is missing, a killed runner got as far as dropping it.
  if (ttlOf(original) !== undefined || !("expireAfterSeconds" in wanted)) return;
  await run.lease.renew();
  if (live) await run.store.db.command({ dropIndexes: collection, index: name });
  const rebuilt = { kind: "dropIndex", collection, name, ...original } as IndexDefinition;
  await new IndexOperations(run, journal, rebuilt).undoDrop();
}

async function setInPlace(run: Run, step: Step, collection: string, live: LiveIndex, settings: IndexSettings) {
  if (isShorter(settings.expireAfterSeconds, ttlOf(live)) && !step.expiry) {
    throw new Error(`this shortens the TTL of ${live.name}, which the run did not foresee. Run again for the plan.`);
  }
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  if (given.length === 0) return;
  await run.lease.renew();
  await run.store.db.command({
    collMod: collection,
    index: { name: live.name, ...Object.fromEntries(given) },
    writeConcern: { w: "majority" },
  });
}

function removesTtl(wanted: IndexSettings, live: LiveIndex): boolean {
  return "expireAfterSeconds" in wanted && wanted.expireAfterSeconds === undefined && ttlOf(live) !== undefined;
}

function originalIn(bytes: Binary | undefined): Omit<IndexShape, "name"> | undefined {
  if (!bytes) return undefined;
  const original = decodeExactly(bytes.value());
  const options = Object.fromEntries(entriesOf(fieldOf(original, "options")));
  return { key: fieldOf(original, "key") as OrderedDocument, options };
}

// What `plan` says of the steps that change indexes and collections.
import type { Db } from "mongodb";
import { defaultRules, readCollection, rulesIn, rulesToChange } from "../collections/live.ts";
import { replacedRules } from "../collections/operations.ts";
import { entriesOf, toExtendedJson } from "../documents.ts";
import type { CollectionDefinition, IndexDefinition, ModifyIndexDefinition } from "../files/definition.ts";
import { shorten } from "../format.ts";
import { isAsDeclared } from "../indexes/compare.ts";
import { duplicatesOf } from "../indexes/duplicates.ts";
import { describeIndex, listIndexes } from "../indexes/live.ts";
import { wantedSettings } from "../indexes/modify.ts";
import { usageOf } from "../indexes/usage.ts";
import type { Effect, PlannedStep } from "./plan.ts";
import type { Step } from "./steps.ts";
import type { Situation } from "./token.ts";

export async function indexEffect(
  { store: { db }, server }: Situation,
  { action, record }: Step,
  definition: IndexDefinition,
): Promise<Effect> {
  const { collection, name, options } = definition;
  const live = await listIndexes(db, collection);
  const equal = live.find((index) => isAsDeclared(definition, index));
  const rival = live.find((index) => index.name === name && !isAsDeclared(definition, index));
  const warnings = rival ? [`It conflicts with ${describeIndex(rival)}.`] : [];

  if ((definition.kind === "createIndex") !== (action === "up")) {
    const found = rival ?? equal;
    const usage = found && (await usageOf(db, server, collection, found.name));
    return { summary: `drops ${name} on ${collection}${found ? "" : ", if it is there"}`, usage, warnings };
  }
  if (action === "down" && !record?.index?.changed) return { summary: `changes nothing, as ${name} was not there` };
  if (equal?.ready) return { summary: `finds ${equal.name} on ${collection} there already` };
  if (options?.expireAfterSeconds !== undefined) warnings.push("The server will delete documents as they expire.");
  return {
    summary: `builds ${describeIndex(definition)} on ${collection}`,
    documents: await db.collection(collection).estimatedDocumentCount(),
    duplicates: options?.unique ? await duplicatesOf(db, definition) : undefined,
    warnings,
  };
}

export function modifyIndexEffect(step: Step, definition: ModifyIndexDefinition): Effect {
  const index = `${definition.name} on ${definition.collection}`;
  const settings = Object.entries(wantedSettings(step, definition));
  if (settings.some(([, value]) => value === undefined)) return { summary: `rebuilds ${index} without its TTL` };
  return {
    summary: `sets ${toExtendedJson(Object.fromEntries(settings))} for ${index}`,
    warnings: step.expiry ? ["The server will delete documents as they expire."] : [],
  };
}

export async function collectionEffect(
  db: Db,
  { action, record }: Step,
  definition: CollectionDefinition,
): Promise<Effect> {
  const { collection, options } = definition;
  const live = await readCollection(db, collection);
  if (action === "up" && !live)
    return { summary: `creates ${collection}${options ? ` ${toExtendedJson(options)}` : ""}` };
  if (action === "down" && record?.collection?.created) {
    return { summary: `drops ${collection} if it is empty and no service is writing, and else takes its rules off` };
  }
  const current = live?.rules ?? defaultRules;
  const changes = rulesToChange(action === "up" ? rulesIn(definition) : replacedRules(record?.collection), current);
  if (Object.keys(changes).length === 0) return { summary: `finds ${collection} as declared already` };

  const { validator, validationLevel, validationAction } = { ...current, ...changes };
  const invalid = validationLevel === "off" ? undefined : await invalidIn(db, collection, validator);
  const blocksUpdates = invalid?.documents && validationLevel === "strict" && validationAction === "error";
  return {
    summary: `sets ${Object.keys(changes).join(", ")} of ${collection}`,
    invalid,
    warnings: blocksUpdates
      ? ['The server will refuse an update that leaves one of them invalid. "validationLevel": "moderate" allows it.']
      : [],
  };
}

async function invalidIn(db: Db, name: string, validator: object): Promise<PlannedStep["invalid"]> {
  if (entriesOf(validator).length === 0) return undefined;
  const [collection, failing] = [db.collection(name), { $nor: [validator] }];
  const examples = await collection.find(failing, { limit: 3 }).toArray();
  return {
    documents: await collection.countDocuments(failing),
    examples: examples.map(({ _id, ...fields }) => ({
      _id: toExtendedJson(_id),
      value: shorten(toExtendedJson(fields)),
    })),
  };
}

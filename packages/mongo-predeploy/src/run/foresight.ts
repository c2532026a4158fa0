// Follows the indexes through a run's steps, since what an index step does depends on what it finds.
import { entriesOf } from "../documents.ts";
import { Refusal } from "../errors.ts";
import { type IndexDefinition, isIndexDefinition, type ModifyIndexDefinition } from "../files/definition.ts";
import { isAsDeclared } from "../indexes/compare.ts";
import { serverNameOf } from "../indexes/expected.ts";
import { isShorter, ttlOf } from "../indexes/expiry.ts";
import { type LiveIndex, listIndexes, withOptions } from "../indexes/live.ts";
import { wantedSettings, whyNotModifiable } from "../indexes/modify.ts";
import { hello } from "../state/cluster.ts";
import { describeCollection } from "../state/collections.ts";
import type { Records, Store } from "../state/store.ts";
import { isKept, type Step } from "./steps.ts";

/** By name, and also by the declared name of one that a step of this run adopts. */
type Indexes = Map<string, LiveIndex>;

interface Transition {
  before?: LiveIndex;
  after?: LiveIndex;
}

/** Marks each step that starts or shortens a TTL, and refuses a `modifyIndex` that the server would. */
export async function foresee({ db }: Store, records: Records, steps: Step[]): Promise<Step[]> {
  const matters = ({ migration: { definition } }: Step): boolean =>
    definition.kind === "modifyIndex" || (isIndexDefinition(definition) && ttlOf(definition) !== undefined);
  if (!steps.some(matters)) return steps;

  const clockOffsetMilliseconds = (await hello(db)).localTime.getTime() - Date.now();
  const collections = new Map<string, Indexes>();
  const foreseen: Step[] = [];
  let followsScript = false;
  for (const step of steps) {
    const { definition } = step.migration;
    followsScript ||= definition.kind === "script";
    const acts = ["up", "down"].includes(step.action) && !isKept(step);
    if (!acts || !(isIndexDefinition(definition) || definition.kind === "modifyIndex")) {
      foreseen.push(step);
      continue;
    }
    const { collection } = definition;
    const indexes =
      collections.get(collection) ?? new Map((await listIndexes(db, collection)).map((index) => [index.name, index]));
    collections.set(collection, indexes);

    const name = step.record?.index?.name ?? serverNameOf(records, collection, definition.name);
    // A script may build the index, so after one a missing index is found out only when its turn comes.
    if (definition.kind === "modifyIndex" && (indexes.has(name) || !followsScript)) {
      const obstacle = whyNotModifiable(step, definition, indexes.get(name));
      if (obstacle) throw new Refusal(`${step.migration.path}: ${obstacle}`);
    }
    const { before, after } = transitionOf(step, definition, indexes, name);
    if (after) indexes.set(name, after);
    else indexes.delete(name);

    const [seconds, previousSeconds] = [ttlOf(after), ttlOf(before)];
    // A time series expires whole buckets, and has no `_id` by which a document could be saved.
    const expires =
      after &&
      isShorter(seconds, previousSeconds) &&
      entriesOf(after.key).length === 1 &&
      (await describeCollection(db, collection))?.type !== "timeseries";
    foreseen.push(
      expires
        ? { ...step, expiry: { collection, index: after, seconds, previousSeconds, clockOffsetMilliseconds } }
        : step,
    );
  }
  return foreseen;
}

function transitionOf(
  step: Step,
  definition: IndexDefinition | ModifyIndexDefinition,
  indexes: Indexes,
  name: string,
): Transition {
  const before = indexes.get(name);
  if (definition.kind === "modifyIndex") {
    return { before, after: before && withOptions(before, wantedSettings(step, definition)) };
  }
  const undoesNothing = step.action === "down" && !step.record?.index?.changed;
  if (undoesNothing) return { before, after: before };
  if ((definition.kind === "createIndex") !== (step.action === "up")) return { before };

  // An index that is in the way is adopted or fails the step. Either way no new TTL begins.
  const sameButForTtl = (index: LiveIndex): boolean =>
    isAsDeclared(definition, withOptions(index, { expireAfterSeconds: ttlOf(definition) }));
  const found = before ?? [...indexes.values()].find(sameButForTtl);
  return {
    before: found,
    after: found ?? { name, key: definition.key, options: definition.options ?? {}, ready: true },
  };
}

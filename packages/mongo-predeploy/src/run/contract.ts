// A contract step has `unusedSince`. It removes what only older releases use, while the newer ones go on serving.
import { editing } from "../data/change.ts";
import { copyingBack, whyNotCopied } from "../data/copies.ts";
import { type Restored, restoreDocuments } from "../data/restore.ts";
import { walk } from "../data/walker.ts";
import { Refusal } from "../errors.ts";
import { copiesOf, unusedSinceOf } from "../files/definition.ts";
import type { Store } from "../state/store.ts";
import type { Run } from "./context.ts";
import type { Journal } from "./journal.ts";
import { changeOf, isKept, type Step } from "./steps.ts";
import { type Tolerated, waitForWriters } from "./waiting.ts";

/** Which releases may serve during the step. `undefined` where the step does not depend on that. */
export function toleratedBy(step: Step): Tolerated | undefined {
  const { id, version, definition } = step.migration;
  const from = unusedSinceOf(definition);
  if (from === undefined) return undefined;
  if (step.action === "up") return { from, reason: `${id} needs every writer at schema version ${from} or later.` };
  if (step.action !== "down" || isKept(step) || copiesOf(definition).length === 0) return undefined;
  // A release that has the step no longer knows the old field, so its writes would leave the restored value stale.
  return { from: 0, below: version, reason: `Undoing ${id} needs every writer below schema version ${version}.` };
}

/** An empty collection needs no proof of who is writing, so a new database migrates by itself. */
export async function waitForReleases(run: Run, step: Step): Promise<void> {
  const tolerated = toleratedBy(step);
  const { definition } = step.migration;
  if (!tolerated || definition.kind === "script") return;
  const affected = await run.store.db
    .collection(definition.collection)
    .findOne(changeOf(step)?.filter ?? {}, { projection: { _id: 1 } });
  await waitForWriters(run, affected && step.action === "up" ? "must know" : "if known", tolerated);
}

export async function refuseMissingCopies({ db }: Store, step: Step): Promise<void> {
  const change = changeOf(step);
  const obstacle = change && (await whyNotCopied(db, change));
  if (obstacle) throw new Refusal(`${step.migration.id}: ${obstacle}`);
}

/**
 * Records that older releases may not start, and only then reads the writers' list again. A service enters the list
 * and only then reads the records, so of a step and an old release that start together, one always sees the other.
 */
export async function shutOutOlderReleases(run: Run, journal: Journal, step: Step): Promise<void> {
  const { definition } = step.migration;
  const unusedSince = unusedSinceOf(definition);
  if (unusedSince === undefined || definition.kind === "script") return;
  const runs = [...new Set([journal.work.run, ...(step.record?.contract?.runs ?? [])])];
  await journal.note({ contract: { unusedSince, collection: definition.collection, runs } });
  await waitForReleases(run, step);
}

/** Puts back what a `compensate` with `unusedSince` took, and keeps what services have written since. */
export async function restoreContract(run: Run, journal: Journal, step: Step): Promise<Restored> {
  const { definition } = step.migration;
  const copies = copiesOf(definition);
  await waitForReleases(run, step);
  let documents = 0;
  for (const savedRun of step.record?.contract?.runs ?? []) {
    documents += (await restoreDocuments(run, journal, savedRun, copies.length > 0 ? "skip" : "merge")).documents;
  }
  if (definition.kind !== "compensate") return { documents };

  // In a document that was written or created since, the saved value is out of date and the copy is current.
  for (const [field, copy] of copies.slice(journal.work.walks)) {
    await walk(run, journal, editing(definition.collection, copyingBack(field, copy)), false);
  }
  return { documents };
}

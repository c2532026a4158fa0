// Takes one step, and records how it went.
import { applyCollection, collectionRecordOf, undoCollection } from "../collections/operations.ts";
import { type Restored, restoreDocuments } from "../data/restore.ts";
import { runScript } from "../data/scripts.ts";
import { describeFailure } from "../data/validators.ts";
import { walk } from "../data/walker.ts";
import { isFailover, MigrationFailure } from "../errors.ts";
import { isIndexDefinition } from "../files/definition.ts";
import { count, duration } from "../format.ts";
import { serverNameOf } from "../indexes/expected.ts";
import { expiring } from "../indexes/expiry.ts";
import { modifyIndex, undoModifyIndex } from "../indexes/modify.ts";
import { IndexOperations, indexRecordOf } from "../indexes/operations.ts";
import { isStandalone } from "../state/cluster.ts";
import { describeCollection, ensureCollection } from "../state/collections.ts";
import { LeaseLost } from "../state/lease.ts";
import { type Action, type Outcome, readRecords } from "../state/store.ts";
import type { Consent } from "./consent.ts";
import type { Run } from "./context.ts";
import { restoreContract, shutOutOlderReleases, waitForReleases } from "./contract.ts";
import { Journal, workFromStart } from "./journal.ts";
import { refuseMisspeltStep } from "./preflight.ts";
import { changeOf, isKept, isLossy, needsDowntime, type Step } from "./steps.ts";
import { countOf } from "./token.ts";
import { waitForWriters } from "./waiting.ts";

export interface StepResult extends Partial<Restored> {
  id: string;
  action: Action;
  outcome?: Outcome;
  durationMs: number;
}

type Effect = Omit<StepResult, "id" | "action" | "durationMs">;

export async function perform(run: Run, consent: Consent, step: Step): Promise<StepResult> {
  const { action, migration } = step;
  await refuseMisspeltStep(run.store, step);
  await waitForReleases(run, step);
  const hasWork = !isLossy(step) || (await consent.renew(step));
  if (hasWork && isLossy(step)) await ensureCollection(run.store.saved);
  // Without a transaction, a killed restore may have put back documents that it has not yet marked as back. A rerun
  // would then undo what a service did to them meanwhile, such as deleting one again.
  // A contract step's restore is made to run beside services, which do not use what it puts back.
  if (action === "restore" && !step.record?.contract) {
    await waitForWriters(run, isStandalone(run.server) ? "must know" : "if known");
  }

  const journal = new Journal(run, step);
  run.log(`${migration.id}: ${action}`);
  await journal.begin();
  try {
    const effect = await effectOf(run, journal, step, hasWork);
    const { durationMs } = await journal.finish(effect.outcome, effect.documents);
    const size = effect.documents === undefined ? "" : `, ${count(effect.documents, "document")}`;
    run.log(`${migration.id}: ${effect.outcome ?? endings[action]}${size}, ${duration(durationMs)}`);
    return { id: migration.id, action, ...effect, durationMs };
  } catch (error) {
    if (error instanceof LeaseLost || isFailover(error) || run.signal.aborted) throw error;
    // If this finds the lease gone, the error came from the takeover and is not the migration's.
    await journal.fail(describeFailure(error)).catch((second) => {
      if (second instanceof LeaseLost) throw second;
    });
    throw new MigrationFailure(`${migration.id} failed: ${describeFailure(error)}`, { cause: error });
  }
}

const endings: Partial<Record<Action, string>> = {
  down: "rolled back",
  supersede: "superseded",
  sweep: "swept",
  restore: "restored",
};

async function effectOf(run: Run, journal: Journal, step: Step, hasWork: boolean): Promise<Effect> {
  const { action, migration, record } = step;
  const { definition } = migration;
  const outcome = action === "up" ? "applied" : undefined;

  if (action === "supersede") return {};
  if (isKept(step)) return { outcome: "kept" };
  if (action === "up" || action === "baseline") await shutOutOlderReleases(run, journal, step);
  if (action === "baseline") return adopt(run, journal, step);
  if (action === "restore") {
    // An unfinished step has to start over, since documents behind its checkpoint are about to need it again.
    if (record?.work) await journal.note({ work: { ...record.work, ...workFromStart() } });
    return record?.contract
      ? restoreContract(run, journal, step)
      : restoreDocuments(run, journal, record?.savedRun ?? "");
  }
  if (action === "down" && definition.kind === "compensate") return restoreContract(run, journal, step);

  if (definition.kind === "collection") {
    if (action === "up") return { outcome: await applyCollection(run, journal, definition, record?.collection) };
    await undoCollection(run, journal, record?.collection);
    return {};
  }
  if (definition.kind === "modifyIndex") {
    const expired = await expire(run, journal, step, hasWork);
    if (action === "up") return { outcome: await modifyIndex(run, journal, step, definition), ...expired };
    await undoModifyIndex(run, journal, step, definition);
    return expired;
  }
  if (isIndexDefinition(definition)) {
    const expired = await expire(run, journal, step, hasWork);
    const index = new IndexOperations(run, journal, definition);
    const creates = definition.kind === "createIndex";
    if (action === "up") return { outcome: await (creates ? index.create() : index.drop()), ...expired };
    await (creates ? index.undoCreate() : index.undoDrop());
    return expired;
  }
  if (definition.kind === "script") {
    await runScript(run, journal, migration, action === "up" ? "up" : "down");
    return { outcome, documents: journal.work.changed };
  }

  const change = changeOf(step);
  if (!change) return { outcome: "noop" };
  if (needsDowntime(step)) await journal.markLossy(change.collection);
  if (!(await describeCollection(run.store.db, change.collection))) {
    run.log(`${migration.id}: there is no collection named ${change.collection}, so there is nothing to change.`);
  } else if (isLossy(step) ? hasWork : journal.work.walks === 0) {
    await walk(run, journal, change, isLossy(step));
  }
  // No writer that is left uses what the step takes, so nothing may match now. If something does, the next run walks again.
  const left = isLossy(step) && (await countOf(run.store, step));
  if (left) throw new Error(`${count(left, "document")} came to match while it ran, so something is still writing.`);
  return { outcome, documents: journal.work.changed };
}

/** Records what the file declares as being there already, so that drift from it shows. */
async function adopt(run: Run, journal: Journal, { migration: { definition } }: Step): Promise<Effect> {
  if (isIndexDefinition(definition)) await journal.noteIndex(indexRecordOf(definition));
  if (definition.kind === "collection") await journal.note({ collection: collectionRecordOf(definition) });
  if (definition.kind === "modifyIndex") {
    const name = serverNameOf(await readRecords(run.store), definition.collection, definition.name);
    await journal.noteIndex(indexRecordOf(definition, { name, settings: definition.options }));
  }
  return { outcome: "adopted" };
}

/** Saves and deletes the documents that a new TTL would have the server delete at once. */
async function expire(run: Run, journal: Journal, { expiry }: Step, hasWork: boolean): Promise<Effect> {
  if (expiry && hasWork) {
    await journal.note({ expiry: { collection: expiry.collection, name: expiry.index.name, seconds: expiry.seconds } });
    await walk(run, journal, expiring(expiry), true);
  }
  return journal.work.changed > 0 ? { documents: journal.work.changed } : {};
}

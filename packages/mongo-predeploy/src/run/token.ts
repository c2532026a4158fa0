// The token that confirms a lossy run, such as `lose-1200-3f9a61c04be7`.
import { sha256 } from "../files/checksum.ts";
import { fingerprintOf, type Hello, isSharded } from "../state/cluster.ts";
import type { MigrationRecord, Records, Store } from "../state/store.ts";
import { changeOf, isLossy, type Step } from "./steps.ts";

/** The steps that a run is about to take, and where. */
export interface Situation {
  store: Store;
  server: Hello;
  records: Records;
  steps: Step[];
}

/** How many documents a lossy step takes from. Null for a script, which cannot be counted without running it. */
export type Count = number | null;

export async function countOf({ db }: Store, step: Step): Promise<Count> {
  const change = changeOf(step);
  return change ? db.collection(change.collection).countDocuments(change.filter) : null;
}

/** It carries the counts, one for each lossy step, so that it stays good while they move a little. */
export function tokenFor(situation: Situation, counts: Count[]): string {
  const steps = situation.steps.map((step) => keyOf(situation, step));
  const history = [...situation.records.values()].map(finishedTimes).filter((times) => times.length > 0);
  const digest = sha256(JSON.stringify([steps, history, counts])).slice(0, 12);
  return ["lose", ...counts.map((count) => count ?? "x"), digest].join("-");
}

/** The counts that the token confirms, if it was made for this situation. */
export function countsIn(situation: Situation, token: string): Count[] | undefined {
  const counts = token
    .split("-")
    .slice(1, -1)
    .map((part) => (part === "x" ? null : Number(part)));
  const fits = counts.length === situation.steps.filter(isLossy).length && tokenFor(situation, counts) === token;
  return fits ? counts : undefined;
}

/** Names one step on one database. It holds across retries, and never again once the step is finished. */
export function keyOf({ store, server }: Situation, { action, migration, record }: Step): string {
  const cluster = isSharded(server) ? "sharded" : fingerprintOf(server);
  const place = [store.db.databaseName, store.prefix, cluster];
  return sha256(JSON.stringify([place, action, migration.checksum, finishedTimes(record)]));
}

function finishedTimes(record: MigrationRecord | undefined): Date[] {
  const finished = record?.history.filter(({ action, outcome }) => outcome !== "failed" && action !== "sweep");
  return finished?.map(({ at }) => at) ?? [];
}

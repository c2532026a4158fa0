import { parseJson } from "../common/exact-json.ts";
import { type Branch, placeAt } from "../domain/branches.ts";
import type { Binding, Fact, SteeringReceipt } from "../domain/facts.ts";
import type { Interrupt } from "../domain/interrupt.ts";
import { Transcript } from "../domain/transcript.ts";
import { type Entry, positionOf, type RunEnd } from "./entry.ts";
import { openingMessage } from "./turn-builder.ts";

/** In characters. A checkpoint shares its entry with the user's message, and both must fit in one document. */
const LARGEST_CHECKPOINT = 2_000_000;
const LEAST_UNFOLDED = 1_000_000;
const RUN_ID_CHARACTERS = 40;

export interface LatestRun {
  id: string;
  /** The id of the entry that opened it. */
  recordId: string;
  lastSequence: number;
  /** The replica that last wrote for it. */
  holder: string;
  parked?: boolean;
  ended?: RunEnd;
}

/** A conversation as of one entry. It never changes: `advance` gives a new one. */
export interface Conversation {
  key: string;
  /** The number of the last entry, or 0. */
  head: number;
  /** Who wrote that entry. */
  headBy?: string;
  /** That entry's `rewrite`. */
  rewrite?: string;
  binding?: Binding;
  transcript: Transcript;
  interrupt?: Interrupt;
  latestRun?: LatestRun;
  runIds: ReadonlySet<string>;
  /** By the id that the request's run would have had. */
  steered: ReadonlyMap<string, SteeringReceipt>;
  /** Since the last clear, oldest first. `transcript` is that of the last. */
  branches: readonly Branch[];
  /** The characters of facts since the last checkpoint or clear, which a replica must read to load it afresh. */
  unfolded: number;
}

export function emptyConversation(key: string): Conversation {
  return {
    key,
    head: 0,
    transcript: new Transcript(),
    runIds: new Set(),
    steered: new Map(),
    branches: [],
    unfolded: 0,
  };
}

/** The run that holds the lease, if any does. */
export function liveRunOf({ latestRun }: Conversation): LatestRun | undefined {
  return latestRun?.ended ? undefined : latestRun;
}

/** What the run with this record paused on, if its conversation still waits for the answer. */
export function pendingInterrupt(
  { latestRun, interrupt }: Conversation,
  { _id }: Pick<Entry, "_id">,
): Interrupt | undefined {
  return latestRun?.recordId === _id ? interrupt : undefined;
}

/** Whether the conversation's state can be folded from this entry on, without those before it. */
export function isSelfContained({ facts = "" }: Entry): boolean {
  return facts.startsWith('[{"kind":"checkpoint"') || facts.startsWith('[{"kind":"cleared"');
}

/**
 * A checkpoint, if most of what a load would read is no longer needed: summarized messages and finished subagents.
 * The ratio keeps checkpoints to a quarter of what is stored.
 */
export function dueCheckpoint({ binding, transcript, runIds, steered, branches, unfolded }: Conversation): Fact[] {
  const size = transcript.size + (runIds.size + 4 * steered.size + 2 * branches.length) * RUN_ID_CHARACTERS;
  if (unfolded < Math.max(LEAST_UNFOLDED, 4 * size) || size > LARGEST_CHECKPOINT) return [];
  return [
    {
      kind: "checkpoint",
      binding,
      transcript: transcript.stored(),
      runIds: [...runIds],
      steered: [...steered],
      branches,
    },
  ];
}

/** The transcript at an earlier place, and what had to be read to get it. */
export type Past = Pick<Conversation, "transcript" | "unfolded">;

/** `past` is what a branch among `entries` goes back to. The transcript is wrong from any branch that it is not for. */
export function advance(before: Conversation, entries: readonly Entry[], past?: Past): Conversation {
  if (entries.length === 0) return before;
  const next = {
    ...before,
    transcript: new Transcript(before.transcript),
    runIds: new Set(before.runIds),
    steered: new Map(before.steered),
  };
  for (const { _id, by, rewrite, run_id, last, parked, ended, facts } of entries) {
    next.head = positionOf(_id).number;
    next.headBy = by;
    next.rewrite = rewrite;
    const progress = { lastSequence: last ?? 0, holder: by, parked, ended };
    if (run_id) {
      next.latestRun = { id: run_id, recordId: _id, ...progress };
      next.runIds.add(run_id);
      next.interrupt = undefined;
    } else if (next.latestRun && !next.latestRun.ended) next.latestRun = { ...next.latestRun, ...progress };
    if (!facts) continue;
    next.unfolded += facts.length;
    const parsed = parseJson(facts) as Fact[];
    for (const [index, fact] of parsed.entries()) {
      if (fact.kind === "steered" && next.latestRun)
        next.steered.set(fact.id, { runId: next.latestRun.id, digest: fact.digest });
      if (fact.kind === "bound") next.binding = fact.binding;
      else if (fact.kind === "paused") next.interrupt = fact.interrupt;
      else if (fact.kind === "branched") {
        const [at, turn] = [placeAt(next.head, index), placeAt(next.head, parsed.findIndex(openingMessage))];
        next.branches = [...next.branches, { from: fact.from, at, turn }];
        next.transcript = next.transcript.rewoundTo(past?.transcript ?? new Transcript());
        next.unfolded = Math.max(next.unfolded, past?.unfolded ?? 0);
      } else if (fact.kind === "checkpoint") {
        const runIds = new Set([...fact.runIds, ...next.runIds]);
        Object.assign(next, {
          binding: fact.binding,
          transcript: new Transcript(fact.transcript),
          runIds,
          steered: new Map(fact.steered),
          branches: fact.branches ?? [],
          unfolded: 0,
        });
      } else if (fact.kind !== "cleared") next.transcript.apply(fact);
      else {
        const wiped = { transcript: new Transcript(), interrupt: undefined, latestRun: undefined, unfolded: 0 };
        Object.assign(next, wiped, { binding: fact.binding, branches: [] });
      }
    }
  }
  return next;
}

/** True if nothing was said since it began or was cleared. Imported history has no pin until its first turn. */
export const isBlank = ({ binding, transcript }: Conversation): boolean =>
  !binding?.pin && transcript.messages().length === 0;

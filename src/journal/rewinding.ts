// Folds a conversation whose transcript goes back to an earlier place.
import { type Place, pathTo } from "../domain/branches.ts";
import { type Fact, isTranscriptFact } from "../domain/facts.ts";
import { Transcript } from "../domain/transcript.ts";
import { advance, type Conversation, type Past } from "./conversation.ts";
import type { Entry } from "./entry.ts";
import { type Finder, factsOf, readBackward } from "./reading.ts";

/** The transcript as it was just before `place`. Like any load, this reads back only as far as a checkpoint. */
export async function pastAt(journal: Finder, { key, branches }: Conversation, place: Place): Promise<Past> {
  const newestFirst: Fact[][] = [];
  let transcript = new Transcript();
  let unfolded = 0;
  for await (const { entry, facts } of readBackward(journal, key, pathTo(branches, place), ["facts"])) {
    const [first] = facts;
    newestFirst.push(facts);
    unfolded += entry.facts?.length ?? 0;
    if (first?.kind === "checkpoint") transcript = new Transcript(first.transcript);
    if (first?.kind === "checkpoint" || first?.kind === "cleared") break;
  }
  for (const fact of newestFirst.reverse().flat()) if (isTranscriptFact(fact)) transcript.apply(fact);
  return { transcript, unfolded };
}

function branchIn(entry: Entry | undefined): Place | undefined {
  // Nearly all entries have none, and are spared the parsing.
  if (!entry?.facts?.includes('{"kind":"branched"')) return undefined;
  return factsOf(entry).find((fact) => fact.kind === "branched")?.from;
}

/** As `advance`. Only the last branch among `entries` decides the transcript, so only its past is read. */
export async function advanceThroughBranches(
  journal: Finder,
  before: Conversation,
  entries: readonly Entry[],
): Promise<Conversation> {
  const last = entries.findLastIndex((entry) => branchIn(entry) !== undefined);
  const from = branchIn(entries[last]);
  if (from === undefined) return advance(before, entries);
  const left = advance(before, entries.slice(0, last));
  return advance(left, entries.slice(last), await pastAt(journal, left, from));
}

// A conversation for people to read, a page of turns at a time. It is as of one entry, so a stream can carry on from it.
import { endThrough, type Place, pathTo, placeAt, placeOf, turnIdOf, versionsOf } from "../domain/branches.ts";
import type { Fact } from "../domain/facts.ts";
import { viewInterrupt } from "../domain/interrupt.ts";
import type { History, TurnView } from "../domain/views.ts";
import { type Conversation, liveRunOf } from "./conversation.ts";
import type { Entry } from "./entry.ts";
import type { Journal } from "./journal.ts";
import { eventsOf } from "./packed-events.ts";
import { ENTRIES_AT_ONCE, readBackward, type Slice } from "./reading.ts";
import { isPartyTo, type RunRecord, type RunRecords } from "./records.ts";
import { openingMessage, TurnBuilder } from "./turn-builder.ts";

const ENTRIES_PER_TURN = 4;
/** A page ends early, after the turn that takes it past this size. */
export const HISTORY_PAGE_CHARACTERS = 8_000_000;
const FIELDS = ["facts", "events", "last", "run_id", "ended", "created_at"] as (keyof Entry)[];

/** The facts of one entry that belong to one turn. An entry may end a turn and begin the next, or import several. */
interface Stretch {
  facts: Fact[];
  /** Set if the first fact begins a turn. */
  turnId?: string;
  /** Set on the last stretch of an entry, which its events and its run belong to. */
  entry?: Entry & Partial<Pick<RunRecord, "created_at">>;
}

/** From the end of the slice to its start. */
function* stretchesOf({ entry, facts, from, isTail }: Slice): Generator<Stretch> {
  let own = isTail ? entry : undefined;
  for (let index = facts.length - 1; index >= 0; index--) {
    if (!openingMessage(facts[index])) continue;
    yield { facts: facts.splice(index), turnId: turnIdOf(from + index), entry: own };
    own = undefined;
  }
  yield { facts, entry: own };
}

/** From `end` back to the conversation's start or its last clear. */
async function* readBack(
  journal: Journal,
  { key, branches }: Conversation,
  end: Place,
  atOnce: number,
): AsyncGenerator<Stretch> {
  for await (const slice of readBackward(journal, key, pathTo(branches, end), FIELDS, atOnce)) {
    for (const stretch of stretchesOf(slice)) {
      if (stretch.facts.some(({ kind }) => kind === "cleared")) return;
      yield stretch;
    }
  }
}

function build(id: string, stretches: Stretch[]): TurnView {
  const [first] = stretches;
  const turn = new TurnBuilder(id, first?.facts[0], first?.entry?.created_at);
  for (const { facts, entry } of stretches) {
    if (entry?.run_id) turn.beginRun(entry.run_id);
    // A model's deltas come before its message, and the calls of a message start only once its entry is stored.
    for (const event of eventsOf(entry ?? {})) turn.addEvent(event);
    for (const fact of facts) turn.addFact(fact);
    if (entry?.ended) turn.endRun(entry.ended);
  }
  return turn.finish();
}

export async function readHistory(
  { journal, records }: { journal: Journal; records: RunRecords },
  conversation: Conversation,
  subjects: readonly string[],
  page: { before?: string; branch?: string; limit: number },
): Promise<History> {
  const { branches, head } = conversation;
  const olderEnd = page.branch ? endThrough(branches, placeOf(page.branch)) : undefined;
  const end = Math.min(page.before ? placeOf(page.before) : (olderEnd ?? Infinity), placeAt(head + 1));
  const turns: TurnView[] = [];
  let before: string | null = null;
  let stretches: Stretch[] = [];
  let [size, isFull] = [0, false];
  const atOnce = Math.min((page.limit + 8) * ENTRIES_PER_TURN, ENTRIES_AT_ONCE);
  for await (const stretch of readBack(journal, conversation, end, atOnce)) {
    size += stretch.entry?.facts?.length ?? 0;
    stretches.push(stretch);
    if (!stretch.turnId) continue;
    if (isFull) {
      before = turns[0]?.id ?? null;
      break;
    }
    const versions = versionsOf(branches, placeOf(stretch.turnId)).map(turnIdOf);
    turns.unshift({ ...build(stretch.turnId, stretches.reverse()), ...(versions.length > 1 && { versions }) });
    stretches = [];
    isFull = turns.length === page.limit || size > HISTORY_PAGE_CHARACTERS;
  }

  if (olderEnd) return { turns, before, is_latest: false, live_run: null, interrupt: null };
  const { interrupt } = conversation;
  const last = page.before ? undefined : turns.at(-1);
  // An imported pause has no run to tell of it.
  if (interrupt && last) last.status = "paused";
  const live = liveRunOf(conversation);
  const [record] = live ? await records.find({ where: { _id: live.recordId } }) : [];
  const mine = record !== undefined && subjects.some((subject) => isPartyTo(record, subject));
  return {
    turns,
    before,
    is_latest: true,
    live_run: live ? { run_id: live.id, after: live.lastSequence, mine } : null,
    interrupt: interrupt ? viewInterrupt(interrupt) : null,
  };
}

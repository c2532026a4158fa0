// A conversation is a tree that is stored as a list. Each fact follows the one before it, but for a `branched` fact,
// which follows an earlier place. So a branch costs only what is said on it, and the latest branch is the current one.

/** Where a fact stands: its entry's number, and its index among that entry's facts, as one number that sorts. */
export type Place = number;

/** More than fit in an entry. */
const FACTS_PER_ENTRY = 1_000_000;

/** A turn's id is the place of its first message. */
export const TURN_ID = /^\d{1,9}\.\d{1,6}$/;

export const placeAt = (entry: number, index = 0): Place => entry * FACTS_PER_ENTRY + index;
export const entryAt = (place: Place): number => Math.floor(place / FACTS_PER_ENTRY);
export const turnIdOf = (place: Place): string => `${entryAt(place)}.${place % FACTS_PER_ENTRY}`;

export function placeOf(turnId: string): Place {
  const [entry = 0, index] = turnId.split(".").map(Number);
  return placeAt(entry, index);
}

export interface Branch {
  /** It follows all that led up to this place: the message that it replaces, or the end of an older branch. */
  from: Place;
  /** Its `branched` fact, which is also where the branch before it ends. */
  at: Place;
  /** Its first turn. */
  turn: Place;
}

/** The facts from one place up to another, which is not included. */
export interface Span {
  from: Place;
  to: Place;
}

/** The index of the branch whose facts come just before `place`, or -1 for the trunk. */
function branchBefore(branches: readonly Branch[], place: Place): number {
  return branches.findLastIndex(({ at }) => at < place);
}

/** All that led up to `end`, newest first. */
export function pathTo(branches: readonly Branch[], end: Place): Span[] {
  const spans: Span[] = [];
  for (let to = end; ; ) {
    const branch = branches[branchBefore(branches, to)];
    spans.push({ from: branch?.at ?? placeAt(1), to });
    if (!branch) return spans;
    to = branch.from;
  }
}

/** Where the newest of the branches that pass through `turn` ends. Undefined if that is the current branch. */
export function endThrough(branches: readonly Branch[], turn: Place): Place | undefined {
  const home = branchBefore(branches, turn);
  const through = new Set<number>();
  let newest = home;
  for (const [index, { from }] of branches.entries()) {
    const parent = index > home && branchBefore(branches, from);
    if (parent === false || !(parent === home ? turn < from : through.has(parent))) continue;
    through.add(index);
    newest = index;
  }
  return branches[newest + 1]?.at;
}

/** The place that a new version of `turn` branches from. It is the same for all versions of one turn. */
export function originOf(branches: readonly Branch[], turn: Place): Place {
  return branches.find((branch) => branch.turn === turn)?.from ?? turn;
}

/** The turns that follow the same past as this one, itself included, oldest first. */
export function versionsOf(branches: readonly Branch[], turn: Place): Place[] {
  const origin = originOf(branches, turn);
  const later = branches.filter(({ from }) => from === origin).map((branch) => branch.turn);
  return branches.some(({ at }) => at === origin) ? later : [origin, ...later];
}

// A program never sees a refused call, so its history lacks it. The model must go on seeing the call and its result,
// or it would ask again. This remembers what was hidden from a reply, and puts it back wherever that reply is quoted.
import { digest } from "../../common/hash.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { Api, Item, RefusedCall } from "./api.ts";
import type { RelayHost } from "./host.ts";
import { textIn } from "./json.ts";

/** One reply of the model's, with the edits made. */
export interface Round {
  items: Item[];
  refused: RefusedCall[];
}

interface Hidden {
  /** A digest of the user's last message before the reply, which tells replies with the same words apart. */
  after: string;
  /** The replies before the last. All their calls were refused. */
  earlier: Round[];
  /** The items of the last reply that are put back, each with its place. */
  missing: [number, Item][];
  refused: RefusedCall[];
  /** The ids of the calls that the program got. */
  given: unknown[];
}

/** A reply as a request quotes it. */
interface Quote {
  start: number;
  end: number;
  items: Item[];
  after: string;
}

/** Set once anything is hidden, so that other conversations pay for no search. */
const ANY_HIDDEN = "hidden";

const short = (...parts: unknown[]): string => digest(parts, "base64url").slice(0, 22);
/** Programs trim a reply, and join its parts in their own ways. */
const squeezed = (items: readonly Item[]): string => textIn(items).replace(/\s+/g, "");
const usersWords = (message: Item): string => (message.role === "user" ? squeezed([message]) : "");

export const givenItems = ({ items, refused }: Round): Item[] =>
  items.filter((item) => !refused.some((call) => call.item === item));

/** The keys that a reply is known by: its calls, or else its text, and the id of its last item. */
function marksOf(api: Api, items: Item[]): string[] {
  const call = items.map(api.replies.readCall).find(Boolean);
  const marks = [call ? call.id : squeezed(items), items.at(-1)?.id];
  return marks.flatMap((mark) => (mark ? `hidden-in:${short(api.name, mark)}` : []));
}

export async function rememberHidden(host: RelayHost, api: Api, history: Item[], rounds: Round[]): Promise<void> {
  const last = rounds.at(-1);
  const earlier = rounds.slice(0, -1);
  if (!last || (earlier.length === 0 && last.refused.length === 0)) return;
  const given = givenItems(last);
  const calls = given.filter(api.replies.readCall);
  // After earlier replies, the program's copy has their text and reasoning mixed in, so only its calls are used.
  const fromProgram = earlier.length > 0 ? calls : given;
  const hidden: Hidden = {
    after: short(history.map(usersWords).findLast(Boolean)),
    earlier,
    missing: [...last.items.entries()].filter(([, item]) => !fromProgram.includes(item)),
    refused: last.refused,
    given: calls.flatMap((item) => [api.replies.readCall(item)?.id, item.id ?? []].flat()),
  };
  const key = `hidden:${short(hidden)}`;
  // A program may quote all that it was sent, or only the final answer.
  const marks = new Set([...marksOf(api, rounds.flatMap(givenItems)), ...marksOf(api, given)]);
  const writes: [string, unknown][] = [ANY_HIDDEN, key].flatMap((name): [string, unknown][] =>
    host.recall(name) ? [] : [[name, name === key ? hidden : 1]],
  );
  for (const mark of marks) {
    const known = (host.recall(mark) ?? []) as string[];
    if (!known.includes(key)) writes.push([mark, [...known, key]]);
  }
  await Promise.all(writes.map(([name, value]) => host.remember(name, value)));
}

function quotesIn(api: Api, history: Item[]): Quote[] {
  const quotes: Quote[] = [];
  let after = short(undefined);
  for (const [index, message] of history.entries()) {
    const items = api.requests.itemsIn(message);
    const last = quotes.at(-1);
    const words = usersWords(message);
    if (words) after = short(words);
    if (!items) continue;
    // In the Responses API each item of a reply is an entry of the history.
    if (api.name === "responses" && last?.end === index) {
      last.items.push(...items);
      last.end++;
    } else quotes.push({ start: index, end: index + 1, items: [...items], after });
  }
  return quotes;
}

/** Pairs each hidden part with one quote. Where the user's message differs, the pair must be the only one possible. */
function match(host: RelayHost, api: Api, quotes: Quote[]): Map<Quote, Hidden> {
  const candidates = new Map<string, Quote[]>();
  for (const quote of quotes) {
    const keys = marksOf(api, quote.items).flatMap((mark) => (host.recall(mark) ?? []) as string[]);
    for (const key of new Set(keys)) candidates.set(key, [...(candidates.get(key) ?? []), quote]);
  }
  const pairs = new Map<Quote, Hidden>();
  for (const isExact of [true, false]) {
    for (const [key, fitting] of candidates) {
      const hidden = host.recall(key) as Hidden | undefined;
      const free = fitting.filter((quote) => !pairs.has(quote));
      const quote = isExact ? free.find(({ after }) => after === hidden?.after) : free.length === 1 && free[0];
      if (!quote || !hidden) continue;
      pairs.set(quote, hidden);
      candidates.delete(key);
    }
  }
  return pairs;
}

/** A reply whose calls were all refused, and their results, as messages. */
export function refusedRound({ requests }: Api, { items, refused }: Round, body: JsonObject): Item[] {
  return [...requests.asHistory(items, body), ...requests.withResults(refused)];
}

function restored(api: Api, quoted: Item[], hidden: Hidden, body: JsonObject): Item[] {
  const { earlier, missing, given } = hidden;
  const isGiven = (item: Item): boolean => given.includes(api.replies.readCall(item)?.id ?? item.id);
  const items = earlier.length > 0 ? quoted.filter(isGiven) : [...quoted];
  for (const [place, item] of missing) items.splice(place, 0, item);
  const said = squeezed([...earlier.flatMap((round) => round.items), ...items]);
  const programsOwn = quoted.filter((item) => !items.includes(item) && !said.includes(squeezed([item])));
  // A model may answer a refusal with nothing, and providers refuse an empty message.
  const isEmpty = !squeezed(items) && !items.some(api.replies.readCall);
  return [
    ...(programsOwn.length > 0 ? api.requests.asHistory(programsOwn, body) : []),
    ...earlier.flatMap((round) => refusedRound(api, round, body)),
    ...(isEmpty ? [] : api.requests.asHistory(items, body)),
  ];
}

export function withHiddenCalls(host: RelayHost, api: Api, history: Item[], body: JsonObject): Item[] {
  if (!host.recall(ANY_HIDDEN)) return history;
  const quotes = quotesIn(api, history);
  const pairs = match(host, api, quotes);
  const whole = [...history];
  for (const quote of quotes.toReversed()) {
    const hidden = pairs.get(quote);
    if (!hidden) continue;
    const { start, end, items } = quote;
    const results = hidden.refused.length > 0 ? api.requests.withResults(hidden.refused, whole[end]) : undefined;
    whole.splice(start, end - start + (results ? 1 : 0), ...restored(api, items, hidden, body), ...(results ?? []));
  }
  return whole;
}

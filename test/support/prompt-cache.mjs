// A model of the prompt cache that Anthropic documents, to count what requests would be billed. It never expires.
import { hash } from "node:crypto";

const BYTES_PER_TOKEN = 4;
/** How many blocks, from a mark backwards, are tried for a prefix that an earlier request wrote. */
const LOOKBACK = 20;
/** A shorter prefix is not cached. */
const LEAST_TOKENS = 1024;
/** Against the price of a plain input token. */
const [READ_PRICE, WRITE_PRICE] = [0.1, 1.25];

const blocksOf = (content = []) => (typeof content === "string" ? [{ type: "text", text: content }] : content);

/** In the order of the cache. `id` stays the same when a result is cleared or a prompt is changed, so neither is new. */
function prefixesOf({ tools = [], system, messages, cache_control: marksEnd }) {
  const blocks = [
    ...tools.map((block) => [block, block.name]),
    ...blocksOf(system).map((block, index) => [block, `system ${index}`]),
    ...messages.flatMap(({ content }) => blocksOf(content).map((block) => [block, block.tool_use_id])),
  ];
  const repeats = new Map();
  let [key, end] = ["", 0];
  return blocks.map(([{ cache_control, ...block }, id], index) => {
    const text = JSON.stringify(block);
    const tokens = Buffer.byteLength(text) / BYTES_PER_TOKEN;
    [key, end] = [hash("sha1", key + text), end + tokens];
    repeats.set(text, (repeats.get(text) ?? 0) + 1);
    const isMarked = Boolean(cache_control ?? (index === blocks.length - 1 && marksEnd));
    return { key, end, tokens, id: id ?? repeats.get(text) + text, isMarked: isMarked && end >= LEAST_TOKENS };
  });
}

/**
 * @param {object[]} bodies Requests to the Messages API, in order.
 * @returns {{ shown: number, missed: number, fresh: number, bill: number }} In tokens: all that were sent, those not read
 * from the cache, and those sent for the first time. `bill` is in plain input tokens.
 */
export function billOf(bodies) {
  const [cached, seen] = [new Set(), new Set()];
  const sum = { shown: 0, missed: 0, fresh: 0, bill: 0 };
  for (const prefixes of bodies.map(prefixesOf)) {
    const isNearMark = (index) => prefixes.slice(index, index + LOOKBACK).some(({ isMarked }) => isMarked);
    const marks = prefixes.filter(({ isMarked }) => isMarked);
    const read = prefixes.findLast(({ key }, index) => cached.has(key) && isNearMark(index))?.end ?? 0;
    const [written, shown] = [(marks.at(-1)?.end ?? 0) - read, prefixes.at(-1).end];
    sum.shown += shown;
    sum.missed += shown - read;
    sum.bill += read * READ_PRICE + written * WRITE_PRICE + (shown - read - written);
    for (const { key } of marks) cached.add(key);
    for (const { id, tokens } of prefixes) if (!seen.has(id) && seen.add(id)) sum.fresh += tokens;
  }
  return sum;
}

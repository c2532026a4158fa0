import type { Pace } from "../../common/pace.ts";

const STRETCH_CHARACTERS = 1_000_000;

/**
 * Cuts `content` at the first `most` occurrences of `part`, by Knuth-Morris-Pratt. V8's own search takes quadratic time
 * for a long `part` in repetitive text, and cannot be interrupted.
 */
export async function split(content: string, part: string, most: number, pace: Pace): Promise<string[]> {
  /** For each length matched, the longest shorter one that still holds after a mismatch. */
  const fallback = new Uint32Array(part.length + 1);
  function extend(length: number, code: number): number {
    let matched = length;
    while (matched > 0 && part.charCodeAt(matched) !== code) matched = fallback[matched] as number;
    return part.charCodeAt(matched) === code ? matched + 1 : 0;
  }
  for (let at = 1; at < part.length; at++) fallback[at + 1] = extend(fallback[at] as number, part.charCodeAt(at));

  const between: string[] = [];
  let kept = 0;
  for (let at = 0, matched = 0; at < content.length && between.length < most; at++) {
    if (at % STRETCH_CHARACTERS === 0) await pace();
    matched = extend(matched, content.charCodeAt(at));
    if (matched < part.length) continue;
    between.push(content.slice(kept, at + 1 - part.length));
    kept = at + 1;
    matched = 0;
  }
  return [...between, content.slice(kept)];
}

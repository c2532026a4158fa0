// What JSON costs to parse, copy and store grows with its values and its depth, so both are measured before parsing.

import { endOfString } from "./exact-json.ts";

/** MongoDB stores 100 levels, and code that walks a value by recursion overflows not far beyond a thousand. */
export const MAX_JSON_DEPTH = 64;
export const MAX_JSON_VALUES = 200_000;

const [QUOTE, COMMA] = [0x22, 0x2c];
/** A brace is a square bracket with this bit set. */
const CURLY = 0x20;
const [OPENING, CLOSING] = [0x7b, 0x7d];

/** Says how `text` is past a limit, if it is. Whether it is JSON at all is for the parser to say. */
export function jsonShapeFault(text: string, maxValues = MAX_JSON_VALUES): string | undefined {
  let depth = 0;
  let values = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) index = endOfString(text, index);
    else if ((code | CURLY) === CLOSING) depth--;
    else if (code === COMMA || (code | CURLY) === OPENING) {
      if (code !== COMMA && ++depth > MAX_JSON_DEPTH) return `is nested more than ${MAX_JSON_DEPTH} levels deep`;
      if (++values > maxValues) return `has more than ${maxValues} values`;
    }
  }
  return undefined;
}

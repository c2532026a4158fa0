// What JSON costs to parse, copy and store grows with its values and its depth, so both are measured before parsing.

/** MongoDB stores 100 levels, and code that walks a value by recursion overflows not far beyond a thousand. */
export const MAX_JSON_DEPTH = 64;
export const MAX_JSON_VALUES = 200_000;

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];
/** A brace is a square bracket with this bit set. */
const CURLY = 0x20;
const [OPENING, CLOSING] = [0x7b, 0x7d];

/** The index of the quote that ends the string which begins at `start`. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end > 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

/** Says how `text` is past a limit, if it is. Whether it is JSON at all is for the parser to say. */
export function jsonShapeFault(text: string): string | undefined {
  let depth = 0;
  let values = 0;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) index = endOfString(text, index);
    else if ((code | CURLY) === CLOSING) depth--;
    else if (code === COMMA || (code | CURLY) === OPENING) {
      if (code !== COMMA && ++depth > MAX_JSON_DEPTH) return `is nested more than ${MAX_JSON_DEPTH} levels deep`;
      if (++values > MAX_JSON_VALUES) return `has more than ${MAX_JSON_VALUES} values`;
    }
  }
  return undefined;
}

// JSON that keeps every digit. `JSON.parse` rounds a number to the nearest double, which turns the id
// 1311768467463790321 into another id. The native parser and writer still do all the work here: a number that would be
// rounded passes through them as a marked string. The console and the typed client import this, so it needs no Node.js.

/** Random, so that no text from outside can pass for a marked number. */
const MARK = crypto.getRandomValues(new Uint32Array(4)).join("_");
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");

/** How many numbers the `stringifyJson` that is under way has marked. */
let marked: number | undefined;

/**
 * A JSON number that a JavaScript number cannot hold, as it was written. `String(number)` gives every digit.
 * Arithmetic, `JSON.stringify` and `structuredClone` see the nearest double.
 */
export class ExactNumber extends Number {
  readonly text: string;

  constructor(text: string) {
    super(text);
    if (!isJsonNumber(text)) throw new SyntaxError(`Not a JSON number: ${text}`);
    this.text = text;
    Object.freeze(this);
  }

  override toString(): string {
    return this.text;
  }

  toJSON(): string | number {
    if (marked === undefined) return this.valueOf();
    marked++;
    return MARK + this.text;
  }
}

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

const isJsonNumber = (text: string): boolean => NUMBER.test(text);

/** A number as `sign × 0.digits × 10^exponent`, with no zero at either end of `digits`. Equal numbers give equal parts. */
export function decimalParts(number: number | ExactNumber | string): {
  sign: number;
  digits: string;
  exponent: number;
} {
  const [, minus, whole = "", fraction = "", power = "0"] = NUMBER.exec(String(number)) ?? [];
  const written = whole + fraction;
  const start = written.search(/[1-9]/);
  if (start < 0) return { sign: 0, digits: "", exponent: 0 };
  let end = written.length;
  while (written[end - 1] === "0") end--;
  return { sign: minus ? -1 : 1, digits: written.slice(start, end), exponent: whole.length - start + Number(power) };
}

/** Whether the nearest double is written back as the same value, and for an integer with the same digits. */
function fitsDouble(text: string): boolean {
  const nearest = Number(text);
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(nearest);
  if (String(nearest) === text) return true;
  const [given, kept] = [decimalParts(text), decimalParts(nearest)];
  return given.digits === kept.digits && given.exponent === kept.exponent;
}

/** The value of a JSON number. */
export const numberOf = (text: string): number | ExactNumber =>
  fitsDouble(text) ? Number(text) : new ExactNumber(text);

/** A number as a person types it, such as `+007` or `.5`. Undefined if `text` is no decimal number. */
export function typedNumber(text: string): number | ExactNumber | undefined {
  const [, sign, whole, fraction, power = ""] = /^([+-]?)(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$/.exec(text.trim()) ?? [];
  if (!whole && !fraction) return undefined;
  return numberOf(
    `${sign === "-" ? sign : ""}${whole?.replace(/^0+/, "") || 0}${fraction ? `.${fraction}` : ""}${power}`,
  );
}

// A double holds any 15 digits, unless the exponent has three. V8 skips through text faster if repeats are written out.
const MANY_DIGITS = new RegExp(`\\d${"[\\d.]".repeat(15)}`);
const LONG_EXPONENT = /\d[eE][+-]?\d\d\d+(?![\w"-])/;

/** A quick test of JSON text. It never misses a number that would be rounded, but digits in a string can satisfy it. */
export const mayBeRounded = (text: string): boolean => MANY_DIGITS.test(text) || LONG_EXPONENT.test(text);

/** The index of the quote that ends the string which begins at `start`. */
export function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end > 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

/** Valid JSON, with a marked string in the place of each number that would be rounded. */
function markNumbers(text: string): string {
  const tokens = /"|-?\d[\d.eE+-]{4}[\d.eE+-]*/g;
  let result = "";
  let copied = 0;
  for (let token = tokens.exec(text); token; token = tokens.exec(text)) {
    if (token[0] === '"') tokens.lastIndex = endOfString(text, token.index) + 1;
    else if (!fitsDouble(token[0])) {
      result += `${text.slice(copied, token.index)}"${MARK}${token[0]}"`;
      copied = tokens.lastIndex;
    }
  }
  return result + text.slice(copied);
}

/** Changes `value` in place, which is several times faster than a reviver. */
function unmarked(value: unknown): unknown {
  if (typeof value === "string") return value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value;
  if (typeof value !== "object" || value === null) return value;
  const parts = value as Record<string | number, unknown>;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) parts[key] = unmarked(parts[key]);
  return value;
}

/** `JSON.parse`, except that a number which would be rounded becomes an `ExactNumber`. */
export function parseJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!mayBeRounded(text)) return value;
  const withMarks = markNumbers(text);
  return withMarks.length === text.length ? value : unmarked(JSON.parse(withMarks));
}

/** `JSON.stringify`, except that an `ExactNumber` is written with all its digits. */
export function stringifyJson(
  value: unknown,
  replacer?: ((key: string, value: unknown) => unknown) | null,
  indent?: number,
): string {
  const outer = marked;
  marked = 0;
  try {
    const text = JSON.stringify(value, replacer ?? undefined, indent);
    return marked ? text.replace(MARKED, "$1") : text;
  } finally {
    marked = outer;
  }
}

/** Whether `value` is a JSON object. Code that walks parsed JSON asks this, as `typeof` calls an `ExactNumber` one too. */
export const isJsonObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);

// The keywords that compare numbers, on decimal digits. Ajv's own use doubles, for which 19.99 is no multiple of 0.01
// and two neighbouring 64-bit ids are equal.
import type { Ajv, FuncKeywordDefinition } from "ajv";
import { decimalParts, ExactNumber, isJsonObject, stringifyJson } from "../../common/exact-json.ts";
import { mapValues } from "../../common/map-values.ts";

type JsonNumber = number | ExactNumber;

/** No real step is finer or longer than this. It bounds the cost of a division. */
const MAX_STEP_DIGITS = 1000;

const isNumber = (value: unknown): value is JsonNumber => typeof value === "number" || value instanceof ExactNumber;

function compare(one: JsonNumber, other: JsonNumber): number {
  if (typeof one === "number" && typeof other === "number") return one - other;
  const [left, right] = [decimalParts(one), decimalParts(other)];
  if (left.sign !== right.sign) return left.sign - right.sign;
  return (
    left.sign *
    (left.exponent - right.exponent || Number(left.digits > right.digits) - Number(left.digits < right.digits))
  );
}

function isMultiple(value: JsonNumber, step: JsonNumber): boolean {
  const [whole, unit] = [decimalParts(value), decimalParts(step)];
  if (whole.sign === 0 || unit.sign === 0 || whole.digits.length + unit.digits.length > MAX_STEP_DIGITS) return true;
  const zeros = whole.exponent - whole.digits.length - (unit.exponent - unit.digits.length);
  // Each zero adds a factor of 2 and of 5, and the step has fewer than four of either for each of its digits.
  const useful = Math.min(zeros, 4 * unit.digits.length);
  return zeros >= 0 && BigInt(whole.digits + "0".repeat(useful)) % BigInt(unit.digits) === 0n;
}

/** The same text for any two values that JSON Schema calls equal. */
function canonical(value: unknown): string {
  if (isNumber(value)) return Object.values(decimalParts(value)).join(" ");
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`)}}`;
}

/** From each object and list that Ajv is shown to the one that it stands for. */
const originals = new WeakMap<object, Record<string | number, unknown>>();

/** `value` as Ajv can read its types: each `ExactNumber` is a plain number that is an integer if it is one. */
export function standIn(value: unknown): unknown {
  if (value instanceof ExactNumber) return isMultiple(value, 1) ? 0 : 0.5;
  if (typeof value !== "object" || value === null) return value;
  const copy = Array.isArray(value) ? value.map(standIn) : mapValues(value as Record<string, unknown>, standIn);
  originals.set(copy, value as Record<string, unknown>);
  return copy;
}

/** Given a keyword's value in a schema, the test that it stands for and what to say if that fails. */
type Rule = (stated: unknown) => { holds(value: unknown): boolean; message: string };

const numeric =
  (words: string, holds: (value: JsonNumber, stated: JsonNumber) => boolean): Rule =>
  (stated) => ({
    holds: (value) => !isNumber(value) || !isNumber(stated) || holds(value, stated),
    message: `must be ${words} ${stated}`,
  });

function oneOf(allowed: unknown[], message: string): ReturnType<Rule> {
  const texts = new Set(allowed.map(canonical));
  const shown = allowed.map((value) => (typeof value === "string" ? value : stringifyJson(value)));
  return { holds: (value) => texts.has(canonical(value)), message: `${message} (${shown})` };
}

const RULES: Record<string, Rule> = {
  minimum: numeric(">=", (value, bound) => compare(value, bound) >= 0),
  maximum: numeric("<=", (value, bound) => compare(value, bound) <= 0),
  exclusiveMinimum: numeric(">", (value, bound) => compare(value, bound) > 0),
  exclusiveMaximum: numeric("<", (value, bound) => compare(value, bound) < 0),
  multipleOf: numeric("multiple of", isMultiple),
  const: (stated) => oneOf([stated], "must be equal to constant"),
  enum: (stated) => oneOf([stated].flat(), "must be equal to one of the allowed values"),
  uniqueItems: (stated) => ({
    holds: (value) => !stated || !Array.isArray(value) || new Set(value.map(canonical)).size === value.length,
    message: "must NOT have duplicate items",
  }),
};

/** The validators of `ajv` must then be given a `standIn`. */
export function useExactKeywords(ajv: Pick<Ajv, "addKeyword" | "removeKeyword">): void {
  for (const [keyword, rule] of Object.entries(RULES)) {
    const compile: FuncKeywordDefinition["compile"] = (stated) => {
      const { holds, message } = rule(stated);
      const validate: ReturnType<NonNullable<typeof compile>> = (shown, place) => {
        const value =
          typeof shown === "number" && place
            ? (originals.get(place.parentData)?.[place.parentDataProperty] ?? shown)
            : (originals.get(shown) ?? shown);
        if (holds(value)) return true;
        validate.errors = [{ keyword, message, params: {} }];
        return false;
      };
      return validate;
    };
    ajv.removeKeyword(keyword).addKeyword({ keyword, compile });
  }
}

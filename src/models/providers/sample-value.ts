// A value that fits a JSON schema, for the scripted model. A `pattern` is met only if the schema gives an example.

import { listOf, objectOf } from "../../common/json-values.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { dereference } from "../tool-schema.ts";

/** A schema may refer to itself, or ask for a billion items. */
const MAX_VALUES = 1000;
const MAX_DEPTH = 8;

const FORMATS = new Map<unknown, string>([
  ["date-time", "2000-01-01T00:00:00Z"],
  ["date", "2000-01-01"],
  ["time", "00:00:00Z"],
  ["duration", "P1D"],
  ["email", "someone@example.com"],
  ["hostname", "example.com"],
  ["uri", "https://example.com/"],
  ["ipv4", "192.0.2.1"],
  ["ipv6", "2001:db8::1"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
]);

const numberOr = (value: unknown, otherwise: number): number => (typeof value === "number" ? value : otherwise);

function sampleNumber(schema: JsonObject, isInteger: boolean): number {
  const above = numberOr(schema.exclusiveMinimum, -Infinity);
  const below = numberOr(schema.exclusiveMaximum, Infinity);
  const low = Math.max(numberOr(schema.minimum, -Infinity), above);
  const high = Math.min(numberOr(schema.maximum, Infinity), below);
  const step = numberOr(schema.multipleOf, 1);
  const nearest = Math.round(Math.min(Math.max(1, low), high) / step);
  const fits = (value: number): boolean => value >= low && value <= high && value > above && value < below;
  const middle = (low + high) / 2;
  return (
    [nearest, nearest + 1, nearest - 1].map((count) => count * step).find(fits) ??
    (isInteger ? Math.round(middle) : middle)
  );
}

/** Each free string in the value is `text`. */
export function sampleValue(root: JsonObject, text: string): unknown {
  let left = MAX_VALUES;

  const resolved = (part: unknown): JsonObject =>
    objectOf(part).$ref === "#" ? root : dereference(objectOf(part), root);

  function sample(given: unknown, depth: number): unknown {
    const { anyOf, oneOf, allOf, ...schema } = resolved(given);
    if (--left < 0 || depth > 4 * MAX_DEPTH) return null;
    const isDeep = depth > MAX_DEPTH;
    const branches = listOf(anyOf ?? oneOf).map(objectOf);
    const branch = branches.find(({ type }) => (type === "null") === isDeep) ?? branches[0];
    const parts = [...listOf(allOf), ...(branch ? [branch] : [])].map(resolved);
    if (parts.length > 0) {
      const properties = Object.assign({}, ...[schema, ...parts].map((part) => part.properties));
      return sample(Object.assign(schema, ...parts, Object.keys(properties).length > 0 && { properties }), depth + 1);
    }
    if ("const" in schema) return schema.const;
    const [named] = [...listOf(schema.enum), ...listOf(schema.examples)];
    if (named !== undefined) return named;

    const types = [schema.type ?? (schema.properties ? "object" : "string")].flat();
    const type = types.find((each) => (each === "null") === isDeep) ?? types[0];
    if (type === "null") return null;
    if (type === "boolean") return false;
    if (type === "number" || type === "integer") return sampleNumber(schema, type === "integer");
    if (type === "array") {
      const fixed = listOf(schema.prefixItems);
      const wanted = Math.max(numberOr(schema.minItems, 0), fixed.length || (isDeep ? 0 : 1));
      const length = Math.min(wanted, numberOr(schema.maxItems, Infinity), left);
      return Array.from({ length }, (_, index) => sample(fixed[index] ?? schema.items, depth + 1));
    }
    if (type === "object") {
      const fields = Object.entries(objectOf(schema.properties));
      const wanted = fields.filter(([name]) => !isDeep || listOf(schema.required).includes(name));
      return Object.fromEntries(wanted.map(([name, field]) => [name, sample(field, depth + 1)]));
    }
    const padded = text.padEnd(Math.min(numberOr(schema.minLength, 0), MAX_VALUES), ".");
    return FORMATS.get(schema.format) ?? padded.slice(0, numberOr(schema.maxLength, Infinity));
  }
  return sample(root, 0);
}

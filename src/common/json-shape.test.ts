import fc from "fast-check";
import { expect, test } from "vitest";
import { jsonShapeFault, MAX_JSON_DEPTH, MAX_JSON_VALUES } from "./json-shape.ts";

const depthOf = (value) =>
  typeof value === "object" && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;

test("depth is that of the parsed value, whatever its strings hold", () => {
  const tricky = fc.string({ unit: fc.constantFrom('"', "\\", "[", "]", "{", "}", ",", "é", "\n") });
  const value = fc.oneof(fc.jsonValue(), fc.dictionary(tricky, fc.array(tricky)));
  const property = fc.property(value, tricky, fc.integer({ min: 55, max: 66 }), (inner, text, levels) => {
    let nested = inner;
    for (let level = 0; level < levels; level++) nested = level % 2 ? [text, nested] : { [text]: nested };
    expect(jsonShapeFault(JSON.stringify(nested)) !== undefined).toBe(depthOf(nested) > MAX_JSON_DEPTH);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("values are counted up to the limit, and not inside strings", () => {
  const list = (length) => JSON.stringify(Array(length).fill(0));
  expect(jsonShapeFault(list(MAX_JSON_VALUES))).toBeUndefined();
  expect(jsonShapeFault(list(MAX_JSON_VALUES + 1))).toMatch(/values/);
  expect(jsonShapeFault(JSON.stringify(list(MAX_JSON_VALUES + 1)))).toBeUndefined();
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { split } from "./split.ts";

test("cuts where String.split does", async () => {
  const unit = fc.constantFrom("a", "b");
  const texts = [
    fc.string({ unit, maxLength: 60, size: "max" }),
    fc.string({ unit, minLength: 1, maxLength: 6 }),
  ] as const;
  const property = fc.asyncProperty(...texts, async (content, part) => {
    expect(await split(content, part, 100, () => undefined)).toEqual(content.split(part));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

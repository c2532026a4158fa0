import fc from "fast-check";
import { expect, test } from "vitest";
import { mergedPage } from "./pages.ts";

test("a merged page is that page of the whole list", async () => {
  const rows = fc.array(fc.record({ day: fc.nat(8), isFew: fc.boolean() }), { maxLength: 40, size: "max" });
  const property = fc.asyncProperty(rows, fc.nat(45), fc.integer({ min: 1, max: 10 }), async (given, skip, limit) => {
    const all = given
      .map((row, at) => ({ ...row, _id: String(100 + at), time: row.day ? new Date(row.day) : undefined }))
      .sort((one, other) => other.day - one.day);
    const listOf = (wanted) => async (window) => {
      const list = all.filter(({ isFew }) => isFew === wanted);
      return { items: list.slice(window.skip, window.skip + window.limit), total: list.length };
    };
    const page = await mergedPage({ where: {}, sort: { time: -1, _id: 1 }, skip, limit }, listOf(false), listOf(true));
    expect(page).toEqual({ items: all.slice(skip, skip + limit), total: all.length });
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

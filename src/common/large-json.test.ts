import { expect, test } from "vitest";
import { largeJson } from "./large-json.ts";

test("reads back as the value, wherever its long texts are cut", async () => {
  const value = { short: 'a "b"', list: [`x${"😀".repeat(600_000)}`, 1, null], last: '"\\\n'.repeat(400_000) };
  const parts = await largeJson(value);
  expect(parts.length).toBeGreaterThan(4);
  expect(JSON.parse(Buffer.concat(parts).toString())).toEqual(value);
});

import { expect, test } from "vitest";
import { mirroredArguments } from "./headers.ts";

function marking(count) {
  const marked = Array.from({ length: count }, (_, at) => [`a${at}`, { type: "string", "x-mcp-header": `A${at}` }]);
  return { type: "object", properties: Object.fromEntries(marked) };
}

test("a tool may ask for 100 headers, and no more", () => {
  expect(mirroredArguments(marking(100)).size).toBe(100);
  expect(() => mirroredArguments(marking(101))).toThrow("past the limit of 100");
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { ExactNumber, parseJson, stringifyJson } from "./exact-json.ts";
import { cloneJson } from "./map-json.ts";

test.each([
  "1311768467463790321",
  "-9007199254740993",
  "1000000000000000000000",
  "0.1234567890123456789012345",
  "12345678.123456789012",
  "1e400",
  "-1.5E+400",
  "1e-400",
  "4.9e-324",
])("%s keeps every digit, wherever it stands", (number) => {
  for (const text of [number, `[${number}]`, `{"a":"\\\\","b":[1,${number}],"c":{"d":${number}}}`]) {
    expect(stringifyJson(cloneJson(parseJson(text)))).toBe(text);
  }
  expect(stringifyJson(parseJson(`{"id" :\n ${number} }`), null, 2)).toBe(`{\n  "id": ${number}\n}`);
  expect(String(parseJson(` ${number}`))).toBe(number);
});

test("a number that a double holds is a plain number, and digits in a string stay a string", () => {
  const text = '[9007199254740991,0.30000000000000004,1.5000000000000000000,1e300,"a:1311768467463790321"]';
  expect(parseJson(text)).toStrictEqual(JSON.parse(text));
});

test("any other JSON is read and written as the native functions do", () => {
  const isSafe = (value) => !/\d{16}/.test(JSON.stringify(value).replace(/\.\d+/g, ""));
  fc.assert(
    fc.property(fc.jsonValue().filter(isSafe), fc.bigInt({ min: 2n ** 53n }), (value, id) => {
      const text = JSON.stringify(value);
      expect(parseJson(`[${text},${id}]`)).toEqual([JSON.parse(text), new ExactNumber(String(id))]);
      expect(stringifyJson([value, new ExactNumber(String(id))])).toBe(`[${text},${id}]`);
    }),
    { seed: 1 },
  );
});

test("a key named __proto__ stays a key", () => {
  const text = '{"__proto__":{"__proto__":1e400}}';
  expect(stringifyJson(cloneJson(parseJson(text)))).toBe(text);
});

test("what is not JSON is refused", () => {
  expect(() => parseJson('{"a":1,1311768467463790321:1}')).toThrow(SyntaxError);
  expect(() => new ExactNumber('1,"admin":true')).toThrow("Not a JSON number");
});

test("the native writer gives the nearest number, never a mark", () => {
  expect(JSON.stringify(parseJson("[1311768467463790321]"))).toBe("[1311768467463790300]");
});

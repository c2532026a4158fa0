import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { brotliCompressSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { redactAnswer, redactBytes } from "./redaction.ts";
import { isWrite, mayGoUnattended } from "./writes.ts";

const SECRET = "open-sesame/0123";
const GIT = { "content-type": "application/x-git-upload-pack-request" };

function requestOf(line, headers = {}, body = "") {
  const [method, path] = line.split(" ");
  return { method, url: `https://shop.test${path}`, headers: Object.entries(headers), body: Buffer.from(body) };
}

test.each([
  ["GET /a?payment_method=card", {}, false],
  ["OPTIONS /a", {}, false],
  ["POST /shop.git/git-upload-pack", GIT, false],
  ["POST /shop.git/git-upload-pack", {}, true],
  ["POST /shop.git/git-receive-pack", GIT, true],
  ["POST /pay?/git-upload-pack", GIT, true],
  ["POST /pay;/git-upload-pack", GIT, true],
  ["POST /pay/%2e%2e/git-upload-pack", GIT, true],
  ["DELETE /shop.git/git-upload-pack", GIT, true],
  ["GET /a", { "x-http-method-override": "DELETE" }, true],
  ["GET /a", { x_http_method: "DELETE" }, true],
  ["GET /a?b=1&%5Fmethod=DELETE", {}, true],
  ["TRACE /a", {}, true],
])("%s with %j is a write: %s", (line, headers, expected) => {
  expect(isWrite(requestOf(line, headers))).toBe(expected);
});

test.each([
  ["POST /quotes/1?a=1", {}, "payment_method=card", true],
  ["POST /quotes/../pay", {}, "", false],
  ["POST /quotes/%2E%2e/pay", {}, "", false],
  ["POST /quotes/1", { "x-method-override": "DELETE" }, "", false],
  ["POST /quotes/1", {}, "a=1&_method=delete", false],
  ["POST /quotes/1", {}, '{"\\u005fmethod":"delete"}', false],
  ["POST /quotes/1", {}, 'Content-Disposition: form-data; name="_method"\r\n', false],
])("%s with %j and %j may go unattended: %s", (line, headers, body, expected) => {
  expect(mayGoUnattended(["POST /quotes/**"], requestOf(line, headers, body))).toBe(expected);
});

test("a body is redacted alike wherever it is split, and its other bytes stay", async () => {
  const secrets = [SECRET, `user:${SECRET}:more`, "ßü"];
  const part = fc.oneof(
    fc.constantFrom(...secrets.slice(1), encodeURIComponent(SECRET)).map((text) => [Buffer.from(text), "[redacted]"]),
    fc.constantFrom("open-", "user:open", "\xff\0\xc3 ").map((text) => [Buffer.from(text, "latin1"), text]),
  );
  const property = fc.asyncProperty(fc.array(part), fc.integer({ min: 1, max: 30 }), async (parts, size) => {
    const whole = Buffer.concat(parts.map(([bytes]) => bytes));
    const pieces = Array.from({ length: Math.ceil(whole.length / size) }, (_, at) =>
      whole.subarray(at * size, (at + 1) * size),
    );
    const redacted = await buffer(redactBytes(Readable.from(pieces), secrets));
    expect(redacted.toString("latin1")).toBe(parts.map(([, text]) => text).join(""));
  });
  await fc.assert(property, { seed: 1 });
});

const answerOf = (headers, bytes, secrets = [SECRET]) =>
  redactAnswer({ status: 200, headers: Object.entries(headers) }, Readable.from([bytes]), secrets);

test("a compressed answer is redacted, and one that cannot be read is refused", async () => {
  const { headers, body } = answerOf({ "content-encoding": "br", "content-length": "9" }, brotliCompressSync(SECRET));
  expect([headers, `${await buffer(body)}`]).toEqual([[], "[redacted]"]);
  expect(() => answerOf({ "content-encoding": "gzip, br" }, Buffer.from(SECRET))).toThrow("cannot be removed");
});

test.each([
  "c2Vj\\/cmV0+a2V5==",
  "c2Vj/cmV0+a2V5\\u003d\\u003d",
  "c2Vj/cmV0%2Ba2V5%3D%3D",
  "c2Vj%2fcmV0%2ba2V5%3d%3d",
  "c2Vj&#x2F;cmV0+a2V5&#x3D;&#x3D;",
  "c2Vj/cmV0&#43;a2V5==",
])("a key in base64 is redacted where a server has escaped it as %s", async (echo) => {
  const { headers, body } = answerOf({ location: echo }, Buffer.from(echo), ["c2Vj/cmV0+a2V5=="]);
  expect([headers, `${await buffer(body)}`]).toEqual([[["location", "[redacted]"]], "[redacted]"]);
});

test("a download is not changed for a short secret that it has by chance, nor for being labelled as gzip", async () => {
  const bytes = gzipSync("xabcx", { level: 0 });
  const { body } = answerOf({ "content-type": "application/x-gzip", "content-encoding": "gzip" }, bytes, ["abc"]);
  expect(await buffer(body)).toEqual(bytes);
});

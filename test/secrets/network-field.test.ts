// `workspace.network` as it is written, without an engine.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: references to secrets are written so
import { expect, test } from "vitest";
import { draftSchema, schemaFindings } from "../../src/agents/validation/draft.ts";
import { isUnattended, parseAuthority } from "../../src/domain/network.ts";

function faultsOf(network) {
  const { error } = draftSchema.shape.workspace.safeParse({ network });
  return error ? schemaFindings(error, []).map(({ path, message }) => `${path.join(".")}: ${message}`) : [];
}

test.each([
  ["PyPI.org.", { host: "pypi.org" }],
  ["git.example.com:8443", { host: "git.example.com", port: 8443 }],
  ["bücher.example", { host: "xn--bcher-kva.example" }],
  ["[::1]:80", { host: "::1", port: 80 }],
  ["0x7f.1", { host: "127.0.0.1" }],
])("%s has one spelling", (written, authority) => {
  expect(parseAuthority(written)).toEqual(authority);
});

test.each(["", "https://pypi.org", "pypi.org/simple", "*.example.com", "*", "a b", "a..b", "x:0", "x:65536", "u@x"])(
  "'%s' is no host",
  (host) => {
    expect(faultsOf([host])).toEqual([expect.stringMatching(/^network\.0: Expected a host/)]);
    expect(faultsOf([{ host }])).toEqual([expect.stringMatching(/^network\.0\.host: Expected a host/)]);
  },
);

test.each([
  [{ header: {} }, "header: Unknown key"],
  [{ unatended: [] }, "unatended: Unknown key"],
  [{ unattended: "POST /quotes" }, "unattended: Invalid input: expected array"],
  ...["/quotes", "PSOT /quotes", "POST quotes", "GET /", "POST /a?b=1", "POST /a*", "POST /**/a"].map((line) => [
    { unattended: [line] },
    "unattended.0: Expected POST",
  ]),
  [{ headers: { Host: "example.org" } }, "headers.Host: This header cannot be set"],
  [{ headers: { "a b": "c" } }, "headers.a b: Expected a header name"],
  [{ headers: { A: "1", a: "2" } }, "headers.a: It is set twice"],
  [{ headers: { a: "1\r\nb: 2" } }, "headers.a: Expected one line"],
  ...["${secrets:pay}", "${TOKEN}", "${secret:}", "${secret: pay}", "{secret:pay}", "${secret:pay"].map((a) => [
    { headers: { a } },
    "headers.a: Write a secret as",
  ]),
])("%j is a fault of its own field", (fields, fault) => {
  expect(faultsOf(["pypi.org", { host: "example.com", ...fields }])).toEqual([
    expect.stringContaining(`network.1.${fault}`),
  ]);
});

test("a host and port are listed once", () => {
  expect(faultsOf(["example.com", { host: "EXAMPLE.com:443" }])).toEqual(["network.1: This host is listed twice."]);
  const unattended = ["POST /", "* /**", "PUT /a/*/b"];
  expect(faultsOf(["example.com", { host: "example.com:8443", unattended }])).toEqual([]);
});

test.each([
  ["POST", "/quotes?draft=1", true],
  ["PUT", "/quotes", false],
  ["POST", "/quotes/1", false],
  ["DELETE", "/carts/7/items", true],
  ["DELETE", "/carts//items", false],
  ["DELETE", "/carts/7/8/items", false],
  ["PUT", "/files/a/b", true],
  ["PUT", "/filesystem", false],
  ["PUT", "/files/../refunds", false],
  ["PUT", "/files/%2E%2e/refunds", false],
  ["PUT", "/files/..%2frefunds", false],
])("%s %s is unattended: %s", (method, target, expected) => {
  expect(isUnattended(["POST /quotes", "* /carts/*/items", "PUT /files/**"], method, target)).toBe(expected);
});

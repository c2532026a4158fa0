// Every connection made here is to a server of this file, on loopback.
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { Agent, buildConnector } from "undici";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { createDispatcher } from "../../src/network/outbound.ts";
import { publicConnector } from "../../src/network/public-address.ts";
import { Web } from "../../src/tools/builtin/web/client.ts";
import { curlTool } from "../../src/tools/builtin/web/curl.ts";
import { isDomainAllowed } from "../../src/tools/builtin/web/domains.ts";
import { fetchUrlTool } from "../../src/tools/builtin/web/fetch-url.ts";
import { selfSigned } from "../support/tls.ts";
import { serve } from "./serve.ts";
import { useEngine } from "./support.ts";

const PAGE = `<title>T</title><style>p{}</style><script>if (a<b) x("<p>")</script><!-- no -->
  <p>Fish &amp; <b>chips</b>,\n  twice</p><pre>a\n  b</pre>`;

let seen = [];
const site = await serve(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://site");
  // A request that times out may arrive during the next test, so it is not among those seen.
  if (pathname === "/silent") return void response.write("x");
  const { method, url, headers } = request;
  seen.push({ method, url, headers, body: await text(request) });
  const send = (status, head, body?) => void response.writeHead(status, head).end(body);
  if (pathname === "/page") send(200, { "content-type": "text/html" }, PAGE);
  else if (pathname === "/latin")
    send(200, { "content-type": 'text/plain; Charset="ISO-8859-1"' }, Buffer.from([0xe9, 0x80]));
  else if (pathname === "/zeros")
    send(
      200,
      { "content-encoding": searchParams.get("as") ?? "gzip" },
      gzipSync("0".repeat(Number(searchParams.get("n")))),
    );
  else if (pathname === "/go")
    send(Number(searchParams.get("status") ?? 302), { location: searchParams.get("to") ?? "/go" });
  else if (pathname === "/missing") send(404, {}, "Nothing here");
  else if (pathname === "/endless") response.write("x".repeat(200_000));
  else send(200, { "content-type": "text/plain" }, "ok");
});
let connections = 0;
const internal = await serve((_, response) => response.end("internal"));
internal.server.on("connection", () => connections++);

/** Names under `.test` stand for public hosts, and lead to `site`. Every other host meets the real check. */
const [plain, checked] = [buildConnector({}), publicConnector()];
const web = new Web(100_000, ({ publicOnly, insecure }) =>
  publicOnly
    ? new Agent({
        connect: (target, callback) =>
          target.hostname.endsWith(".test")
            ? plain({ ...target, hostname: "127.0.0.1", port: String(site.port) }, callback)
            : checked(target, callback),
      })
    : createDispatcher({}, { insecure }),
);
afterAll(() => web.close());
beforeEach(() => {
  seen = [];
  connections = 0;
});

async function run(tool, args, config) {
  const scope = { caller: {}, agent: { builtin_tools: { [tool.name]: { enabled: true, ...config } } } };
  return (await tool.run(args, { scope, signal: new AbortController().signal })).text;
}
const fetchUrl = (url, args = {}, config = {}) => run(fetchUrlTool(web), { url, ...args }, config);
const curl = (command, config = {}) => run(curlTool(web), { command }, { https_only: false, ...config });
const NOT_PUBLIC = /^ERROR: URL host must resolve only to publicly routable IP addresses/;

describe("fetch_url", () => {
  test("gives a page's text, and other bodies as they are", async () => {
    expect(await fetchUrl("http://a.test/go?to=/page")).toBe("T\nFish & chips, twice\na\n  b");
    expect(await fetchUrl("http://a.test/page", { format: "raw" })).toBe(PAGE);
    expect(await fetchUrl("http://a.test/latin")).toBe("é€");
    expect(await fetchUrl("http://a.test/zeros?n=3")).toBe("000");
    expect(await fetchUrl("http://a.test/zeros?n=3&as=X-Gzip")).toBe("000");
  });

  test.each([
    ["ftp://a.test/", "Invalid URL - must start with http:// or https://"],
    ["http://a.test/go?to=file:///notes.txt", "Invalid URL - must start with http:// or https://"],
    ["http://b.test/", "Domain 'b.test' is not allowed. Allowed patterns: a.test"],
    ["http://a.test/go?to=//b.test/", "Domain 'b.test' is not allowed. Allowed patterns: a.test"],
    ["http://a.test/go", "Too many redirects (>10)"],
    ["http://a.test/missing", "HTTP 404: Not Found"],
    ["http://a.test/endless", "The response is larger than 100000 bytes"],
    ["http://a.test/zeros?n=5000000", "The response is larger than 100000 bytes"],
  ])("%s fails with %s", async (url, reason) => {
    expect(await fetchUrl(url, {}, { allowed_domains: "a.test" })).toBe(`ERROR: ${reason}`);
  });

  test("gives up on a body that does not end", async () => {
    expect(await fetchUrl("http://a.test/silent", { timeout: 0.05 })).toBe("ERROR: Request timeout after 0.05 seconds");
  });
});

test.each(["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])(
  "neither tool connects to %s, directly or by a redirect",
  async (host) => {
    const url = `http://${host}:${internal.port}/`;
    const by = `http://a.test/go?to=${encodeURIComponent(url)}`;
    const results = [
      fetchUrl(url, {}, { allow_non_public_urls: true }),
      fetchUrl(by),
      curl(`'${url}'`),
      curl(`-L '${by}'`),
    ];
    for (const result of await Promise.all(results)) expect(result).toMatch(NOT_PUBLIC);
    expect(connections).toBe(0);
  },
);

test.each([
  ["*.example.com", ["example.com", "a.b.example.com", "example.com."], ["badexample.com", "example.com.evil.test"]],
  [" Example.COM , bücher.test,", ["example.com", "xn--bcher-kva.test"], ["www.example.com", ""]],
  ["", [], ["example.com"]],
])("the domains %j", (patterns, allowed, refused) => {
  expect([...allowed, ...refused].filter((host) => isDomainAllowed(patterns, host))).toEqual(allowed);
});

describe("curl", () => {
  test.each([
    ["curl -sSL http://a.test/x", { method: "GET", url: "/x" }],
    [
      `curl -XPOST \\\n  -H 'Content-Type: application/json' -H "X-A: 1" -d '{"a": "é $HOME"}' http://a.test`,
      { method: "POST", body: '{"a": "é $HOME"}', headers: { "content-type": "application/json", "x-a": "1" } },
    ],
    ["http://a.test -d a=1 --data-raw @b -d -c", { method: "POST", body: "a=1&@b&-c" }],
    ["-G --data-urlencode 'q=a b&c' --url 'http://a.test/?x=1'", { method: "GET", url: "/?x=1&q=a%20b%26c", body: "" }],
    ["--json {} -u me:pw http://a.test", { headers: { accept: "application/json", authorization: "Basic bWU6cHc=" } }],
    ["http://me:p%77@a.test", { headers: { authorization: "Basic bWU6cHc=" } }],
    ["-F a=1 http://a.test", { body: expect.stringContaining('name="a"\r\n\r\n1\r\n') }],
    ["-b a=1 -b b=2 -r 5 http://a.test", { headers: { cookie: "a=1; b=2", range: "bytes=5-" } }],
    ["-H 'X-Empty;' -H 'Accept:' http://a.test", { headers: expect.not.objectContaining({ accept: "*/*" }) }],
    ["-H 'X-Empty;' -A € http://a.test", { headers: { "x-empty": "", "user-agent": "â\x82¬" } }],
    ["--url-query 'q=a&b' --url-query +r=%41 -d c=1 http://a.test", { url: "/?q=a%26b&r=%41", body: "c=1" }],
    ["-d a=1 -d b=2 --json 3 http://a.test", { body: "a=1&b=23" }],
    [
      "-F 'a={};type=application/json;filename=a.json' -H 'Content-Type: multipart/form-data' http://a.test",
      {
        headers: { "content-type": expect.stringMatching(/^multipart\/form-data; boundary=./) },
        body: expect.stringContaining('name="a"; filename="a.json"\r\nContent-Type: application/json\r\n\r\n{}\r\n'),
      },
    ],
    ["/usr/bin/curl -q# --tlsv1.2 --no-buffer -L --no-location http://a.test/go", { url: "/go" }],
    ["http://me:100%@a.test", { headers: { authorization: "Basic bWU6MTAwJQ==" } }],
    ["# Ask\ncurl -d \"\\$id \\\\ #1\" -d '\\$id' http://a.test # it's one", { body: "$id \\ #1&\\$id" }],
    ["-I http://a.test", { method: "HEAD" }],
    ["-L -d a=1 'http://a.test/go?to=/x'", { method: "GET", url: "/x", body: "" }],
    ["-L -d a=1 'http://a.test/go?to=/x&status=307'", { method: "POST", url: "/x", body: "a=1" }],
  ])("sends what `%s` says", async (command, request) => {
    expect(await curl(command)).not.toMatch(/^ERROR/);
    expect(seen.at(-1)).toMatchObject(request);
  });

  test.each([
    ["http://a.test/missing", /^Nothing here$/],
    ["-f http://a.test/missing", /^ERROR: The requested URL returned error: 404/],
    ["-i http://a.test", /^HTTP\/1.1 200 OK\ncontent-type: text\/plain\n.*\n\nok$/s],
    ["-o /dev/null -w '%{http_code}\\n' http://a.test/go", /^302\n$/],
    ["-D - -o /dev/null http://a.test", /^HTTP\/1.1 200 OK\n.*\n\n$/s],
    ["-v http://a.test", /^HTTP\/1.1 200 OK\n/],
    ["-w ' %{size_download} 100%% %{time_total}' http://a.test/latin", /^é€ 2 100% \d+\.\d{6}$/],
    ["-w '%{redirect_url} %header{Location}' http://a.test/go", /^http:\/\/a.test\/go \/go$/],
    ["-L -w %{num_redirects} 'http://a.test/go?to=/x'", /^ok1$/],
    ["-L --max-redirs 2 http://a.test/go", /^ERROR: Too many redirects \(>2\)$/],
    ["-X DELETE http://a.test", /^⚠️ WARNING: This request used DELETE.*\n\nok$/],
    ["-m 0.05 http://a.test/silent", /^ERROR: Command timed out after 0.05 seconds$/],
  ])("shows what `%s` asks for", async (command, output) => {
    expect(await curl(command)).toMatch(output);
  });

  test.each([
    "-d @notes.txt",
    "--data-urlencode a@notes.txt",
    "-F a=@notes.txt",
    "-H @notes.txt",
    "-b notes.txt",
    "-o notes.txt",
    "-sO",
    "-T notes.txt",
    "-K notes.txt",
    "--proxy=http://b.test",
    "--constructor",
    "-H 'Host: b.test'",
    "http://b.test",
    "| jq .",
    "'open",
    "-H",
  ])("refuses `%s`, and sends nothing", async (rest) => {
    expect(await curl(`curl http://a.test ${rest}`)).toMatch(/^ERROR: (?!Network)/);
    expect(seen).toEqual([]);
  });

  test.each([
    ["-m 5s", "--max-time needs a number, not '5s'"],
    ["--connect-timeout soon", "--connect-timeout needs a number"],
    ["-w %{http_cod}", "--write-out does not know %{http_cod}"],
    ["--location=no", "--location takes no value"],
    ["--loaction", "--loaction is not supported"],
    ["-r first", "--range needs bytes"],
    ["-G -F a=1", "--form cannot be used"],
    ["-I -d a=1", "--head cannot be used with a body"],
    ["-D head.txt", "--dump-header cannot write a file"],
    ["2>&1", "not also '2>&1'"],
  ])("names the fault in `%s`, and sends nothing", async (rest, fault) => {
    expect(await curl(`curl http://a.test ${rest}`)).toContain(fault);
    expect(seen).toEqual([]);
  });

  test.each([
    ["--retry 1", 503, 2],
    ["--retry 1", 404, 1],
    ["--retry 5 --retry-delay 301", 503, 1],
  ])("with `%s` and a %i, asks %i times", async (options, status, times) => {
    expect(await curl(`${options} 'http://a.test/go?status=${status}'`)).toBe(`HTTP ${status} (no output)`);
    expect(seen).toHaveLength(times);
  });

  test("keeps credentials from another origin that it is redirected to", async () => {
    await curl("-L -u me:pw -H 'X-Api-Key: k' 'http://a.test/go?to=/go?to=//b.test/'");
    expect(seen.map(({ headers }) => [headers.host, "authorization" in headers, "x-api-key" in headers])).toEqual([
      ["a.test", true, true],
      ["a.test", true, true],
      ["b.test", false, false],
    ]);
  });
});

describe("In an agent", async () => {
  const { key, cert } = await selfSigned();
  const directory = mkdtempSync(join(tmpdir(), "authorities-"));
  writeFileSync(join(directory, "own.pem"), cert);
  const secure = createServer({ cert, key }, (request, response) =>
    response.writeHead(request.url === "/" ? 200 : 302, { location: internal.url }).end("secure"),
  );
  await once(secure.listen(0, "127.0.0.1"), "listening");
  const secureUrl = `https://127.0.0.1:${secure.address().port}`;
  afterAll(() => {
    secure.close().closeAllConnections();
    rmSync(directory, { recursive: true });
  });

  const engine = useEngine(() => ({ SSL_CERT_FILE: join(directory, "own.pem") }));
  async function tryWith(config, command = internal.url) {
    const target = await engine.stack.addAgent({ builtin_tools: { curl: { enabled: true, ...config } } });
    return engine.call(target, "curl", { command });
  }

  test("curl reaches plain HTTP and a non-public address only if each is allowed", async () => {
    const inside = { allow_non_public_urls: true };
    expect(await tryWith(inside)).toMatch(/^The URL scheme 'http:\/\/' is not supported\./);
    expect(await tryWith(inside, `-L ${secureUrl}/down`)).toBe("ERROR: Only https:// URLs are allowed");
    expect(await tryWith({ https_only: false })).toMatch(NOT_PUBLIC);
    expect(connections).toBe(0);
    expect(await tryWith({ ...inside, https_only: false })).toBe("internal");
  });

  test("curl checks certificates against the operator's authorities, unless it is given -k", async () => {
    const inside = { allow_non_public_urls: true };
    expect(await tryWith(inside, secureUrl)).toBe("secure");
    expect(await curl(secureUrl, inside)).toMatch(/^ERROR: Network error: self-signed/);
    expect(await curl(`-k ${secureUrl}`, inside)).toBe("secure");
    expect(await curl(`-k ${secureUrl}`)).toMatch(NOT_PUBLIC);
  });
});

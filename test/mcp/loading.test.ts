import { expect, test } from "vitest";
import { freePort } from "../support/free-port.mjs";
import { ECHO, listen, serve, serveByHand, setUp } from "./support.ts";

const unavailable = (id) => `MCP server '${id}' is unavailable. Tools from this server will not work.`;
const starting = (id) => `MCP server '${id}' is starting up and not ready yet — it will be retried.`;

test.each([
  [{ a: true }, ["a_echo", "a_other"], []],
  [{ a: [] }, ["a_echo", "a_other"], []],
  [{ a: ["other", "missing", "b_echo"], a_b: false }, ["a_other"], ["does not list 'missing', 'b_echo'"]],
  [{ off: true, unknown: true }, [], ["'off' is disabled", "'unknown' does not exist"]],
])("allowed_tools %j gives %j and the warnings %j", async (allowed_tools, expected, told) => {
  const { url } = await serve([ECHO, { ...ECHO, name: "other" }]);
  const { load } = await setUp({ a: url, a_b: url, off: { endpoint: url, enabled: false } });
  const warnings = told.map((text) => expect.stringContaining(text));
  expect(await load({ allowed_tools })).toMatchObject({ names: expected, warnings });
});

test("each broken server affects only itself, and only a passing fault is tried again", async () => {
  const [good, busy, locked] = await Promise.all([serve(), serve(), serve()]);
  busy.intercept = (_, response) => Boolean(response.writeHead(503).end());
  locked.intercept = (_, response) => Boolean(response.writeHead(403).end());
  const page = await listen((_, __, response) => void response.end("<html>Sign in</html>"));
  const { load } = await setUp({
    busy: busy.url,
    locked: locked.url,
    good: { endpoint: ` ${good.url}\n`, description: null, args: null, env: null, credential_sources: null },
    dead: `http://127.0.0.1:${await freePort()}/mcp`,
    page,
    invalid: { endpoint: "example.com/mcp" },
    missing: { transport: "stdio", command: "./no-such-program" },
  });
  expect(await load()).toMatchObject({
    names: ["good_echo"],
    warnings: [...["locked", "dead", "page", "invalid", "missing"].map(unavailable), starting("busy")],
    unavailable: [
      "MCP server locked: HTTP 403 Forbidden",
      "MCP server dead: The connection failed (ECONNREFUSED)",
      "MCP server page: The server's answer is not valid MCP",
      expect.stringMatching(/^MCP server invalid: The stored server is invalid. endpoint: /),
      "MCP server missing: The command could not be started (ENOENT)",
      "MCP server busy: HTTP 503 Service Unavailable",
    ],
  });
  expect([busy.requests.length, locked.requests.length]).toEqual([3, 1]);
  busy.intercept = undefined;
  await expect.poll(async () => (await load()).names).toEqual(["busy_echo", "good_echo"]);
});

test("a server that never answers is given up on, and does not hold up a cancel", async () => {
  const url = await listen(() => {});
  const servers = { a: url, b: { transport: "sse", endpoint: url } };
  const { load } = await setUp(servers, { HARNESS_ENGINE_MCP_CONNECT_SECONDS: "0.2" });
  await expect(load({ signal: AbortSignal.timeout(1) })).rejects.toThrow("aborted");
  expect((await load()).warnings).toEqual([starting("a"), starting("b")]);
});

test("a server that dies between turns is warned of, once a call has found out", async () => {
  const mcp = await serve([ECHO], await freePort());
  const { load } = await setUp({ a: mcp.url });
  const { call } = await load();
  await mcp.close();
  await call("a_echo").catch(() => {});
  expect((await load()).warnings).toEqual([unavailable("a")]);
});

test("an edit to a server applies to later turns", async () => {
  const [first, second] = await Promise.all([serve(), serve([{ ...ECHO, name: "moved" }])]);
  const { load, save } = await setUp({ a: first.url });
  expect((await load()).names).toEqual(["a_echo"]);
  await save("a", second.url);
  await expect.poll(async () => (await load()).names).toEqual(["a_moved"]);
});

test("a broken tool is left out with a warning that names the field, on whichever page it is", async () => {
  const pages = {
    first: [{ name: "typo", inputSchema: { properties: { id: { type: "strnig" } } } }, { name: "bare" }],
    second: [
      { name: "list", inputSchema: { type: "array" } },
      { name: "huge", description: "x".repeat(300_000) },
      { name: "nulls", description: null, inputSchema: { type: "object", properties: null, required: null } },
    ],
  };
  const url = await serveByHand(({ params: { cursor = "first" } }) => ({
    tools: pages[cursor],
    nextCursor: cursor === "first" ? "second" : undefined,
  }));
  const { load } = await setUp({ a: url });
  const { tools, warnings } = await load();
  const inputSchema = { type: "object", properties: {} };
  expect(tools).toMatchObject(["a_bare", "a_nulls"].map((name) => ({ name, description: "", inputSchema })));
  expect(warnings).toEqual([
    expect.stringMatching(/3 tool.*'typo' \(inputSchema\/properties\/id\/type .*'list'.*'huge'.*256 KiB/),
  ]);
  expect((await load({ allowed_tools: { a: ["bare"] } })).warnings).toEqual([]);
});

test("a list of tools that never ends is refused", async () => {
  const tools = Array.from({ length: 300 }, (_, index) => ({ name: `t${index}` }));
  const { load } = await setUp({ a: await serveByHand(() => ({ tools, nextCursor: "more" })) });
  expect((await load()).unavailable).toEqual(["MCP server a: The server has over 1000 tools"]);
});

test("searches of a knowledge base are pinned to the agent's current data sources", async () => {
  const inputSchema = { type: "object", properties: { filters: { type: "object" } } };
  const { url } = await serve([{ name: "search", inputSchema, run: ({ filters }) => JSON.stringify(filters) }, ECHO]);
  const { load, store } = await setUp({ "knowledge-base": url, other: url });
  const others = ["other_search", "other_echo"];
  expect((await load()).names).toEqual(["knowledge-base_search", "knowledge-base_echo", ...others]);
  expect((await load({ datasource_ids: [] })).names).toEqual(others);

  const { names, call } = await load({ datasource_ids: ["d1"], rag_collection_ids: ["c", "gone"] });
  expect(names).toEqual(["knowledge-base_search", ...others]);
  const sent = async (filters) => JSON.parse((await call("knowledge-base_search", { filters })).text);
  expect(await sent(undefined)).toEqual({ datasource_id: ["d1"] });
  await store.collection("rag_collections").put({ _id: "c", source_ids: ["d1", "d2"] });
  expect(await sent({ year: 2020 })).toEqual({ year: 2020, datasource_id: ["d1", "d2"] });
  expect(await sent({ datasource_id: ["d2", "d9"] })).toEqual({ datasource_id: ["d2"] });
  expect(await sent({ datasource_id: "d9" })).toEqual({ datasource_id: [] });
});

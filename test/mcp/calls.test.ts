import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { ALICE, BOB, ECHO, listen, serve, serveByHand, setUp } from "./support.ts";

const hang = (signals = []) => ({
  name: "hang",
  run: async (_, { signal }) => {
    signals.push(signal);
    await once(signal, "abort");
    return "stopped";
  },
});

describe.each(["http", "sse"])("over %s", (transport) => {
  async function start(tools, environment) {
    const mcp = await serve(tools);
    const rig = await setUp({ a: { transport, endpoint: transport === "sse" ? mcp.sseUrl : mcp.url } }, environment);
    return { mcp, ...rig, ...(await rig.load()) };
  }

  test("a warm turn asks the server nothing and gets the same tools", async () => {
    const { mcp, load, tools, call } = await start();
    // The first call opens the session's own stream.
    await call("a_echo");
    const before = mcp.requests.length;
    expect((await load()).tools[0]).toBe(tools[0]);
    expect(await call("a_echo", { say: "héllo\n🙂" })).toEqual({ text: "héllo\n🙂" });
    expect(mcp.requests.slice(before).map(({ method }) => method)).toEqual(["tools/call"]);
  });

  test("errors are answers", async () => {
    const part = (text) => ({ type: "text", text });
    const { call } = await start([
      { name: "refuses", run: () => ({ content: [part("Down."), part("Try later.")], isError: true }) },
      { name: "throws", run: () => Promise.reject(Object.assign(new Error("Broke."), { data: { field: "id" } })) },
    ]);
    expect(await call("a_refuses")).toEqual({
      text: "ERROR: Tool 'a_refuses' failed: Down.\nTry later.\nYou can retry with different arguments or try a different approach.",
      isError: true,
    });
    expect(await call("a_throws")).toEqual({
      text: expect.stringContaining('failed: Broke.\n{"field":"id"}\n'),
      isError: true,
    });
  });

  test("after a server restart, calls in parallel each run once, in one new session", async () => {
    const { mcp, call } = await start();
    mcp.forgetSessions();
    const results = await Promise.all(["1", "2", "3"].map((say) => call("a_echo", { say })));
    expect(results.map(({ text }) => text)).toEqual(["1", "2", "3"]);
    expect([mcp.calls.length, mcp.count("initialize")]).toEqual([3, 2]);
  });

  test("a call whose connection drops fails at once, and is not sent again", async () => {
    const { mcp, call } = await start([hang(), ECHO]);
    const outcome = expect(call("a_hang")).rejects.toThrow(/closed before the server answered.*may have taken effect/);
    await expect.poll(() => mcp.calls.length).toBe(1);
    mcp.dropConnections();
    await outcome;
    expect(await call("a_echo")).toEqual({ text: "hello" });
    expect(mcp.calls.map(({ name }) => name)).toEqual(["hang", "echo"]);
  });

  test("an abort reaches the server, and only for the call that is running", async () => {
    const signals = [];
    const { mcp, call } = await start([hang(signals), ECHO]);
    const run = new AbortController();
    await call("a_echo", {}, run.signal);
    const outcome = expect(call("a_hang", {}, run.signal)).rejects.toThrow("cancelled");
    await expect.poll(() => signals.length).toBe(1);
    run.abort(new Error("cancelled"));
    await outcome;
    await expect.poll(() => signals[0].aborted).toBe(true);
    expect(mcp.count("notifications/cancelled")).toBe(1);
  });

  test("a call that takes too long has an unknown outcome", async () => {
    const { call } = await start([hang()], { HARNESS_ENGINE_MCP_CALL_SECONDS: "0.1" });
    await expect(call("a_hang")).rejects.toThrow("did not answer in time");
  });

  test("an answer past the limit is an error result, and the next call works", async () => {
    const { call } = await start([ECHO], { HARNESS_ENGINE_MCP_MAX_MESSAGE_BYTES: "100000" });
    expect((await call("a_echo", { say: "x".repeat(200_000) })).text).toContain("larger than 100000 bytes");
    expect((await call("a_echo", { say: "x".repeat(90_000) })).text).toHaveLength(90_000);
  });
});

test.each([
  [502, "Bad Gateway", "unknown"],
  [408, "Request Timeout", "unknown"],
  [400, "Bad Request", "an error result"],
  [403, "Forbidden", "an error result"],
  [429, "Too Many Requests", "an error result"],
])("a call answered with HTTP %i %s is %s, and is sent once", async (status, phrase, expected) => {
  const mcp = await serve();
  const { call } = await (await setUp({ a: mcp.url })).load();
  mcp.intercept = (method, response) => method === "tools/call" && Boolean(response.writeHead(status).end("No."));
  const outcome = await call("a_echo").then(
    ({ text }) => ["an error result", text],
    ({ message }) => ["unknown", message],
  );
  expect(outcome).toEqual([expected, expect.stringContaining(`HTTP ${status} ${phrase}`)]);
  expect(mcp.count("tools/call")).toBe(1);
});

test("only a tool that says so is repeatable, and a passing refusal of it invites a retry", async () => {
  const hints = [{ readOnlyHint: true }, { idempotentHint: true }, { readOnlyHint: false }, undefined];
  const mcp = await serve(hints.map((annotations, index) => ({ ...ECHO, name: `t${index}`, annotations })));
  const { tools, call } = await (await setUp({ a: mcp.url })).load();
  expect(tools.map((tool) => tool.repeatable)).toEqual([true, true, false, false]);
  mcp.intercept = (_, response) => Boolean(response.writeHead(429).end());
  await expect(call("a_t0")).rejects.toThrow("HTTP 429");
});

test("a stream that the server ends early is picked up from its last event", async () => {
  const calls = [];
  const url = await serveByHand((message, response, request) => {
    if (message.method === "tools/list") return { tools: [{ name: "slow" }] };
    response.setHeader("content-type", "text/event-stream");
    if (message.method === "tools/call") {
      calls.push(message.id);
      response.end("id: e1\nretry: 5\ndata:\n\n");
      return;
    }
    const result = { content: [{ type: "text", text: `after ${request.headers["last-event-id"]}` }] };
    response.end(`data: ${JSON.stringify({ jsonrpc: "2.0", id: calls[0], result })}\n\n`);
  });
  const { call } = await (await setUp({ a: url })).load();
  expect(await call("a_slow")).toEqual({ text: "after e1" });
  expect(calls).toHaveLength(1);
});

test("a redirect is followed within the server's origin only", async () => {
  const mcp = await serve();
  mcp.intercept = (_, response) =>
    response.req.url === "/mcp" && Boolean(response.writeHead(307, { location: "/mcp/" }).end());
  const elsewhere = await listen((_, __, response) => void response.writeHead(307, { location: mcp.url }).end());
  const { names, unavailable } = await (await setUp({ near: mcp.url, far: elsewhere })).load();
  expect([names, unavailable]).toEqual([["near_echo"], ["MCP server far: HTTP 307 Temporary Redirect"]]);
});

test("users share a list of tools, but never a session", async () => {
  const mcp = await serve();
  const { load } = await setUp({ a: mcp.url });
  const sets = await Promise.all([ALICE, BOB, ALICE].map((caller) => load({ caller })));
  for (const { call } of sets) await call("a_echo");
  const [first, second, third] = mcp.calls.map(({ headers }) => headers["mcp-session-id"]);
  expect([first === second, first === third, mcp.count("tools/list")]).toEqual([false, true, 1]);
  expect(sets[0].tools[0].inputSchema).toBe(sets[1].tools[0].inputSchema);
});

test("a full pool ends an idle session, and never a busy one", async () => {
  const signals = [];
  const mcp = await serve([ECHO, hang(signals)]);
  const { load } = await setUp({ a: mcp.url }, { HARNESS_ENGINE_MCP_MAX_SESSIONS: "1" });
  const [alice, bob] = [await load(), await load({ caller: BOB })];
  const run = new AbortController();
  const running = bob.call("a_hang", {}, run.signal).catch(() => "aborted");
  await expect.poll(() => [signals.length, mcp.count("DELETE")]).toEqual([1, 1]);
  expect((await alice.call("a_echo")).text).toContain("Too many MCP sessions are busy");
  run.abort();
  expect(await running).toBe("aborted");
  await expect.poll(() => alice.call("a_echo")).toEqual({ text: "hello" });
});

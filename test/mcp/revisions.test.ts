// Revision 2026-07-28, against servers on the SDK's second major.
import { createServer as createListener } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { describe, expect, onTestFinished, test } from "vitest";
import { listenOnLoopback } from "../support/loopback.ts";
import { createServer } from "./second-major.mjs";
import { BOB, ECHO, listen, serve, setUp } from "./support.ts";

const REVISION = "2026-07-28";

/** With `legacy` at "reject" it speaks only the new revision. */
async function serveHttp(legacy = "reject") {
  const mcp = { calls: [], routed: {}, requests: [], intercept: undefined, legacy };
  let stream;
  const listener = createListener(async (request, response) => {
    const body = request.method === "POST" ? await json(request) : undefined;
    mcp.requests.push({ method: body?.method ?? request.method, headers: request.headers });
    if (mcp.intercept?.(body, response)) return;
    if (request.url === "/sse") {
      // The second major has no SSE transport of its own, but serves any that it is given.
      stream = new SSEServerTransport("/messages", response);
      serveStdio(() => createServer(mcp), { legacy, transport: stream });
    } else if (request.url.startsWith("/messages")) await stream.handlePostMessage(request, response, body);
    else
      await toNodeHandler(createMcpHandler(() => createServer(mcp), { legacy: mcp.legacy }))(request, response, body);
  });
  const { url: origin, close } = await listenOnLoopback(listener);
  onTestFinished(close);
  const methods = () => mcp.requests.map(({ method }) => method);
  return Object.assign(mcp, { url: `${origin}/mcp`, sseUrl: `${origin}/sse`, methods });
}

const program = (legacy) => ({
  transport: "stdio",
  command: process.execPath,
  args: [join(import.meta.dirname, "second-major.mjs"), legacy],
});

async function start(server) {
  const rig = await setUp({ a: server });
  return { ...rig, ...(await rig.load()) };
}

describe.each([
  ["http", async () => (await serveHttp()).url],
  ["sse", async () => ({ transport: "sse", endpoint: (await serveHttp()).sseUrl })],
  ["stdio", () => program("reject")],
])("a server that speaks only the new revision, over %s,", (_, server) => {
  test("lists and runs its tools, and continues a call from the state that it gives", async () => {
    const { call, warnings } = await start(await server());
    expect(warnings).toEqual([]);
    expect(await call("a_revision")).toEqual({ text: REVISION });
    expect(await call("a_echo", { say: "héllo\n🙂" })).toEqual({ text: "héllo\n🙂" });
    expect(await call("a_steps", { count: 2 })).toEqual({ text: "after xx" });
    expect((await call("a_calls")).text).toBe("revision,echo,steps,steps,steps,calls");
  });

  test("is told of a cancel, and a tool that asks for input fails with the cause", async () => {
    const { call, warned } = await start(await server());
    const run = new AbortController();
    const outcome = expect(call("a_hang", {}, run.signal)).rejects.toThrow("cancelled");
    await expect.poll(async () => (await call("a_calls")).text).toContain("hang");
    run.abort(new Error("cancelled"));
    await outcome;
    await expect.poll(async () => (await call("a_calls")).text).toContain("cancelled");

    await expect(call("a_confirm")).rejects.toMatchObject({ need: { form: { prompt: "a asks: Sure?" } } });
    expect(await call("a_roots")).toEqual({ text: expect.stringContaining("asks for input"), isError: true });
    expect(warned).toEqual([expect.stringMatching(/'a_roots', the server asks for input/)]);
    expect((await call("a_calls")).text.match(/confirm/g)).toHaveLength(1);
  });
});

test("a server that speaks both revisions works too", async () => {
  for (const server of [(await serveHttp("stateless")).url, program("serve")]) {
    expect(await (await start(server)).call("a_echo", { say: "hi" })).toEqual({ text: "hi" });
  }
});

test("a process of the new revision is asked to tell of new tools", async () => {
  const { call, load } = await start(program("reject"));
  await call("a_grow");
  expect((await load()).names).toContain("a_added");
});

test("a server's revision is found once for all users, and a warm call is one request", async () => {
  const mcp = await serveHttp();
  const { load, call } = await start(mcp.url);
  await call("a_echo");
  await (await load({ caller: BOB })).call("a_echo");
  expect(mcp.methods().join(" ")).toBe("initialize server/discover tools/list tools/call server/discover tools/call");
});

test("an older server is never sent a method of the new revision", async () => {
  const mcp = await serve();
  await (await start(mcp.url)).call("a_echo");
  const methods = ["initialize", "notifications/initialized", "tools/list", "GET", "tools/call"];
  expect(mcp.requests.map(({ method }) => method)).toEqual(methods);
});

test("a server that changes its revision between two calls runs each once", async () => {
  const mcp = await serveHttp("stateless");
  const { call } = await start(mcp.url);
  expect((await call("a_revision")).text).toBe("older");
  mcp.legacy = "reject";
  expect((await call("a_revision")).text).toBe(REVISION);
  expect(mcp.calls).toHaveLength(2);

  const older = await serve([{ ...ECHO, name: "revision" }]);
  mcp.intercept = (body, response) => {
    const { method, headers } = response.req;
    // This proxy reads each answer to its end, which the session's own stream never reaches.
    if (method === "GET") return Boolean(response.writeHead(405).end());
    const { "content-length": _, ...kept } = headers;
    void fetch(older.url, { method, headers: kept, body: body && JSON.stringify(body) }).then(
      async (answer) => {
        const passed = [...answer.headers].filter(([name]) => /^(content-type|mcp-)/.test(name));
        response.writeHead(answer.status, Object.fromEntries(passed)).end(await answer.text());
      },
      () => response.destroy(),
    );
    return true;
  };
  expect((await call("a_revision")).text).toBe("hello");
  expect(older.calls).toHaveLength(1);
});

test("a list is kept only for as long as the server says that it is fresh", async () => {
  const mcp = Object.assign(await serveHttp(), { ttlMs: 0 });
  const { load } = await start(mcp.url);
  mcp.routed = { zone: { type: "string" } };
  const properties = async () => (await load()).tools.find(({ name }) => name === "a_route").inputSchema.properties;
  await expect.poll(properties).toEqual(mcp.routed);
});

describe("arguments that a tool wants in headers", () => {
  const mirrored = (header, type = "string") => ({ type, "x-mcp-header": header });

  test("are sent there, encoded where they must be", async () => {
    const mcp = await serveHttp();
    const place = { type: "object", properties: { floor: mirrored("Floor", "integer") } };
    mcp.routed = { region: mirrored("Region"), dry: mirrored("Dry", "boolean"), absent: mirrored("Absent"), place };
    const { call } = await start(mcp.url);
    for (const region of ["us-west1", "Köln", " padded ", "a\r\nb: c", "=?base64?literal?=", ""]) {
      expect(await call("a_route", { region, dry: false, place: { floor: -7 } })).toEqual({ text: "routed" });
    }
    expect(mcp.requests[3].headers).toMatchObject({
      "mcp-protocol-version": REVISION,
      "mcp-method": "tools/call",
      "mcp-name": "route",
      "mcp-param-region": "us-west1",
      "mcp-param-dry": "false",
      "mcp-param-floor": "-7",
    });
    expect(mcp.requests[3].headers).not.toHaveProperty("mcp-param-absent");
    expect(mcp.requests[4].headers["mcp-param-region"]).toBe("=?base64?S8O2bG4=?=");
  });

  test("follow a change to the tool, and the call runs once", async () => {
    const mcp = await serveHttp();
    const { call } = await start(mcp.url);
    mcp.routed = { region: mirrored("Region") };
    expect(await call("a_route", { region: "eu" })).toEqual({ text: "routed" });
    expect(mcp.calls).toEqual(["route"]);
  });

  test.each([
    [{ a: mirrored("Two Words") }, "no valid name"],
    [{ a: mirrored("A", "number") }, "must be on a string"],
    [{ a: mirrored("Same"), b: mirrored("same") }, "used twice"],
    [{ a: { type: "array", items: mirrored("A") } }, "through 'properties' alone"],
  ])("leave out only that tool if they are %j", async (properties, reason) => {
    const tools = [{ name: "bad", inputSchema: { type: "object", properties } }, { name: "good" }];
    const { names, warnings } = await start(await serveByHand({ "tools/list": { tools } }));
    expect([names, warnings]).toEqual([["a_good"], [expect.stringContaining(reason)]]);
  });
});

/** A server of the new revision that can say what the SDK's would not. */
function serveByHand(results, supported = [REVISION]) {
  const all = { "server/discover": { supportedVersions: supported, capabilities: { tools: {} } }, ...results };
  return listen(({ headers }, body, response) => {
    const { id, method } = JSON.parse(body);
    if (supported.includes(headers["mcp-protocol-version"])) {
      return {
        jsonrpc: "2.0",
        id,
        result: { resultType: "complete", ttlMs: 0, cacheScope: "private", ...all[method] },
      };
    }
    response.statusCode = 400;
    return { jsonrpc: "2.0", id, error: { code: -32022, message: "No.", data: { supported, requested: REVISION } } };
  });
}

test("a server of a later revision is unavailable, and the reason names that revision", async () => {
  const { unavailable } = await start(await serveByHand({}, ["2031-01-01"]));
  expect(unavailable).toEqual([
    "MCP server a: The server speaks no revision of MCP that the engine does (it has 2031-01-01)",
  ]);
});

test("a request for input that the engine never offered ends the call, and the model reads what was asked", async () => {
  const inputRequests = { sure: { method: "elicitation/create", params: { message: "Sure?" } } };
  const unfinished = { resultType: "input_required", inputRequests, requestState: "1" };
  const { call } = await start(await serveByHand({ "tools/list": { tools: [ECHO] }, "tools/call": unfinished }));
  expect(await call("a_echo")).toEqual({ text: expect.stringMatching(/asks for input.*Sure\?/s), isError: true });
});

test("a call is not begun again when its connection drops, or when its continuation is refused", async () => {
  const mcp = await serveHttp();
  const { call } = await start(mcp.url);
  mcp.intercept = ({ params }, response) => params.requestState && response.writeHead(429).end();
  await expect(call("a_steps", { count: 1 })).rejects.toThrow(/429.*may have taken effect/);
  mcp.intercept = (_, response) =>
    response.writeHead(200, { "content-type": "text/event-stream" }).end("id: 1\ndata:\n\n");
  await expect(call("a_echo")).rejects.toThrow(/closed before the server answered.*may have taken effect/);
  expect([mcp.calls, mcp.methods().slice(3)]).toEqual([["steps"], Array(3).fill("tools/call")]);
});

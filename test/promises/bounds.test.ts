// Past a bound the answer is clear, and nobody else notices.
import { once } from "node:events";
import { get } from "node:http";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeStores, startStack } from "../support/stack.ts";
import { interceptStoreCalls } from "../support/store-calls.ts";

const storeCalls = interceptStoreCalls();
const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);

describeStores("Bounds", (storeEnv, store) => {
  let stack;
  let mcp;
  let replica;
  let alice;
  beforeAll(async () => {
    stack = await startStack(storeEnv());
    mcp = await startMcpServer([{ name: "read", run: () => "x".repeat(75_000) }]);
    await stack.addServer("books", mcp.url);
    replica = await stack.start({ HARNESS_ENGINE_MAX_REQUESTS_PER_CALLER: "4" });
    ({ alice } = replica);
  });
  afterEach(() => stack.model.reset());
  afterAll(async () => {
    await stack.close();
    await mcp.close();
  });
  const reader = (fields = {}) => stack.addAgent({ allowed_tools: { books: true }, ...fields });
  const reads = (count, args = {}) => ({ calls: Array(count).fill({ name: "books_read", args }) });
  const openRequests = () => replica.engine.observability.metrics.activeRequests;
  async function expectNextTurn(target, client = alice) {
    stack.model.script({ chunks: ["Fine."] });
    expect((await client.chat({ ...target, message: "Next." })).text()).toBe("Fine.");
  }

  test.each([
    ["deep", nested(100_000), /nested more than 64/],
    ["of many values", `[${"{},".repeat(1_000_000)}0]`, /more than 200000 values/],
    ["too large to keep with a run", `"${"x".repeat(1_000_001)}"`, /1000000 characters/],
  ])("a body that is %s is refused", async (_, value, reason) => {
    const fields = JSON.stringify({ ...(await reader()), message: "Hi." }).slice(1);
    const body = `{"client_context":{"source":"test","more":${value}},${fields}`;
    expect(await alice.post("/api/v1/runs", body)).toMatchObject({
      status: 413,
      body: { detail: expect.stringMatching(reason) },
    });
  });

  test("so is a deep answer inside a string, and a large body from nobody", async () => {
    const answer = { ...(await reader()), resume_data: `{"values":{"a":${nested(100_000)}}}` };
    expect((await alice.post("/api/v1/chat/stream/resume", answer)).status).toBe(413);
    expect((await replica.anonymous.post("/api/auth/sign-out", { a: "x".repeat(70_000) })).status).toBe(413);
    // It is not read, so its shape goes unnoticed.
    expect((await replica.anonymous.post("/nowhere", nested(100))).status).toBe(404);
  });

  test("a model's deeply nested arguments are a failed call", async () => {
    stack.model.script(reads(1, `{"a":${nested(20_000)}}`), { chunks: ["Sorry."] });
    const stream = await alice.chat({ ...(await reader()), message: "Read." });
    expect(stream.events()).toEqual(["tool_start", "tool_end", "content", "done"]);
    expect(mcp.calls).toEqual([]);
  });

  test.each([
    ["too many calls", reads(257)],
    ["too much in its calls", reads(2, { text: "€".repeat(600_000) })],
  ])("a reply with %s fails its run before any starts", async (_, reply) => {
    const target = await reader();
    stack.model.script(reply);
    const { frames } = await alice.chat({ ...target, message: "Read." });
    expect(frames).toMatchObject([{ event: "error", data: { code: "run_limit_exceeded" } }]);
    await expectNextTurn(target);
  });

  test("the largest request, and a pause on the largest call, are stored", async () => {
    const target = await reader({ interrupt_on: { books: { read: true } } });
    const text = "€".repeat(999_000);
    stack.model.reply = ({ tools }) => (tools.length > 0 ? reads(1, { text }) : { chunks: ["A summary."] });
    const request = { message: text, context: text.slice(0, 500_000), client_context: { source: text } };
    expect((await alice.chat({ ...target, ...request })).events().at(-1)).toBe("input_required");
  });

  test("a server with too many headers is refused", async () => {
    const headers = Object.fromEntries(Array.from({ length: 101 }, (_, at) => [`x-${at}`, "a"]));
    const server = { id: "many", name: "Many", transport: "http", endpoint: mcp.url, headers };
    const { status, body } = await alice.post("/api/mcp-servers", server);
    expect([status, body.error]).toEqual([400, "headers: At most 100 are allowed"]);
  });

  test("a page of clients' messages is read a few at a time", async () => {
    const { agent_id } = await reader();
    const { body } = await alice.post("/api/chat/conversations", { title: "Chat", client_type: "webui", agent_id });
    const path = `/api/chat/conversations/${body.data.conversation._id}/messages`;
    const contents = Array.from({ length: 10 }, (_, at) => `[] ${at}`);
    for (const content of contents) await alice.post(path, { message_id: content, role: "user", content });
    let most = 0;
    storeCalls.around = async ({ collection }, proceed) => {
      const found = await proceed();
      if (collection === "messages" && found[0]?.content) most = Math.max(most, found.length);
      return found;
    };
    onTestFinished(() => void storeCalls.reset());
    const { items, ...paging } = (await alice.get(`${path}?page_size=9`)).body.data;
    expect(items.map(({ content }) => content)).toEqual(contents.slice(0, 9));
    expect([paging, most]).toEqual([{ total: 10, page: 1, page_size: 9, has_more: true }, 4]);
  });

  test("one caller's open streams are bounded, and counted no longer once closed", async () => {
    stack.model.script({ chunks: ["a", "b"], holdAfter: 1 });
    const first = await alice.openChat({ ...(await reader()), message: "Go." });
    await expect.poll(first.text).toBe("a");
    const streams = await Promise.all(Array.from({ length: 5 }, () => alice.openRun(first.runId)));
    expect(streams.map(({ status }) => status).sort()).toEqual([200, 200, 200, 503, 503]);
    expect(streams.find(({ status }) => status === 503).headers.get("retry-after")).toBe("5");
    await expectNextTurn(await reader(), replica.as("bob"));
    for (const stream of [first, ...streams]) stream.close();
    await expect.poll(openRequests).toBe(0);
    expect((await alice.request("DELETE", `/api/v1/runs/${first.runId}`)).status).toBe(200);
  });

  test.runIf(store === "sqlite")("a reader that stalls is disconnected, and a large log comes in pages", async () => {
    const target = await reader();
    stack.model.script(reads(200), { chunks: ["Read."] });
    stack.model.reply = { chunks: ["Read."] };
    const { runId } = await alice.chat({ ...target, message: "Read." });
    // Only for this reader: on a loaded machine, any other could look stalled for so short a time.
    const { settings } = replica.engine;
    settings.HARNESS_ENGINE_STALLED_READER_SECONDS = 0.2;
    const [response] = await once(
      get(`${alice.url}/api/v1/runs/${runId}/events/stream`, { headers: alice.headers }),
      "response",
    );
    await expect.poll(openRequests).toBe(0);
    settings.HARNESS_ENGINE_STALLED_READER_SECONDS = 60;
    await expect(once(response.resume(), "end")).rejects.toThrow("aborted");

    const page = async (after) => (await alice.get(`/api/v1/runs/${runId}/events?after=${after}`)).body.data;
    const first = await page(0);
    expect(JSON.stringify(first).length).toBeLessThan(2_500_000);
    expect((await page(first.next_cursor)).events[0].sequence).toBe(first.events.length + 1);
  });
});

test("a chat's body keeps its room until its run ends", async () => {
  const stack = await startStack({ HARNESS_ENGINE_MAX_BYTES_IN_FLIGHT: "1048576" });
  onTestFinished(() => stack.close());
  const { alice, as } = await stack.start();
  const large = async () => ({
    ...(await stack.addAgent({ harness: { id: "native" } })),
    message: "Go.",
    context: "x".repeat(400_000),
  });
  const { promise: release, resolve } = deferred();
  stack.model.script({ chunks: ["a", "b"], holdAfter: 1, release });
  stack.model.reply = { chunks: ["Fine."] };
  const first = await alice.openChat(await large());
  await expect.poll(first.text).toBe("a");
  const second = alice.chat(await large());
  expect((await as("bob").chat(await large())).text()).toBe("Fine.");
  expect(stack.model.requests).toHaveLength(2);
  resolve();
  expect((await second).text()).toBe("Fine.");
});

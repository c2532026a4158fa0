import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { startStack, uniqueId } from "../support/stack.ts";

let stack;
let mcp;
let replica;
let alice;
let bob;
let admin;
const tools = [{ name: "close", run: () => "Closed." }];

beforeAll(async () => {
  stack = await startStack({ HARNESS_ENGINE_ADMIN_GROUPS: "admins", CORS_ORIGINS: '["*", "https://App.example/"]' });
  mcp = await startMcpServer(tools);
  await stack.addServer("tickets", mcp.url);
  replica = await stack.start();
  [alice, bob, admin] = [replica.alice, replica.as("bob"), replica.as("admin", { groups: ["admins"] })];
});
afterEach(() => stack.model.reset());
afterAll(async () => {
  await stack.close();
  await mcp.close();
});

const at = ({ conversation_id, agent_id }, route) =>
  `/api/v1/conversations/${conversation_id}/${route}?agent_id=${agent_id}`;

async function say(target, message) {
  stack.model.script({ chunks: ["Noted."] });
  await alice.chat({ ...target, message });
  return stack.model.requests.at(-1);
}

describe("conversation routes", () => {
  test("interrupt-state reports an approval that has no conversations document, to its owner alone", async () => {
    const target = await stack.addAgent({ allowed_tools: { tickets: true }, interrupt_on: { tickets: { "*": true } } });
    const state = async () => (await alice.get(at(target, "interrupt-state"))).body;
    expect(await state()).toEqual({ ...target, has_pending_interrupt: false, interrupt_data: null });
    stack.model.script({ calls: [{ id: "call_1", name: "tickets_close", args: { id: "T-1" } }] });
    const paused = await alice.chat({ ...target, message: "Close it." });

    const call = {
      tool_name: "tickets_close",
      tool_args: { id: "T-1" },
      allowed_decisions: ["approve", "edit", "reject"],
    };
    expect((await state()).interrupt_data).toEqual({
      type: "tool_approval",
      interrupt_id: paused.frames.at(-1).data.interrupt_id,
      prompt: "",
      fields: [],
      ...call,
      tool_approvals: [{ ...call, tool_call_id: "call_1" }],
    });
    expect(await bob.get(at(target, "interrupt-state"))).toMatchObject({ status: 403 });
  });

  test("metadata makes the document once, and only for the conversation's owner", async () => {
    const target = await stack.addAgent();
    await say(target, "Hello");
    expect((await bob.post(at(target, "metadata"))).status).toBe(403);
    expect((await admin.post(at(target, "metadata"))).body.created).toBe(false);
    const answers = await Promise.all([1, 2, 3].map(() => alice.post(at(target, "metadata"))));
    expect(answers.map(({ body }) => body.created).sort()).toEqual([false, false, true]);

    const { agent_id: other } = await stack.addAgent();
    expect((await bob.post(at({ ...target, agent_id: other }, "metadata"))).status).toBe(403);
    expect(await stack.store.collection("conversations").get(target.conversation_id)).toMatchObject({
      agent_id: target.agent_id,
      title: "Chat with Example",
      owner_id: "alice@example.com",
    });
  });

  test("clear is for admins, and covers every agent that the conversation was held with", async () => {
    const first = await stack.addAgent();
    const second = { ...first, agent_id: (await stack.addAgent()).agent_id };
    expect((await admin.post(at(first, "clear"))).status).toBe(404);
    await alice.post(at(first, "metadata"));
    for (const target of [first, second]) await say(target, "My colour is teal.");

    expect((await alice.post(at(first, "clear"))).body.detail).toBe("Admin access required");
    expect((await admin.post(at(first, "clear"))).body.data.checkpoints_deleted).toBeGreaterThan(0);
    expect((await admin.post(at(first, "clear"))).body.data.checkpoints_deleted).toBe(0);
    for (const target of [first, second]) expect((await say(target, "Which?")).messages).toHaveLength(1);
  });

  test("restart-runtime keeps the history and fetches the tools again", async () => {
    const target = await stack.addAgent({ allowed_tools: { tickets: true } });
    const restart = async () => (await alice.post("/api/v1/chat/restart-runtime", target)).body;
    expect(await restart()).toEqual({ success: true, invalidated: false, ...target });
    await say(target, "My colour is teal.");
    tools.push({ name: "reopen", run: () => "Open." });
    expect((await restart()).invalidated).toBe(true);
    const request = await say(target, "Which?");
    expect(request.tools).toContain("tickets_reopen");
    expect(request.messages[0].text).toBe("My colour is teal.");
  });
});

describe("service routes", () => {
  test("/debug/runtimes counts live runs for anyone, and lists them to admins", async () => {
    const target = await stack.addAgent({ allowed_tools: { tickets: true } });
    const release = deferred();
    stack.model.script({ chunks: ["One", "Two"], holdAfter: 1, release: release.promise });
    const stream = await alice.openChat({ ...target, message: "Hello" });
    await expect.poll(stream.text).toBe("One");
    for (const client of [replica.anonymous, alice]) {
      await expect.poll(() => client.get("/debug/runtimes")).toMatchObject({ body: { count: 1, runtimes: [] } });
    }
    expect((await admin.get("/debug/runtimes")).body.runtimes).toMatchObject([
      { session_id: target.conversation_id, memory_proxies: { mcp_server_count: 1 } },
    ]);
    release.resolve();
    await stream.ended;
  });

  test("a bad token is refused on an open route, but not on a probe", async () => {
    const get = (path) => replica.anonymous.request("GET", path, undefined, { authorization: "Bearer stale" });
    expect(await get("/")).toMatchObject({ status: 401, body: { code: "bearer_invalid" } });
    expect((await get("/readyz")).status).toBe(200);
  });

  test("a wrong method is told the right one", async () => {
    const { status, headers } = await alice.get("/api/v1/chat/invoke");
    expect([status, headers.get("allow")]).toEqual([405, "POST"]);
  });

  test("only an origin that is listed by name may send cookies", async () => {
    async function allowed(origin) {
      const asked = { origin, "access-control-request-method": "POST" };
      const { status, headers } = await replica.anonymous.request("OPTIONS", "/api/v1/runs", undefined, asked);
      return [status, headers.get("access-control-allow-origin"), headers.get("access-control-allow-credentials")];
    }
    expect(await allowed("https://app.example")).toEqual([204, "https://app.example", "true"]);
    expect(await allowed("https://other.example")).toEqual([204, "*", null]);

    stack.model.script({ chunks: ["Hi"] });
    const body = { ...(await stack.addAgent()), conversation_id: uniqueId("c"), message: "Hello" };
    const stream = await alice.open("POST", "/api/v1/chat/stream/start", body, { origin: "https://app.example" });
    await stream.ended;
    expect(stream.headers.get("access-control-allow-origin")).toBe("https://app.example");
  });

  test("the API is described from its schemas, on a page that loads nothing", async () => {
    const { paths } = (await replica.anonymous.get("/openapi.json")).body;
    const start = paths["/api/v1/chat/stream/start"].post;
    expect(start.requestBody.content["application/json"].schema.required).toEqual([
      "message",
      "conversation_id",
      "agent_id",
    ]);
    expect(Object.keys(start.responses[200].content)).toEqual(["text/event-stream"]);
    expect(paths["/health"].get.security).toEqual([]);
    for (const path of ["/docs", "/redoc"]) {
      const { body } = await replica.anonymous.get(path);
      for (const route of Object.keys(paths)) expect(body).toContain(route);
      expect(body).not.toMatch(/<script|<link|src=/);
    }
  });
});

// CAIPE's other parts, sending what they send to Dynamic Agents, behind CAIPE's decision service.
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { startMcpServer } from "../support/mcp-server.ts";
import { startStack, uniqueId } from "../support/stack.ts";

const START = "/api/v1/chat/stream/start";
const userContext = (fields) => ({
  "x-user-context": btoa(JSON.stringify({ is_admin: false, is_authorized: true, ...fields })),
});

let stack;
let mcp;
let replica;
let alice;
let bob;
let stopped = 0;

beforeAll(async () => {
  const slow = (_args, { signal }) =>
    new Promise((resolve) => signal.addEventListener("abort", () => resolve(`Stopped ${++stopped}.`)));
  [stack, mcp] = await Promise.all([startStack(), startMcpServer([{ name: "slow", run: slow }])]);
  await stack.addServer("tickets", mcp.url);
  stack.identity.auditors.add("autonomous-agents");
  replica = await stack.start(stack.identity.decisionEnv);
  [alice, bob] = [replica.alice, replica.as("bob")];
});
afterEach(() => {
  expect.soft(stack.model.refused).toEqual([]);
  stack.model.reset();
});
afterAll(() => Promise.all([stack.close(), mcp.close()]));

const userTexts = () =>
  stack.model.requests
    .at(-1)
    .messages.filter(({ role }) => role === "user")
    .map(({ text }) => text);

/** The autonomous-agents service shows a token of its own, and names the task's owner. */
async function runTask(target, message, account = "autonomous-agents") {
  const service = replica.as("service", {
    sub: account,
    email: undefined,
    preferred_username: `service-account-${account}`,
  });
  const owner = userContext({ email: "alice@example.com", name: "Autonomous Agent", sub: "user-alice" });
  const stream = await service.open("POST", START, { ...target, message, trace_id: "task-1", autonomous: true }, owner);
  await stream.ended;
  return stream;
}

describe("autonomous tasks", () => {
  test("a scheduled task runs as its owner, in the conversation that was published under their email", async () => {
    const target = await stack.addAgent();
    await stack.store.collection("conversations").put({ _id: target.conversation_id, owner_id: "alice@example.com" });
    stack.model.reply = { chunks: ["All quiet."] };
    const { runId, text } = await runTask(target, "Report.");
    expect(text()).toBe("All quiet.");
    expect(stack.identity.questions).toContainEqual(
      expect.objectContaining({ subject: { type: "user", id: "user-alice" }, action: "schedule" }),
    );
    expect((await alice.run(runId)).status).toBe("completed");

    await alice.chat({ ...target, message: "Tell me more." });
    expect(userTexts()).toEqual(["Report.", "Tell me more."]);
    expect((await bob.chat({ ...target, message: "And me." })).status).toBe(403);
    expect((await runTask(target, "Report.", "another-account")).status).toBe(403);
  });

  test("a task whose owner may no longer schedule the agent gets the code on which it is disabled", async () => {
    const target = await stack.addAgent();
    stack.identity.rules[target.agent_id] = { schedule: "DENY" };
    expect(await runTask(target, "Report.")).toMatchObject({
      status: 403,
      body: { detail: { code: "agent#schedule" } },
    });
  });

  test("a burst of webhooks on one conversation loses none", async () => {
    const target = await stack.addAgent();
    stack.model.reply = ({ messages }) => ({ chunks: ["Saw ", messages.at(-1).text] });
    const events = Array.from({ length: 20 }, (_, index) => `event ${index}`);
    const streams = await Promise.all(events.map((event) => runTask(target, event)));
    expect(streams.map(({ text }) => text())).toEqual(events.map((event) => `Saw ${event}`));
    expect(userTexts().sort()).toEqual(events.sort());
  });
});

test("the scheduler's invoke is kept, so that its owner can carry on from it", async () => {
  const target = await stack.addAgent();
  stack.model.reply = { chunks: ["All quiet."] };
  const client_context = { source: "scheduler", schedule_id: "daily" };
  const { body } = await alice.post("/api/v1/chat/invoke", { ...target, message: "Report.", client_context });
  expect(body).toMatchObject({ success: true, content: "All quiet." });
  await alice.chat({ ...target, message: "Tell me more." });
  expect(userTexts()).toEqual(["Report.", "Tell me more."]);
});

test("people take turns in a Slack thread through the bot, and only through it", async () => {
  const target = await stack.addAgent();
  await stack.store
    .collection("conversations")
    .put({ _id: target.conversation_id, owner_id: "U123", client_type: "slack" });
  stack.model.reply = { chunks: ["Hello."] };
  for (const name of ["alice", "bob"]) {
    await replica.as(name, { azp: "caipe-slack-bot" }).chat({ ...target, protocol: "agui", message: `I am ${name}.` });
  }
  expect(userTexts()).toEqual(["I am alice.", "I am bob."]);
  expect((await bob.chat({ ...target, message: "From the web." })).status).toBe(403);
});

describe("workflows", () => {
  async function step() {
    const [workflow, run] = [uniqueId("workflow"), uniqueId("wfrun")];
    const owner_subject = { type: "user", id: "user-alice" };
    await stack.store.collection("workflow_runs").put({ _id: run, workflow_config_id: workflow, owner_subject });
    const { agent_id } = await stack.addAgent({ allowed_tools: { tickets: true } });
    const config = {
      fs_namespace: [workflow, run, "filesystem"],
      checkpoint_collection: "workflow_checkpoints",
      checkpoint_ttl: 86_400,
    };
    return {
      agent_id,
      conversation_id: `wf-${run}-s0-a1`,
      message: "Work.",
      protocol: "agui",
      workflow_config_id: workflow,
      config_override: { backend: { config } },
    };
  }

  test("cancelling a workflow, which only drops its stream, stops its tools", async () => {
    stack.model.script({ calls: [{ name: "tickets_slow", args: {} }] });
    const stream = await alice.openChat(await step());
    await expect.poll(() => mcp.calls.length).toBe(1);
    stream.close();
    await expect.poll(async () => [(await alice.run(stream.runId)).status, stopped]).toEqual(["cancelled", 1]);
    expect(stack.model.requests).toHaveLength(1);
  });

  test("a step's files are the workflow run's", async () => {
    const body = await step();
    stack.model.script(
      { calls: [{ name: "write_file", args: { file_path: "/out.txt", content: "Result" } }] },
      { chunks: ["Done."] },
    );
    await alice.chat(body);
    const query = new URLSearchParams({
      fs_namespace: JSON.stringify(body.config_override.backend.config.fs_namespace),
      path: "/out.txt",
    });
    expect((await alice.get(`/api/v1/files/content?${query}`)).body.content).toBe("Result");
    expect((await bob.get(`/api/v1/files/content?${query}`)).status).toBe(403);
  });
});

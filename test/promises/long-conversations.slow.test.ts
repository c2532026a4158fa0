// Promise 13, for what grows with a conversation: its history, and its subagents.
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeStores, startStack } from "../support/stack.ts";
import { interceptStoreCalls } from "../support/store-calls.ts";

const storeCalls = interceptStoreCalls();
const isSummary = ({ system }) => system.startsWith("Summarize");

describeStores("13. One user cannot stop another", (storeEnv) => {
  let stack;
  let model;
  let mcp;
  let replica;

  beforeAll(async () => {
    const MODEL_CAPABILITIES_JSON = '{"small": {"context_window": 40000}}';
    stack = await startStack({
      ...storeEnv(),
      MODEL_CAPABILITIES_JSON,
      HARNESS_ENGINE_MAX_RUNS_PER_CALLER: "10",
      HARNESS_ENGINE_MAX_FORK_BYTES: "6000000",
    });
    model = stack.model;
    mcp = await startMcpServer([{ name: "read", run: () => "r".repeat(70_000) }]);
    await stack.addServer("docs", mcp.url);
    replica = await stack.start();
  });
  afterAll(() => Promise.all([stack.close(), mcp.close()]));
  beforeEach(() => model.reset());

  test("a replica loads a long conversation from its last checkpoint, and its history stays whole", async () => {
    model.reply = (request) => ({ chunks: [isSummary(request) ? "The gist." : "Noted."] });
    const target = await stack.addAgent({ model: { provider: "openai", id: "small" } });
    const start = (turn, fields = {}) =>
      replica.alice.post("/api/v1/runs", { ...target, message: `${turn} ${"x".repeat(50_000)}`, ...fields });
    const first = (await start(0, { client_request_id: "first", on_conflict: "queue" })).body.data.run_id;
    for (let turn = 1; turn < 100; turn++)
      await replica.alice.replay((await start(turn, { on_conflict: "queue" })).body.data.run_id);
    await replica.stop();
    replica = await stack.start();

    let read = 0;
    storeCalls.around = async (_, proceed) => {
      const result = await proceed();
      if (Array.isArray(result)) for (const { facts = "" } of result) read += facts.length;
      return result;
    };
    expect((await replica.alice.chat({ ...target, message: "And now?" })).text()).toBe("Noted.");
    storeCalls.reset();
    expect(read).toBeLessThan(2_500_000);
    const texts = model.requests.at(-1).messages.map(({ text }) => text);
    expect(texts.join()).toMatch(/^A summary of the conversation so far:\n\nThe gist\..*99 x+,Noted\.,And now\?$/s);
    expect((await start(0, { client_request_id: "first" })).body.data.run_id).toBe(first);
    const history = `/api/chat/conversations/${target.conversation_id}/history?agent_id=${target.agent_id}&limit=100`;
    const { turns } = (await replica.alice.get(history)).body.data;
    expect(turns.map(({ message }) => message.text.split(" ")[0])).toEqual([
      ...Array.from({ length: 99 }, (_, at) => `${at + 1}`),
      "And",
    ]);
    expect(new Set(turns.map(({ parts }) => JSON.stringify(parts)))).toEqual(
      new Set(['[{"kind":"text","text":"Noted."}]']),
    );

    // An edit goes back past summaries and checkpoints, to what the model had then, and stores none of it again.
    const journalSize = async () => (await stack.journalText()).length;
    const before = await journalSize();
    const send = async (body) => replica.alice.replay((await start(0, body)).body.data.run_id);
    await send({ edit: turns[59].id, message: "Sooner" });
    expect(await journalSize()).toBeLessThan(before + 10_000);
    await replica.stop();
    replica = await stack.start();
    await send({ message: "And then?" });
    const sent = () => model.requests.at(-1).messages.map(({ text }) => text);
    expect(sent().join()).toMatch(/The gist\..*59 x+,Noted\.,Sooner,Noted\.,And then\?$/s);
    await send({ branch: turns[98].id, message: "Back" });
    expect(sent().slice(-3)).toEqual(["And now?", "Noted.", "Back"]);
  });

  test("a caller's searches, forks and edits read a long conversation in small pages, one request at a time", async () => {
    model.reply = (request) => ({ chunks: [isSummary(request) ? "The gist." : "Noted."] });
    const { alice } = replica;
    const { agent_id } = await stack.addAgent({
      harness: { id: "native" },
      model: { provider: "openai", id: "small" },
    });
    const begun = await alice.post("/api/chat/conversations", { title: "Long", client_type: "webui", agent_id });
    const target = { agent_id, conversation_id: begun.body.data.conversation._id };
    const path = `/api/chat/conversations/${target.conversation_id}`;
    for (let turn = 0; turn < 12; turn++) await alice.chat({ ...target, message: `${turn} ${"x".repeat(400_000)}` });
    const [first] = (await alice.get(`${path}/history`)).body.data.turns;

    let pages = [];
    storeCalls.around = async ({ args }, proceed) => {
      const result = await proceed();
      const size = Array.isArray(result) ? result.reduce((sum, { facts = "" }) => sum + facts.length, 0) : 0;
      if (size > 1_000_000) pages.push({ size, from: args[0].where._id.$gte });
      return result;
    };
    const twice = async (send) => {
      pages = [];
      const answers = await Promise.all([send(), send()]);
      expect(Math.max(...pages.map(({ size }) => size))).toBeLessThanOrEqual(2_000_000);
      // Side by side, they would each read a page before either read the next.
      expect(pages[1].from).not.toBe(pages[0].from);
      return answers;
    };
    const searches = await twice(() => alice.get("/api/chat/search?q=role"));
    expect(searches.map(({ body }) => body.data.items)).toEqual([[], []]);
    const [forked] = await twice(() => alice.post(`${path}/fork`, {}));

    await replica.stop();
    replica = await stack.start();
    pages = [];
    const fork = { agent_id, conversation_id: forked.body.data.conversation._id };
    expect((await replica.alice.chat({ ...fork, message: "And now?" })).text()).toBe("Noted.");
    expect(pages.reduce((sum, { size }) => sum + size, 0)).toBeLessThan(3_000_000);
    expect(model.requests.at(-1).messages[0].text).toContain("The gist.");
    const copied = (await replica.alice.get(`/api/chat/conversations/${fork.conversation_id}/history`)).body.data;
    expect(copied.turns.map(({ status }) => status)).toEqual(Array(13).fill("completed"));

    const file = { fs_namespace: [agent_id, target.conversation_id, "filesystem"], path: "/a" };
    await replica.alice.request("PUT", "/api/v1/files/content", { ...file, content: "x".repeat(2_000_000) });
    const tooLarge = await replica.alice.post(`${path}/fork`, {});
    expect([tooLarge.status, JSON.stringify(tooLarge.body)]).toEqual([413, expect.stringContaining("fork_too_large")]);
    const edit = () => replica.alice.post("/api/v1/runs", { ...target, edit: first.id, message: "Sooner" });
    const edited = (await twice(edit)).find(({ status }) => status === 202);
    await replica.alice.replay(edited.body.data.run_id);
    storeCalls.reset();
  });

  test("a checkpoint keeps a subagent's open call and the turn's counts, through a restart and retention", async () => {
    const target = await stack.addAgent({
      model: { provider: "openai", id: "small" },
      allowed_tools: { docs: true },
      interrupt_on: { docs: { read: true } },
      limits: { max_tool_calls: 3 },
    });
    const checkpoints = async () => (await stack.journalText()).split('kind\\":\\"checkpoint').length;
    const say = () => replica.alice.chat({ ...target, message: "x".repeat(50_000) });
    const approve = async () =>
      (await replica.alice.resume(target, { type: "tool_approval", decision: "approve" })).frames.at(-1);
    model.reply = { chunks: ["Noted."] };
    for (let turn = 0; turn < 19; turn++) await say();
    const calls = [{ name: "task", args: { subagent_type: "general-purpose", description: "Read." } }];
    model.reply = (request) =>
      isSummary(request) ? { chunks: ["The gist."] } : { calls: [calls.pop() ?? { name: "docs_read", args: {} }] };
    await say();
    const before = await checkpoints();
    expect([(await approve()).event, await checkpoints()]).toEqual(["input_required", before + 1]);
    await replica.stop();
    replica = await stack.start();
    await replica.engine.retention.sweep(new Date(Date.now() + 40 * 86_400_000));
    expect([(await approve()).data.code, mcp.calls.length]).toEqual(["run_limit_exceeded", 2]);
  });

  test("results that context editing hides from the model are summarized too, before they fill memory", async () => {
    let steps = 0;
    const calls = Array(10).fill({ name: "docs_read", args: {} });
    model.reply = (request) =>
      isSummary(request) ? { chunks: ["The gist."] } : ++steps <= 14 ? { calls } : { chunks: ["Read."] };
    const target = await stack.addAgent({
      allowed_tools: { docs: true },
      model: { provider: "openai", id: "gpt-4.1" },
    });
    expect((await replica.alice.chat({ ...target, message: "Read on." })).text()).toBe("Read.");
    expect(model.requests.at(-1).messages[0].text).toContain("The gist.");
    expect(model.refused).toEqual([]);
  });

  test("subagents count as runs: those for which there is no room wait, and all finish", async () => {
    let [working, most] = [0, 0];
    let release;
    const released = new Promise((resolve) => (release = resolve));
    const task = { name: "task", args: { subagent_type: "general-purpose", description: "Part." } };
    model.reply = async ({ messages: [{ text }, ...rest] }) => {
      if (text === "Split it.") return rest.length > 0 ? { chunks: ["All done."] } : { calls: Array(40).fill(task) };
      if (text !== "Part.") return { chunks: ["Hello."] };
      most = Math.max(most, ++working);
      await released;
      working--;
      return { chunks: ["Done."] };
    };
    const splitting = await replica.alice.openChat({ ...(await stack.addAgent()), message: "Split it." });
    await expect.poll(() => working).toBe(5);
    expect((await replica.alice.chat({ ...(await stack.addAgent()), message: "Hi." })).text()).toBe("Hello.");
    release();
    await splitting.ended;
    expect([most, splitting.text()]).toEqual([5, `${"Done.".repeat(40)}All done.`]);
  });
});

// Several replicas on one MongoDB.
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { assertNoStartupIndexes, up } from "#mongo-predeploy";
import { deferred } from "../../src/common/deferred.ts";
import { parseEngineSettings } from "../../src/engine-settings.ts";
import { startService } from "../../src/service.ts";
import { MIGRATIONS_DIRECTORY as dir, MIGRATIONS_PREFIX as prefix } from "../../src/store/migration-files.ts";
import { createClient } from "../support/client.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeMongo, startMongo } from "../support/mongod.ts";
import { queriesDuring, unindexed } from "../support/query-plans.ts";
import { startStack } from "../support/stack.ts";

const APPROVE = { type: "tool_approval", decision: "approve" };
const PAY = { calls: [{ name: "bank_pay", args: {} }] };

describeMongo("Replicas on one MongoDB", () => {
  let mongo;
  let stack;
  let mcp;
  let one;
  let two;
  beforeAll(async () => {
    mongo = await startMongo("replica-set");
    stack = await startStack({ MONGODB_URI: mongo.uri });
    mcp = await startMcpServer([{ name: "pay", run: () => "Paid." }]);
    await stack.addServer("bank", mcp.url);
    [one, two] = await Promise.all([stack.start(), stack.start()]);
  });
  afterEach(() => {
    stack.model.reset();
    mcp.calls.length = 0;
  });
  afterAll(async () => {
    await stack.close();
    await Promise.all([mcp.close(), mongo.stop()]);
  });
  const payer = (fields = {}) => stack.addAgent({ allowed_tools: { bank: true }, ...fields });
  const gatedPayer = () => payer({ interrupt_on: { bank: { pay: true } } });

  test("6. A run outlives its client: another replica follows it live and replays it", async () => {
    const released = deferred();
    stack.model.script({ chunks: ["a", "b", "c"], holdAfter: 2, release: released.promise });
    const { runId } = await one.alice.openChat({ ...(await stack.addAgent()), message: "Go." });
    const follower = await two.alice.openRun(runId);
    await expect.poll(follower.text).toBe("ab");
    released.resolve();
    await follower.ended;
    expect(follower.frames).toEqual((await one.alice.replay(runId)).frames);
    expect((await two.alice.replay(runId, 3)).frames).toEqual(follower.frames.slice(3));
  });

  test("1. One live turn per conversation, and each replica sees the other's history", async () => {
    const target = await stack.addAgent();
    stack.model.reply = ({ messages }) => ({ chunks: [`${messages.length}`] });
    const turns = await Promise.all(
      [one, two, one, two, one, two].map(({ alice }) => alice.chat({ ...target, message: "Go." })),
    );
    expect(turns.map((turn) => Number(turn.text())).sort((a, b) => a - b)).toEqual([1, 3, 5, 7, 9, 11]);
  });

  test("3. An approval is spent once, whichever replicas are asked", async () => {
    const target = await gatedPayer();
    stack.model.script(PAY, { chunks: ["Paid."] });
    await one.alice.chat({ ...target, message: "Pay." });
    const resumes = await Promise.all([two, one, two, one].map(({ alice }) => alice.resume(target, APPROVE)));
    expect(resumes.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409]);
    expect(mcp.calls).toHaveLength(1);
  });

  test("a cancel on another replica returns once the conversation is free", async () => {
    const target = await stack.addAgent();
    stack.model.script({ chunks: ["a", "b"], holdAfter: 1 }, { chunks: ["Next."] });
    const stream = await one.alice.openChat({ ...target, message: "Go." });
    await expect.poll(stream.text).toBe("a");
    expect((await two.alice.post("/api/v1/runs/cancel-active", target)).body.data).toEqual({
      cancelled: true,
      run_id: stream.runId,
    });
    const next = await two.alice.post("/api/v1/runs", { ...target, message: "Again." });
    expect((await one.alice.replay(next.body.data.run_id)).text()).toBe("Next.");
    expect(stream.frames.at(-1).data).toEqual({ outcome: "cancelled" });
  });

  test("a clear on another replica leaves no history in this one's memory", async () => {
    const target = await stack.addAgent();
    stack.model.reply = ({ messages }) => ({ chunks: [`${messages.length}`] });
    for (const expected of ["1", "3"])
      expect((await one.alice.chat({ ...target, message: "Go." })).text()).toBe(expected);
    await two.alice.post("/api/v1/sessions/clear", target);
    expect((await one.alice.chat({ ...target, message: "Go." })).text()).toBe("1");
  });

  test("2. No tool call runs twice: a frozen owner that wakes changes nothing and starts nothing", async () => {
    const frozen = await stack.spawn();
    const target = await payer();
    const released = deferred();
    stack.model.script({ ...PAY, chunks: ["a", "b"], holdAfter: 1, release: released.promise }, { chunks: ["Next."] });
    const stream = await frozen.alice.openChat({ ...target, message: "Pay." });
    await expect.poll(stream.text).toBe("a");
    frozen.child.kill("SIGSTOP");
    const recovered = await two.alice.replay(stream.runId);
    expect(recovered.frames.at(-1).data.code).toBe("thread_durability_uncertain");
    await two.alice.chat({ ...target, message: "Never mind." });
    released.resolve();
    frozen.child.kill("SIGCONT");
    expect(await stream.ended).toEqual({ complete: true });
    expect(stream.frames.at(-1)).toMatchObject({ id: recovered.frames.at(-1).id, event: "error" });
    expect(mcp.calls).toEqual([]);
    expect((await one.alice.replay(stream.runId)).frames).toEqual(recovered.frames);
    await frozen.kill();
  });

  test("every query on a turn's path uses an index", async () => {
    const db = mongo.client.db(stack.env.MONGODB_DATABASE);
    const skill = { _id: "triage-document", id: "triage", name: "Triage", visibility: "global", skill_content: "Go." };
    await stack.store.collection("agent_skills").put(skill);
    const { agent_id: helper } = await stack.addAgent();
    const target = await payer({
      interrupt_on: { bank: { pay: true } },
      memory: { enabled: true },
      skills: ["triage", "hub-main-pdf"],
      subagents: [{ agent_id: helper, name: "helper", description: "Helps." }],
    });
    const calls = [
      { name: "write_file", args: { file_path: "/notes.md", content: "Notes." } },
      { name: "grep", args: { pattern: "Notes" } },
      { name: "save_memory", args: { key: "tea", content: "Likes tea." } },
      { name: "search_memory", args: { query: "tea" } },
      { name: "task", args: { subagent_type: helper, description: "Help." } },
    ];
    stack.model.script({ calls }, { chunks: ["Helped."] }, PAY, { chunks: ["a", "b"], holdAfter: 1 });

    const queries = await queriesDuring(db, async (seen) => {
      await one.alice.chat({ ...target, message: "Pay." });
      const { runId } = await two.alice.openResume(target, APPROVE);
      const follower = await one.alice.openRun(runId, 1);
      await expect.poll(follower.text).toBe("a");
      await one.alice.request("DELETE", `/api/v1/runs/${runId}`);
      await one.alice.get(`/api/v1/runs/${runId}/events?after=2`);
      await expect.poll(async () => (await seen()).some(({ filter }) => filter.holder?.$gt === "")).toBe(true);
    });

    const collections = ["harness_journal", "harness_files", "harness_memories", "dynamic_agents", "agent_skills"];
    expect([...new Set(queries.map(({ find }) => find))]).toEqual(expect.arrayContaining(collections));
    // Apart from any turn, a replica reads the lists of replicas, budgets, migrations and triggers whole.
    // Files and memories are sorted once an index has picked one owner's.
    const indexed = queries
      .filter(({ find }) => !/^harness_(replicas|budgets|engine_)/.test(find))
      .filter(({ find, filter }) => !filter.triggers && (find !== "harness_triggers" || filter.due_at))
      .map((query) => (/^harness_(files|memories)$/.test(query.find) ? { ...query, sort: {} } : query));
    expect(await unindexed(db, indexed)).toEqual([]);
  });

  test("with a job that migrates, a replica builds nothing and turns ready by itself once the job has run", async () => {
    const db = mongo.freshDatabase();
    const env = { ...stack.env, MONGODB_DATABASE: db.databaseName, HARNESS_ENGINE_MIGRATIONS_PRE_DEPLOY: "true" };
    let service;
    const get = (path) => createClient(`http://127.0.0.1:${service.port}`, {}).get(path);
    await assertNoStartupIndexes({ db, dir }, async () => {
      service = await startService(parseEngineSettings(env));
      expect(await get("/readyz")).toMatchObject({
        status: 503,
        body: { error: expect.stringContaining("0001_runs_by_id") },
      });
      expect((await get("/health")).status).toBe(200);
    });
    await up({ db, dir, prefix });
    await expect.poll(async () => (await get("/readyz")).status).toBe(200);
    await service.stop();
  });
});

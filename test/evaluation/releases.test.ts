import { afterAll, beforeAll, expect, test } from "vitest";
import { data } from "../console-api/support.ts";
import { outcomeOf, turn } from "../spend/support.ts";
import { describeStores, uniqueId } from "../support/stack.ts";
import { AGENTS, calls, evaluate, saveAgent, says, startEvaluationStack } from "./support.ts";

describeStores("releases", (storeEnv) => {
  let stack;
  let replica;
  let alice;

  async function anAgent(fields = {}) {
    const id = await saveAgent(alice, { system_prompt: "One", visibility: "global", ...fields });
    const at = `${AGENTS}/agents/${id}`;
    return {
      id,
      read: () => data(alice.get(at)),
      release: () => data(alice.get(`${at}/release`)),
      save: (fields) => alice.request("PUT", `${AGENTS}?id=${id}`, fields),
      stage: async (fields) => (await data(alice.post(`${at}/versions`, fields))).version,
      step: (name, body = {}) => alice.post(`${at}/${name}`, body),
      rollOut: (version, percent) => alice.request("PUT", `${at}/rollout`, { version, percent }),
      /** What the model was prompted with, and the version that the run records. */
      async chat(conversation_id = uniqueId("chat"), more = {}) {
        const { run_id, of } = await turn(alice, { agent_id: id, conversation_id }, more);
        return `${of("content.delta")[0]?.text} ${(await alice.run(run_id)).agent_version}`;
      },
    };
  }

  beforeAll(async () => {
    stack = await startEvaluationStack(storeEnv());
    replica = await stack.start();
    alice = replica.as("alice", { groups: ["admins"] });
    stack.model.reply = ({ system }) => says(system.split("\n")[0]);
  });
  afterAll(() => stack.close());

  test("a staged version runs only for an editor who names it, and a plain save still goes live", async () => {
    const agent = await anAgent();
    expect([await agent.stage({ system_prompt: "Two" }), await agent.stage({ system_prompt: "Two" })]).toEqual([2, 2]);
    expect([await agent.chat(), await agent.chat(undefined, { agent_version: 2 })]).toEqual(["One 1", "Two 2"]);
    const named = (agent_version) => ({
      agent_id: agent.id,
      conversation_id: uniqueId("chat"),
      message: "Hi",
      agent_version,
    });
    expect((await replica.as("bob").post("/api/v1/runs", named(2))).status).toBe(403);
    expect((await alice.post("/api/v1/runs", named(9))).status).toBe(404);
    await data(agent.save({ system_prompt: "Three", expected_revision: 1 }));
    expect(await agent.chat()).toBe("Three 3");
  });

  test("a rollout takes its share of new conversations, keeps each, and is counted by version", async () => {
    const agent = await anAgent();
    await agent.chat(`${agent.id}-old`);
    await agent.stage({ system_prompt: "Two" });
    await data(agent.rollOut(2, 50));
    const chats = Array.from({ length: 30 }, (_, at) => `${agent.id}-${at}`);
    const all = () => Promise.all(chats.map((chat) => agent.chat(chat)));
    const first = await all();
    expect(new Set(first)).toEqual(new Set(["One 1", "Two 2"]));
    await data(agent.rollOut(2, 100));
    expect(await all()).toEqual(first);
    expect(await agent.chat(`${agent.id}-old`)).toBe("One 1");
    stack.model.script({ status: 401 });
    const { run_id } = await turn(alice, { agent_id: agent.id, conversation_id: `${agent.id}-new` });
    await data(alice.request("PUT", `/api/ratings/${run_id}`, { value: "down" }));
    const runs = 2 * first.filter((one) => one === "Two 2").length;
    await expect
      .poll(async () => (await agent.release()).versions)
      .toMatchObject([
        { version: 2, state: "rollout", runs: runs + 1, errors: 1, down: 1, usage: { cost_usd: runs / 100 } },
        { version: 1, state: "live", runs: 61 - runs, errors: 0, down: 0 },
      ]);
    expect(await data(agent.step("rollback"))).toMatchObject({ live_version: 1, rollout: null });
    expect(await agent.chat(`${agent.id}-new`)).toBe("One 1");
  });

  test("a paused turn stays on its version, under the guards of a save that has ended the rollout", async () => {
    const agent = await anAgent();
    await agent.stage({ system_prompt: "Two", interrupt_on: { tickets: { close: true } } });
    await data(agent.rollOut(2, 100));
    const target = { agent_id: agent.id, conversation_id: uniqueId("chat") };
    stack.model.script(calls("tickets_close"));
    const [{ interrupt_id }] = (await turn(alice, target)).of("interrupt.requested");
    expect((await data(agent.save({ allowed_tools: {} }))).warnings).toMatchObject([{ code: "rollout_ends" }]);
    const resume = { command: "resume", interrupt_id, resume_data: { type: "tool_approval", decision: "approve" } };
    const { run_id, of } = await outcomeOf(alice, alice.post("/api/v1/runs", { ...target, ...resume }));
    expect([of("content.delta")[0].text, (await alice.run(run_id)).agent_version, stack.tickets.calls]).toEqual([
      "Two",
      2,
      [],
    ]);
    expect(await agent.chat(target.conversation_id)).toBe("One 3");
  });

  test("a rollback restores all of a version but its sharing, and the next goes further back", async () => {
    const agent = await anAgent({ limits: { max_tool_calls: 3 } });
    await data(agent.save({ system_prompt: "Two" }));
    const second = await agent.read();
    await agent.stage({ system_prompt: "Three", limits: null, allowed_tools: {}, memory: { enabled: true } });
    expect(await data(agent.step("promote"))).toMatchObject({ live_version: 4, previous_version: 2 });
    await data(agent.save({ visibility: "private" }));
    await data(agent.step("rollback", { expected_revision: 5 }));
    expect((await agent.step("rollback", { expected_revision: 5 })).status).toBe(409);
    expect(await agent.read()).toEqual({
      ...second,
      version: 6,
      visibility: "private",
      updated_at: expect.any(String),
    });
    await data(agent.step("rollback"));
    expect(await agent.chat()).toBe("One 7");
    expect([(await agent.step("rollback")).status, (await agent.step("rollback", { version: 3 })).status]).toEqual([
      409, 409,
    ]);
  });

  const pii = { middleware: [{ type: "pii", enabled: true, params: { pii_type: "email", strategy: "redact" } }] };
  test.each([
    [{ interrupt_on: { tickets: { close: true } } }, "interrupt_on.tickets.close"],
    [{ approval_policy: "sensitive_only" }, "approval_policy"],
    [{ limits: { max_tool_calls: 3 } }, "limits.max_tool_calls"],
    [{ features: pii }, "features.middleware (pii rule for 'email')"],
    [{ allowed_tools: { tickets: ["find"] } }, "allowed_tools.tickets"],
    [{ builtin_tools: { write_file: { enabled: false } } }, "builtin_tools.write_file"],
    [{ overridable: [] }, "overridable (model)"],
  ])("only a rollback lifts %j from a version that is older, and it says so", async (guard, field) => {
    const agent = await anAgent();
    const version = await agent.stage({ system_prompt: "Two" });
    await data(agent.save(guard));
    const named = (agent_version) =>
      alice.post("/api/v1/runs", {
        agent_id: agent.id,
        conversation_id: uniqueId("chat"),
        message: "Hi",
        agent_version,
      });
    const steps = [named(1), named(version), agent.rollOut(version, 5), agent.step("promote", { version })];
    for (const { status, body } of await Promise.all(steps)) {
      expect([status, JSON.stringify(body)]).toEqual([409, expect.stringContaining(field)]);
    }
    expect((await agent.release()).versions.map(({ lifts }) => lifts.includes(field))).toEqual([false, true, true]);
    await data(agent.rollOut(await agent.stage({ system_prompt: "Two" }), 5));
    expect((await data(agent.step("rollback", { version: 1 }))).lifted).toContain(field);
  });

  test("a rollback of an agent that was turned off leaves it off, and undoes the change before that", async () => {
    const agent = await anAgent();
    await data(agent.save({ system_prompt: "Bad" }));
    const version = await agent.stage({ system_prompt: "Staged" });
    await data(agent.save({ enabled: false, require_cases: true }));
    expect((await agent.step("promote", { version })).body.code).toBe("lifts_guards");
    expect((await data(agent.step("rollback"))).lifted).toEqual([]);
    expect(await agent.read()).toMatchObject({ system_prompt: "One", enabled: false, require_cases: true });
  });

  test("required cases hold back each way of going live, until they pass on that very version", async () => {
    const agent = await anAgent({ require_cases: true });
    const store = (cases) => data(alice.request("PUT", "/api/cases", { agent_id: agent.id, cases }));
    const [bad, good] = [await agent.stage({ system_prompt: "Bad" }), await agent.stage({ system_prompt: "Good" })];
    const refusals = async (version, system_prompt) =>
      [
        await agent.save({ system_prompt }),
        await agent.rollOut(version, 5),
        await agent.step("promote", { version }),
      ].map(({ body }) => body.code);
    const REFUSED = Array(3).fill("cases_not_passed");
    expect(await refusals(good, "Good")).toEqual(REFUSED);
    await store([{ name: "a", message: "Hi", expect: { contains: "Good" } }]);
    await evaluate(stack, alice, agent.id, undefined, { variants: [{ version: bad }, { version: good }] });
    expect(await refusals(bad, "Bad")).toEqual(REFUSED);
    await data(agent.rollOut(good, 5));
    await store([{ name: "b", message: "Hi" }]);
    expect((await agent.step("promote")).status).toBe(409);
    await evaluate(stack, alice, agent.id, undefined, { variants: [{ config: { system_prompt: "Good" } }] });
    await data(agent.step("promote"));
    await data(agent.save({ description: "No case can tell" }));
    await data(agent.step("rollback", { version: 1 }));
  });

  test("a run records its override, and the version that another writer's edit became", async () => {
    const agent = await anAgent();
    await stack.store.collection("dynamic_agents").update({ _id: agent.id }, { system_prompt: "Theirs" });
    replica.engine.agents.forget(agent.id);
    expect([await agent.chat(), (await agent.read()).version]).toEqual(["Theirs 2", 2]);
    const [target, config_override] = [
      { agent_id: agent.id, conversation_id: uniqueId("chat") },
      { system_prompt: "Just once" },
    ];
    const { run_id } = await turn(alice, target, { config_override });
    expect(await alice.run(run_id)).toMatchObject({ config_override });
    await data(alice.post("/api/v1/sessions/clear", target));
    expect(await stack.journalText()).not.toContain("Just once");
  });
});

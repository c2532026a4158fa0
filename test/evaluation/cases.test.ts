import { afterAll, beforeAll, expect, test } from "vitest";
import { data } from "../console-api/support.ts";
import { outcomeOf, turn } from "../spend/support.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeStores, uniqueId } from "../support/stack.ts";
import { AGENTS, agentFields, calls, evaluate, obedient, saveAgent, startEvaluationStack } from "./support.ts";

describeStores("stored cases and ratings", (storeEnv) => {
  let stack;
  let replica;
  let alice;
  const casesOf = async (agent_id) => (await data(alice.get(`/api/cases?agent_id=${agent_id}`))).items;
  const fromRun = (run_id, more = {}, client = alice) => client.post("/api/cases/from-run", { run_id, ...more });
  const rate = (client, run_id, rating) => client.request("PUT", `/api/ratings/${run_id}`, rating);
  const chatWith = async (fields) => ({
    agent_id: await saveAgent(alice, { visibility: "global", ...fields }),
    conversation_id: uniqueId("chat"),
  });

  beforeAll(async () => {
    stack = await startEvaluationStack(storeEnv());
    replica = await stack.start();
    alice = replica.as("alice", { groups: ["admins"] });
    stack.model.reply = obedient;
  });
  afterAll(() => stack.close());

  test("a real turn becomes a case with its history and results, and runs again with no real call", async () => {
    const target = await chatWith({ interrupt_on: { tickets: { close: true } } });
    await turn(alice, target, { message: 'call tickets_find {"id":1}' });
    const paused = await turn(alice, target, { message: 'call tickets_close {"id":1}' });
    expect((await fromRun(paused.run_id)).status).toBe(409);
    const answer = {
      interrupt_id: paused.of("interrupt.requested")[0].interrupt_id,
      resume_data: { type: "tool_approval", decision: "approve" },
    };
    await outcomeOf(alice, alice.post("/api/v1/runs", { ...target, command: "resume", ...answer }));
    const heard = () => stack.model.requests.at(-1).messages.map(({ role, text }) => [role, text]);
    const really = heard();
    await turn(alice, target, { message: "Later, and private" });
    const made = await data(fromRun(paused.run_id, { expect: { equals: "Really closed" } }));
    expect(made.case).toMatchObject({
      tools: { tickets_close: [{ args: { id: 1 }, result: "Really closed" }] },
      expect: { calls: ["tickets_close"] },
    });
    expect((await fromRun(paused.run_id)).body.code).toBe("case_exists");
    stack.tickets.calls.length = 0;
    expect((await evaluate(stack, alice, target.agent_id)).variants).toMatchObject([{ passed: 1, unanswered: 0 }]);
    expect([heard(), stack.tickets.calls]).toEqual([really, []]);
  });

  test("a case made of a turn can be run, and names what it lacks", async () => {
    const target = await chatWith({ system_prompt: "Help {{ client_context.room }}." });
    const more = { message: "call made_up {}", context: "Be terse.", config_override: { system_prompt: "Once" } };
    const { warnings } = await data(fromRun((await turn(alice, target, more)).run_id));
    for (const lack of ["`context`", "`client_context`", "made_up", "`config_override`"]) {
      expect(warnings).toContainEqual(expect.stringContaining(lack));
    }
    expect((await evaluate(stack, alice, target.agent_id)).variants).toMatchObject([{ passed: 1 }]);
  });

  test("a call that an approver edited is answered for the arguments that the model gave", async () => {
    const target = await chatWith({ interrupt_on: { tickets: { close: true } } });
    const paused = await turn(alice, target, { message: 'call tickets_close {"id":1}' });
    const [{ interrupt_id }] = paused.of("interrupt.requested");
    const resume_data = { type: "tool_approval", decision: "edit", edited_args: { id: 2 } };
    await outcomeOf(alice, alice.post("/api/v1/runs", { ...target, command: "resume", interrupt_id, resume_data }));
    expect(stack.tickets.calls.at(-1)).toMatchObject({ args: { id: 2 } });
    expect((await data(fromRun(paused.run_id))).case.tools.tickets_close).toMatchObject([{ args: { id: 1 } }]);
  });

  test("an agent with many tools really searches for them in an evaluation", async ({ onTestFinished }) => {
    const many = await startMcpServer(Array.from({ length: 130 }, (_, at) => ({ name: `t${at}`, run: () => "Real" })));
    onTestFinished(() => many.close());
    await stack.addServer("many", many.url, { visibility: "global" });
    const target = await chatWith({ allowed_tools: { many: true } });
    const script = () => stack.model.script(calls("search_tools", { query: "many_t7" }), calls("many_t7"));
    script();
    const made = await data(fromRun((await turn(alice, target)).run_id));
    expect([Object.keys(made.case.tools), made.warnings]).toEqual([["many_t7"], []]);
    script();
    expect((await evaluate(stack, alice, target.agent_id)).variants).toMatchObject([{ passed: 1, unanswered: 0 }]);
    expect(stack.model.requests.at(-1).tools).toContain("many_t7");
    expect(many.calls).toHaveLength(1);
  });

  test("an editor gets another's turn only while they share it, and its copy goes with their erasure", async () => {
    const bob = replica.as("bob");
    const target = await chatWith();
    const { run_id } = await turn(bob, target, { message: "call tickets_close {}" });
    expect((await rate(alice, run_id, { value: "up", shared: true })).status).toBe(404);
    await data(rate(bob, run_id, { value: "down", comment: "Too hasty" }));
    expect((await fromRun(run_id)).status).toBe(404);
    const listed = await data(alice.get(`/api/ratings?agent_id=${target.agent_id}`));
    expect(listed.items).toEqual([
      { run_id, agent_version: 1, value: "down", comment: "Too hasty", shared: false, created_at: expect.any(String) },
    ]);
    await data(rate(bob, run_id, { value: "down", comment: "Too hasty", shared: true }));
    expect((await fromRun(run_id, {}, replica.as("carol"))).status).toBe(403);
    expect((await data(fromRun(run_id))).case.expect).toEqual({ judge: expect.stringContaining("Too hasty") });
    await data(bob.request("DELETE", `/api/ratings/${run_id}`));
    expect((await fromRun(run_id, { dry_run: true })).status).toBe(404);
    expect(await casesOf(target.agent_id)).toHaveLength(1);
    await data(alice.request("DELETE", "/api/admin/users?id=user-bob&erase=true"));
    expect(await casesOf(target.agent_id)).toEqual([]);
  });

  test("a rating goes with its conversation, and cases with their agent", async () => {
    const target = await chatWith();
    const { agent_id } = target;
    const { run_id } = await turn(alice, target);
    await data(rate(alice, run_id, { value: "up" }));
    await data(alice.post("/api/v1/sessions/clear", target));
    expect((await data(alice.get(`/api/ratings?agent_id=${agent_id}`))).total).toBe(0);
    expect([(await rate(alice, run_id, { value: "up" })).status, (await fromRun(run_id)).status]).toEqual([404, 404]);
    const cases = [
      { name: "é/b", message: "Hi" },
      { name: "a", message: "Hi" },
    ];
    await data(alice.request("PUT", "/api/cases", { agent_id, cases }));
    expect(await casesOf(agent_id)).toEqual(cases.toReversed());
    expect((await alice.request("PUT", "/api/cases", { agent_id, cases, replace: false })).status).toBe(409);
    await data(alice.request("DELETE", `${AGENTS}?id=${agent_id}`));
    await data(alice.post(`${AGENTS}?id=${agent_id}`, agentFields()));
    expect(await casesOf(agent_id)).toEqual([]);
  });
});

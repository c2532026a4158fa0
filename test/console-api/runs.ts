import { expect, test } from "vitest";
import { call, OPENAI } from "../agents/support.ts";
import { uniqueId } from "../support/stack.ts";
import { AGENTS, beginConversation, data, draft, failure, put, RUNS, remove, runTurn } from "./support.ts";

const MIRROR = "/api/harness-engine";
const GATED = { allowed_tools: { tickets: true }, interrupt_on: { tickets: { close: true } } };

export function runTests(world) {
  test("a caller's runs are listed newest first, by status, agent, conversation and harness", async () => {
    const client = world.as(uniqueId("runner"));
    const one = await beginConversation(client, (await world.stack.addAgent()).agent_id);
    const two = await world.stack.addAgent();
    world.model.script({ chunks: ["Yes."] }, { status: 400, error: "No" }, { chunks: ["Wait"], holdAfter: 0 });
    const completed = await runTurn(client, { ...one.target, message: "A" });
    const failed = await runTurn(client, { ...two, message: "B" });
    const running = (await data(client.post(RUNS, { ...one.target, message: "C" }))).run_id;
    const list = (query = "") => data(client.get(`${RUNS}?${query}`));
    const ids = async (query) => (await list(query)).items.map(({ run_id }) => run_id);

    expect((await list()).items).toMatchObject([
      { run_id: running },
      { run_id: failed, status: "failed", conversation_title: null },
      { run_id: completed, status: "completed", agent_name: "Example", conversation_title: "Chat" },
    ]);
    expect([(await list("page_size=2")).has_more, await ids("page_size=2&page=2")]).toEqual([true, [completed]]);
    await expect.poll(() => ids("status=running")).toEqual([running]);
    expect(await ids("status=failed")).toEqual([failed]);
    expect(await ids(`agent_id=${two.agent_id}`)).toEqual([failed]);
    expect(await ids(`conversation_id=${one.target.conversation_id}`)).toEqual([running, completed]);
    expect([await ids("harness_id=strands"), (await ids("harness_id=deepagents&status=")).length]).toEqual([[], 3]);
    expect((await data(client.get(`${RUNS}/${running}/timeline`))).steps).toEqual([]);
    expect((await data(client.get(`${RUNS}/${failed}/timeline`))).error.code).toEqual(expect.any(String));
    expect((await data(remove(client, `${RUNS}/${running}`))).status).toBe("cancelled");
  });

  test("a timeline has each model and tool call, and their tokens add up to the run's", async () => {
    const target = await world.stack.addAgent({ allowed_tools: { tickets: true } });
    const { runId } = await world.say(target, { chunks: ["A", "B"], gapMs: 30, ...call("lookup") });
    const { run, steps, duration_ms } = await data(world.alice.get(`${RUNS}/${runId}/timeline`));
    expect(steps).toMatchObject([
      { kind: "model", model: OPENAI, namespace: [] },
      { kind: "tool", name: "tickets_lookup", result: { text: "It is open.", is_error: false } },
      { kind: "model" },
    ]);
    expect(steps[0].usage.output_tokens + steps[2].usage.output_tokens).toBe(run.usage.output_tokens);
    expect(steps[1].start_ms).toBeGreaterThanOrEqual(25);
    expect(steps[1].start_ms + steps[1].duration_ms).toBeLessThanOrEqual(duration_ms);
  });

  test("the inbox holds an approval until it is answered, abandoned or can no longer be answered", async () => {
    const client = world.as(uniqueId("approver"));
    const inbox = () => data(client.get(`${MIRROR}/approvals`));
    const paused = [];
    for (let count = 0; count < 4; count++) {
      const agent = await data(client.post(AGENTS, draft(GATED)));
      const conversation = await beginConversation(client, agent._id);
      world.model.script(call("close"));
      paused.unshift({ ...conversation, run_id: await runTurn(client, { ...conversation.target, message: "Close" }) });
    }
    const { items, total } = await inbox();
    expect([total, items.map(({ run }) => run.run_id)]).toEqual([4, paused.map(({ run_id }) => run_id)]);
    expect((await data(world.admin.get(`${MIRROR}/approvals`))).total).toBe(0);

    const [answered, abandoned, deleted, orphaned] = paused;
    world.model.reply = { chunks: ["Done."] };
    const resume_data = { type: "tool_approval", decisions: [{ decision: "edit", edited_args: { id: 7 } }] };
    const { interrupt_id } = items[0].interrupt;
    const resumed = await runTurn(client, { ...answered.target, command: "resume", interrupt_id, resume_data });
    expect((await data(client.get(`${answered.path}/history`))).turns).toMatchObject([
      { status: "completed", parts: [{ args: { id: 7 }, decision: "approved" }, { text: "Done." }] },
    ]);
    expect((await data(client.get(`${RUNS}/${resumed}/timeline`))).steps).toMatchObject([
      { name: "tickets_close", args: { id: 7 }, result: { text: "Closed." } },
      { kind: "model" },
    ]);
    await runTurn(client, { ...abandoned.target, message: "Never mind" });
    await data(remove(client, deleted.path));
    expect((await inbox()).items.map(({ run }) => run.run_id)).toEqual([orphaned.run_id]);
    await data(remove(client, `${AGENTS}?id=${orphaned.target.agent_id}`));
    expect(await inbox()).toMatchObject({ items: [], total: 0 });
  });

  test("the mirror saves the same agent as the editor, and fails in the console's envelope", async () => {
    const { alice } = world;
    const blueprint = {
      id: uniqueId("agent"),
      name: "Mirrored",
      harness: { id: "deepagents", profile_id: "default" },
      prompt: { system: "Help." },
      model: { policy: "configured", ...OPENAI },
    };
    expect((await data(alice.post(`${MIRROR}/agent-drafts/validate`, { blueprint }))).valid).toBe(true);
    await data(put(alice, `${MIRROR}/agents/${blueprint.id}`, { blueprint }));
    await data(put(alice, `${AGENTS}?id=${blueprint.id}`, { name: "Edited" }));
    expect((await data(alice.get(`${MIRROR}/agents/${blueprint.id}`))).version).toMatchObject({
      version: 2,
      blueprint: { name: "Edited" },
    });
    expect(await failure(alice.get(`${RUNS}/none`))).toMatchObject({ status: 404, error: "Run not found" });
    expect(await failure(alice.post(RUNS, "{"))).toMatchObject({ status: 400, code: "INVALID_REQUEST" });
  });
}

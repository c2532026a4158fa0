// What is charged, to whom, and who may see it.

import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { data } from "../console-api/support.ts";
import { dataFrame } from "../support/model-server/format.ts";
import { describeStores, startStack, uniqueId } from "../support/stack.ts";
import { delegationTo, keepToOneDay, report, rowOf, SPEND_ENV, turn, withHelper } from "./support.ts";

keepToOneDay();

describeStores("Usage", (storeEnv) => {
  let stack;
  let replica;
  let admin;

  beforeAll(async () => {
    stack = await startStack({ ...storeEnv(), ...SPEND_ENV });
    replica = await stack.start();
    admin = replica.as("admin", { groups: ["admins"] });
  });
  beforeEach(() => {
    stack.model.reset();
    stack.model.reply = { chunks: ["Done."] };
  });
  afterAll(() => stack.close());

  const ofAgent = ({ agent_id }) => rowOf(admin, "agent", agent_id);

  test("a call is charged to its user, its agent and that agent's team, by the time that its run has ended", async () => {
    const helper = await stack.addAgent({ owner_team_slug: "tools" });
    const target = await stack.addAgent({ name: "Desk", owner_team_slug: "support", ...withHelper(helper) });
    const bob = replica.as("bob");
    stack.model.script(delegationTo(helper));
    const { run_id, of } = await turn(bob, target);

    expect(of("usage.updated").map(({ usage }) => usage.cost_usd)).toEqual([0.01, 0.01, 0.01]);
    expect((await bob.run(run_id)).usage).toMatchObject({ cost_usd: 0.03, priced_tokens: 45 });
    expect(await rowOf(bob, "user", "user-bob")).toEqual({
      key: "user-bob",
      name: "bob@example.com",
      ...{ calls: 3, input_tokens: 30, output_tokens: 15, cached_input_tokens: 12, cost_usd: 0.03 },
      ...{ cache_write_tokens: 0, reasoning_tokens: 0, unpriced_calls: 0, failed_calls: 0 },
      ...{ estimated_calls: 0, estimated_tokens: 0 },
    });
    expect(await ofAgent(target)).toMatchObject({ name: "Desk", cost_usd: 0.02 });
    expect((await report(bob, "team")).rows).toMatchObject([
      { key: "support", cost_usd: 0.02 },
      { key: "tools", cost_usd: 0.01 },
    ]);
    expect((await report(bob, "model")).rows).toMatchObject([{ key: "openai/example-model", calls: 3 }]);
    expect((await report(bob, "day")).rows).toMatchObject([{ key: new Date().toISOString().slice(0, 10), calls: 3 }]);
  });

  test("users see their own, owners their agents', and admins all, before and after the pages are folded", async () => {
    const [carol, dave, erin] = ["carol", "dave", "erin"].map((name) => replica.as(name));
    const hers = await stack.addAgent({ owner_subject: "user-carol" });
    const other = await stack.addAgent();
    const chat = (user, { agent_id }) => turn(user, { agent_id, conversation_id: uniqueId("chat") });
    await Promise.all([chat(carol, hers), chat(carol, other), chat(dave, hers), chat(dave, other), chat(erin, other)]);
    const callsBy = async (user, grouping) =>
      Object.fromEntries((await report(user, grouping)).rows.map(({ key, calls }) => [key, calls]));

    for (const _ of ["pages", "pages and sheets"]) {
      expect(await callsBy(carol, "user")).toEqual({ "user-carol": 2, "user-dave": 1 });
      expect(await callsBy(carol, "agent")).toEqual({ [hers.agent_id]: 2, [other.agent_id]: 1 });
      expect(await callsBy(dave, "user")).toEqual({ "user-dave": 2 });
      expect(await callsBy(replica.as("stranger"), "day")).toEqual({});
      expect(await callsBy(admin, "agent")).toMatchObject({ [hers.agent_id]: 2, [other.agent_id]: 3 });
      await replica.engine.spend.ledger.fold();
    }
  });

  test("a model with no price is unpriced, and one in the table has its published rates", async () => {
    const unknown = await stack.addAgent({ model: { provider: "openai", id: "home-made" } });
    const { run_id } = await turn(admin, unknown);
    expect((await admin.run(run_id)).usage).not.toHaveProperty("cost_usd");
    expect(await ofAgent(unknown)).toMatchObject({ cost_usd: null, unpriced_calls: 1, input_tokens: 10 });

    const listed = await stack.addAgent({ model: { provider: "openai", id: "gpt-4o-2024-08-06" } });
    await turn(admin, listed);
    expect((await ofAgent(listed)).cost_usd).toBeCloseTo((6 * 2.5 + 4 * 1.25 + 5 * 10) / 1e6, 9);
  });

  test("a refused call costs nothing, and one that breaks off or is cancelled is charged as an estimate", async () => {
    const target = await stack.addAgent();
    stack.model.script({ status: 503 }, { chunks: ["Twelve bytes", "."], cutAfter: 1 });
    expect((await turn(admin, target)).status).toBe("failed");
    const broken = await ofAgent(target);
    expect(broken).toMatchObject({ calls: 2, failed_calls: 2, estimated_calls: 1, output_tokens: 3 });
    expect(broken.estimated_tokens).toBe(broken.input_tokens + 3);
    expect(broken.cost_usd).toBeCloseTo(broken.estimated_tokens / 1500, 6);

    const held = await stack.addAgent();
    stack.model.script({ chunks: ["Twelve bytes", "."], holdAfter: 1 });
    const stream = await admin.openChat({ ...held, message: "Go." });
    await expect.poll(stream.text).toBe("Twelve bytes");
    await expect.poll(() => ofAgent(held)).toMatchObject({ calls: 1, estimated_calls: 1, failed_calls: 0 });
    await admin.request("DELETE", `/api/v1/runs/${stream.runId}`);
    await stream.ended;
    const cancelled = await ofAgent(held);
    expect(cancelled).toMatchObject({ calls: 1, estimated_calls: 1, failed_calls: 1, output_tokens: 3 });
    expect((await admin.run(stream.runId)).usage.cost_usd).toBe(cancelled.cost_usd);
  });

  const choices = [{ index: 0, delta: { content: "Twelve bytes" }, finish_reason: "stop" }];
  test.each([
    ["is dropped before any output", { cutAfter: 0 }],
    ["ends before any output", { cutAfter: 0, cutBy: "end" }],
    ["reports zero tokens", { events: dataFrame({ choices, usage: { prompt_tokens: 0, completion_tokens: 0 } }) }],
  ])("a call that %s is not free", async (_, reply) => {
    const target = await stack.addAgent();
    stack.model.script(reply);
    await turn(admin, target);
    const { estimated_calls, estimated_tokens, cost_usd } = await ofAgent(target);
    expect(estimated_calls).toBe(1);
    expect(estimated_tokens).toBeGreaterThan(100);
    expect(cost_usd).toBeGreaterThan(0.05);
  });

  test("the estimate of a call that is under way gives way to the provider's count", async () => {
    const target = await stack.addAgent();
    let release;
    stack.model.script({ chunks: ["One", "."], holdAfter: 1, release: new Promise((resolve) => (release = resolve)) });
    const ending = turn(admin, target);
    await expect.poll(() => ofAgent(target)).toMatchObject({ estimated_calls: 1 });
    await replica.engine.spend.ledger.fold();
    release();
    await ending;
    expect(await ofAgent(target)).toMatchObject({ calls: 1, estimated_calls: 0, estimated_tokens: 0, cost_usd: 0.01 });
  });

  test("summaries, the choice of tools and suggestions are charged too", async () => {
    const frank = replica.as("frank");
    const features = { middleware: [{ type: "llm_tool_selector", params: { max_tools: 1 } }] };
    const target = await stack.addAgent({ model: { provider: "openai", id: "small-model" }, features });
    for (let round = 0; round < 4; round++) await turn(frank, target, { message: "word ".repeat(400) });
    const model = { provider: "openai", id: "example-model" };
    await frank.post("/api/v1/assistant/suggest", { system_prompt: "Suggest.", user_message: "Now.", model });

    const kinds = stack.model.requests.map(({ system }) => system.split(/\W/)[0]);
    expect(kinds).toEqual(expect.arrayContaining(["Summarize", "Choose", "Suggest"]));
    expect((await report(frank, "agent")).rows).toMatchObject([
      { key: target.agent_id, calls: kinds.length - 1 },
      { key: "", calls: 1, cost_usd: 0.01 },
    ]);
  });

  test("it outlives the conversation and the agent, and an agent that takes the id inherits none of it", async () => {
    const [gina, hank] = [replica.as("gina"), replica.as("hank")];
    const target = await stack.addAgent({ created_at: new Date(1000), owner_subject: "user-gina" });
    await turn(gina, target, { message: "A private word" });
    await data(gina.post("/api/v1/sessions/clear", target));
    await stack.addAgent({ _id: target.agent_id, created_at: new Date(), owner_subject: "user-hank" });

    expect((await report(gina, "agent")).rows).toMatchObject([{ key: target.agent_id, deleted: true, cost_usd: 0.01 }]);
    expect((await report(hank, "agent")).rows).toEqual([]);
    const pages = await stack.store.collection("harness_ledger_pages").find({ where: {} });
    expect(JSON.stringify(pages)).not.toMatch(/private word|@example.com/);
  });

  test("an erased user's sums stay, with no name", async () => {
    const { total } = await report(admin, "user");
    const target = await stack.addAgent({ owner_subject: "user-owner" });
    await turn(replica.as("leaver"), target);
    await data(admin.request("DELETE", "/api/admin/users?id=user-leaver&erase=true"));
    const { rows } = await report(replica.as("owner"), "user");
    expect(rows).toMatchObject([{ deleted: true, cost_usd: 0.01 }]);
    expect(JSON.stringify(rows)).not.toContain("leaver");
    expect((await report(admin, "user")).total.calls).toBe(total.calls + 1);
  });

  test("names in a CSV stay text in a spreadsheet", async () => {
    const ivy = replica.as("ivy");
    const target = await stack.addAgent({ name: '=SUM(1,2)&"Café"' });
    await turn(ivy, target);
    const { body, headers } = await ivy.get("/api/v1/usage?group_by=agent&format=csv");
    expect(headers.get("content-type")).toBe("text/csv; charset=utf-8");
    expect(body.split("\r\n")).toEqual([
      expect.stringMatching(/^agent,name,calls,input_tokens,output_tokens,.*,cost_usd,/),
      `"${target.agent_id}","'=SUM(1,2)&""Café""",1,10,5,4,0,0,0.01,0,0,0,0`,
      "",
    ]);
    const accepted = await ivy.request("GET", "/api/v1/usage?group_by=agent", undefined, { accept: "text/csv" });
    expect(accepted.body).toBe(body);
  });

  test.each([
    ["group_by=colour", 422, "group_by"],
    ["form=2027-01-01", 422, "form"],
    ["from=2027-02-30", 422, "from"],
    ["from=2027-02-02&to=2027-02-01", 400, "is after"],
    ["from=2000-01-01", 400, "at most 400 days"],
  ])("%s is refused", async (query, status, words) => {
    const answer = await admin.get(`/api/v1/usage?${query}`);
    expect([answer.status, JSON.stringify(answer.body)]).toEqual([status, expect.stringContaining(words)]);
  });
});

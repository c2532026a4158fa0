// Budgets and the list of allowed models.

import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { data } from "../console-api/support.ts";
import { ENV, reference, setSecret } from "../secrets/support.ts";
import { startReceiver } from "../support/receiver.ts";
import { startStack, uniqueId } from "../support/stack.ts";
import { delegationTo, keepToOneDay, outcomeOf, SPEND_ENV, setBudget, turn, withHelper } from "./support.ts";

let stack;
let replica;
let admin;

const budgetsOf = async (client) => (await data(client.get("/api/v1/budgets"))).items;
const allow = (models) => admin.request("PUT", "/api/v1/allowed-models", { models });
const anew = ({ agent_id }) => ({ agent_id, conversation_id: uniqueId("chat") });

keepToOneDay();
beforeAll(async () => {
  stack = await startStack({ ...ENV, ...SPEND_ENV });
  replica = await stack.start();
  admin = replica.as("admin", { groups: ["admins"] });
});
beforeEach(() => {
  stack.model.reset();
  stack.model.reply = { chunks: ["Done."] };
});
afterEach(async () => {
  for (const { id } of await budgetsOf(admin)) await data(admin.request("DELETE", `/api/v1/budgets/${id}`));
  await allow(null);
});
afterAll(() => stack.close());

test("past a budget no call starts, the failure says whose it is and when it resets, and the turn can go on", async () => {
  const bob = replica.as("bob");
  const target = await stack.addAgent();
  await turn(bob, target);
  const budget = await setBudget(admin, "bob", { user: "user-bob" }, 0.02, { period: "day" });
  expect(budget).toMatchObject({ spent_usd: 0.01, status: "ok" });
  const midnight = new Date(new Date().setUTCHours(24, 0, 0, 0)).toISOString();
  expect(budget.resets_at).toBe(midnight);

  stack.model.script({ calls: [{ name: "write_todos", args: { todos: [] } }] });
  const stopped = await turn(bob, target);
  expect(stack.model.requests).toHaveLength(2);
  expect(stopped.error).toEqual({
    code: "budget_exceeded",
    message:
      "The budget 'bob' of the user bob@example.com, $0.02 a day, is used up. " +
      `It resets at ${midnight.replace(".000", "")}, and an admin can raise it.`,
  });
  expect(await budgetsOf(bob)).toMatchObject([{ id: "bob", spent_usd: 0.02, status: "exhausted" }]);
  expect((await turn(replica.alice, anew(target))).status).toBe("completed");

  await setBudget(admin, "bob", { user: "user-bob" }, 0.024, { period: "day" });
  const continued = await outcomeOf(bob, bob.post(`/api/v1/runs/${stopped.run_id}/continue`));
  expect(continued.status).toBe("completed");
  expect(continued.of("warning")).toMatchObject([{ message: expect.stringContaining("is nearly used up") }]);
});

test("a budget's targets and its agent's are told once at 80% and once at 100%", async () => {
  const receiver = await startReceiver();
  onTestFinished(() => receiver.close());
  await data(setSecret(admin, "finance", `${receiver.url}/finance`));
  const model = { provider: "openai", id: "example-model" };
  const owners = [{ on: ["budget"], url: `${receiver.url}/owners`, format: "slack" }];
  const agent = { name: "Watched", system_prompt: "Help.", model, harness: { id: "native" }, notify: owners };
  const { _id: agent_id } = await data(admin.post("/api/dynamic-agents", agent));
  const notify = [{ on: ["warning", "exhausted"], url: reference("finance"), host: receiver.host }];
  await setBudget(admin, "watched", { agent: agent_id }, 0.012, { notify });

  for (const count of [2, 4]) {
    await turn(admin, anew({ agent_id }));
    await stack.until(() => receiver.requests.length >= count);
  }
  expect((await turn(admin, anew({ agent_id }))).error.code).toBe("budget_exceeded");
  expect(receiver.at("/finance").map(({ body }) => body)).toMatchObject([
    { type: "budget.warning", data: { budget_id: "watched", usd: 0.012, spent_usd: 0.01 } },
    { type: "budget.exhausted", data: { spent_usd: 0.02 } },
  ]);
  expect(receiver.at("/owners").map(({ body }) => body.text)).toEqual([
    expect.stringContaining("is nearly used up"),
    expect.stringContaining("is used up"),
  ]);
  expect((await data(admin.get("/api/notifications"))).total).toBe(4);
  expect((await data(admin.get("/api/secrets"))).items).toMatchObject([{ used_by: [{ type: "budget" }] }]);

  await setBudget(admin, "everyone", { each_user: true }, 5, { notify });
  expect((await budgetsOf(replica.alice)).map((budget) => budget.notify)).toEqual([undefined]);
});

test("a team's budget is told to its agents' owners, at their targets and in their own turns", async () => {
  const receiver = await startReceiver();
  onTestFinished(() => receiver.close());
  const owner = replica.as("admin", { groups: ["admins", "desk"] });
  const { _id: agent_id } = await data(
    owner.post("/api/dynamic-agents", {
      ...{ name: "Of a team", system_prompt: "Help.", model: { provider: "openai", id: "example-model" } },
      ...{
        visibility: "team",
        owner_team_slug: "desk",
        notify: [{ on: ["budget"], url: receiver.url, format: "slack" }],
      },
    }),
  );
  const member = replica.as("member", { groups: ["desk"] });
  for (let count = 0; count < 9; count++) await turn(member, anew({ agent_id }));
  await setBudget(admin, "desk", { team: "desk" }, 0.11);
  expect((await turn(member, anew({ agent_id }))).of("warning")).toEqual([]);
  await stack.until(() => receiver.requests.length > 0);
  expect(receiver.requests[0].body.text).toContain("of the team 'desk', $0.11 a month, is nearly used up");
  expect((await turn(owner, anew({ agent_id }))).of("warning")).toMatchObject([
    { message: expect.stringContaining("is nearly used up") },
  ]);
});

test("each_user gives every user that much, and a suggestion is held to it too", async () => {
  const target = await stack.addAgent();
  await setBudget(admin, "everyone", { each_user: true }, 0.01);
  const [carol, dave] = [replica.as("carol"), replica.as("dave")];
  const statuses = [];
  for (const user of [carol, carol, dave]) statuses.push((await turn(user, anew(target))).status);
  expect(statuses).toEqual(["completed", "failed", "completed"]);
  const model = { provider: "openai", id: "example-model" };
  const suggested = await dave.post("/api/v1/assistant/suggest", { system_prompt: "", user_message: "Now.", model });
  expect(suggested.body.code).toBe("budget_exceeded");
  expect(await budgetsOf(replica.as("erin"))).toMatchObject([{ spent_usd: 0, status: "ok" }]);
  expect(await budgetsOf(admin)).toMatchObject([{ top_user: expect.any(String), status: "exhausted" }]);
});

test.each([
  ["the agent", (parent) => ({ agent: parent.agent_id })],
  ["its team", (parent) => ({ team: `of-${parent.agent_id}` })],
])("a budget of %s counts and stops its subagents' calls", async (_, scopeOf) => {
  const _id = uniqueId("agent");
  const helper = await stack.addAgent({ system_prompt: "You help." });
  const target = await stack.addAgent({ _id, owner_team_slug: `of-${_id}`, ...withHelper(helper) });
  await setBudget(admin, "desk", scopeOf(target), 0.02);
  stack.model.script(delegationTo(helper), { calls: [{ name: "write_todos", args: { todos: [] } }] });
  expect((await turn(replica.alice, target)).error.code).toBe("budget_exceeded");
  expect(stack.model.requests.map(({ system }) => system.includes("You help."))).toEqual([false, true]);
});

test("a budget refuses a model with no price, also as a fallback", async () => {
  const params = { model_provider: "openai", model_id: "home-made" };
  const target = await stack.addAgent({ features: { middleware: [{ type: "model_fallback", params }] } });
  await setBudget(admin, "desk", { agent: target.agent_id }, 100);
  stack.model.script({ status: 503 });
  const { error } = await turn(replica.alice, target);
  expect(error).toEqual({ code: "model_unpriced", message: expect.stringContaining("'home-made' on openai") });
  expect(stack.model.requests).toHaveLength(1);
});

test("a name that the engine does not know is flagged, and still binds whoever turns up with it", async () => {
  const budget = await setBudget(admin, "newcomer", { user: "Newcomer@Example.com" }, 0);
  expect(budget.warning).toContain("knows no user 'Newcomer@Example.com'");
  expect((await turn(replica.as("newcomer"), await stack.addAgent())).error.code).toBe("budget_exceeded");
  expect((await setBudget(admin, "team", { team: "admnis" }, 1)).warning).toContain("Did you mean 'admins'?");
});

test("an agent that takes a deleted one's id does not inherit its budget", async () => {
  const target = await stack.addAgent({ created_at: new Date(1000) });
  await setBudget(admin, "desk", { agent: target.agent_id }, 0);
  await stack.addAgent({ _id: target.agent_id, created_at: new Date() });
  expect((await turn(replica.alice, target)).status).toBe("completed");
  expect(await budgetsOf(admin)).toMatchObject([{ warning: "The agent has been deleted." }]);
});

test("others see only the budgets that concern them", async () => {
  const { agent_id } = await stack.addAgent({ owner_subject: "user-frank" });
  await setBudget(admin, "agent", { agent: agent_id }, 1);
  await setBudget(admin, "team", { team: "ops" }, 1);
  await setBudget(admin, "user", { user: "gina@example.com" }, 1);
  const seenBy = async (...who) => (await budgetsOf(replica.as(...who))).map(({ id }) => id);
  expect(await seenBy("frank")).toEqual(["agent"]);
  expect(await seenBy("gina", { groups: ["ops"] })).toEqual(["team", "user"]);
  expect(await seenBy("stranger")).toEqual([]);
});

test.each([
  [{ scope: { user: "a", team: "b" } }, 422, "exactly one of"],
  [{ scope: { each_user: false } }, 422, "scope"],
  [{ scope: { agent: "nobody" } }, 404, '"id":"nobody"'],
  [{ usd: -1 }, 422, "usd"],
  [{ period: "week" }, 422, "period"],
  [{ notify: [{ on: ["warning"], url: reference("missing") }] }, 422, "Secret 'missing' not found"],
  [{ limit: 5 }, 422, "limit"],
])("a budget with %j is refused", async (fields, status, words) => {
  const body = { scope: { each_user: true }, usd: 1, period: "day", ...fields };
  const answer = await admin.request("PUT", "/api/v1/budgets/bad", body);
  expect([answer.status, JSON.stringify(answer.body)]).toEqual([status, expect.stringContaining(words)]);
});

test("only allowed models are offered, saved, overridden to and called", async () => {
  const { alice } = replica;
  const other = { provider: "openai", id: "home-made" };
  const [allowed, earlier] = [await stack.addAgent(), await stack.addAgent({ model: other })];
  expect((await allow([{ provider: "opnai", id: "*" }])).status).toBe(400);
  await data(
    allow([
      { provider: "OpenAI", id: "example-*" },
      { provider: "openai", id: "small-model" },
    ]),
  );

  expect((await turn(alice, allowed)).status).toBe("completed");
  expect((await turn(alice, earlier)).error.code).toBe("model_not_allowed");
  const overridden = await alice.post("/api/v1/runs", {
    ...allowed,
    message: "Go.",
    config_override: { model: other },
  });
  expect([overridden.status, overridden.body.code]).toEqual([422, "model_not_allowed"]);
  expect(stack.model.requests).toHaveLength(1);

  const saved = await alice.post("/api/dynamic-agents", { name: "New", system_prompt: "New.", model: other });
  expect([saved.status, JSON.stringify(saved.body)]).toEqual([400, expect.stringContaining("has allowed")]);
  await data(alice.request("PUT", `/api/dynamic-agents?id=${earlier.agent_id}`, { description: "Still editable." }));
  expect(await data(alice.get("/api/dynamic-agents/models"))).toMatchObject([{ model_id: "small-model" }]);
});

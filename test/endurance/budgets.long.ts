// npm run budgets
import { expect, onTestFinished, test } from "vitest";
import { report, SPEND_ENV, setBudget, turn } from "../spend/support.ts";
import { USAGE } from "../support/model-server/format.ts";
import { startMongo } from "../support/mongod.ts";
import { startStack, uniqueId } from "../support/stack.ts";

const RUNS = 200;
const BUDGET_CALLS = 500;
const ANOTHER_STEP = { calls: [{ name: "write_todos", args: { todos: [] } }] };
/**
 * A call still costs a cent. If prompts had a price, each call's estimate would be many times its cost, and those would
 * stop most of the runs long before the budget was reached.
 */
const PRICE = { input_usd_per_million: 0, output_usd_per_million: 10_000 / USAGE.output };
const ENV = { ...SPEND_ENV, MODEL_CAPABILITIES_JSON: JSON.stringify({ "example-model": PRICE }) };

test("on three replicas, a budget is passed only by calls in flight, and a crash leaves estimates", async () => {
  const mongo = await startMongo("standalone");
  const stack = await startStack({ ...ENV, MONGODB_URI: mongo.uri });
  onTestFinished(() => stack.close().then(() => mongo.stop()));
  const replicas = await Promise.all([stack.spawn(), stack.spawn(), stack.spawn()]);
  const admin = replicas[0].as("admin", { groups: ["admins"] });
  const { agent_id } = await stack.addAgent();
  await setBudget(admin, "desk", { agent: agent_id }, BUDGET_CALLS / 100);

  // The runs never answer, so only the budget ends them. The model knows each by its message.
  const callers: string[] = [];
  stack.model.reply = ({ messages }) => callers.push(messages[0].text) && ANOTHER_STEP;
  const outcomes = await Promise.all(
    Array.from({ length: RUNS }, (_, index) =>
      turn(
        replicas[index % 3].as(`user${index}`),
        { agent_id, conversation_id: uniqueId("chat") },
        { message: `Run ${index}` },
      ),
    ),
  );
  const { total } = await report(admin, "agent");
  console.log({ budgetCalls: BUDGET_CALLS, made: callers.length, ledger: total });
  expect(new Set(outcomes.map(({ error }) => error?.code))).toEqual(new Set(["budget_exceeded"]));
  expect(total).toMatchObject({ calls: callers.length, cost_usd: callers.length / 100, estimated_calls: 0 });
  // Each run's calls but its last had ended when that run began another, so together they must fit the budget.
  expect(callers.length - new Set(callers).size).toBeLessThan(BUDGET_CALLS);
  // The runs met the budget together, and were not stopped early.
  expect(new Set(callers).size).toBeGreaterThan(RUNS / 4);
  expect(callers.length).toBeGreaterThan(BUDGET_CALLS * 0.9);

  stack.model.reply = { chunks: ["Half", "."], holdAfter: 1 };
  const other = await stack.addAgent();
  const streams = await Promise.all(
    [1, 2, 3].map(() => replicas[1].alice.openChat({ ...other, conversation_id: uniqueId("chat"), message: "Go." })),
  );
  await stack.until(async () => (await report(admin, "agent")).total.calls === callers.length + streams.length);
  await replicas[1].kill();
  await stack.until(async () => (await replicas[0].alice.run(streams[0].runId)).status === "failed");
  expect((await report(admin, "agent")).total).toMatchObject({ calls: callers.length + 3, estimated_calls: 3 });
});

import { afterAll, beforeAll, expect, test } from "vitest";
import { MAX_CONTINUATIONS } from "../../src/runtime/crashes.ts";
import { data } from "../console-api/support.ts";
import { startReceiver } from "../support/receiver.ts";
import { startStack } from "../support/stack.ts";
import { ENV, OPS, triggerOf, withTrigger } from "./support.ts";

const HANG = { chunks: ["a", "b"], holdAfter: 1 };

let stack;
let receiver;

beforeAll(async () => {
  [stack, receiver] = await Promise.all([startStack(ENV), startReceiver()]);
});
afterAll(() => Promise.all([stack.close(), receiver.close()]));

const asked = (text) => stack.model.requests.filter(({ messages }) => messages.findLast(isTask).text === text).length;
const isTask = ({ role, text }) => role === "user" && text.startsWith("Task");

test("after kill -9 the engine continues triggered turns and those that ask for it, but not for ever", async () => {
  stack.model.reply = ({ messages }) => {
    const { text } = messages.findLast(isTask);
    return text === "Task: poison" || (text !== "Task: next" && asked(text) === 1) ? HANG : { chunks: ["Done."] };
  };
  let replica = await stack.spawn();
  let alice = replica.as("alice", OPS);
  const trigger = { webhook: {}, conversation: "one", message: "Task: {{ body.task }}" };
  const admin = replica.as("root", { groups: ["admins", "ops"] });
  const notified = () => withTrigger(admin, trigger, { notify: [{ on: ["failed"], url: receiver.url }] });
  const [once, poison, disabled] = [await notified(), await notified(), await notified()];
  await disabled.send({ task: "disabled" });
  await once.send({ task: "once" });
  await once.send({ task: "next" });
  await poison.send({ task: "poison" });
  const chat = async (fields, message) => {
    const target = await stack.addAgent({ harness: { id: "native" }, ...fields });
    return (await data(alice.post("/api/v1/runs", { ...target, message }))).run_id;
  };
  const [willing, usual] = [await chat({ on_crash: "continue" }, "Task: willing"), await chat({}, "Task: usual")];
  await stack.until(() => stack.model.requests.length === 5);
  await disabled.edit({ enabled: false });

  for (let crashes = 1; crashes <= MAX_CONTINUATIONS + 1; crashes++) {
    await stack.until(() => asked("Task: poison") === crashes);
    if (crashes === 2) {
      await triggerOf(alice, once.id).comesTo("completed", "completed");
      const next = await stack.until(async () => (await alice.run(willing)).continued_by);
      await expect.poll(async () => (await alice.run(next)).status).toBe("completed");
    }
    await replica.kill();
    replica = await stack.spawn();
    alice = replica.as("alice", OPS);
  }

  const [{ run_id }] = await triggerOf(alice, poison.id).comesTo("failed");
  // Work that a killed replica still owed is done a few seconds later.
  await expect.poll(() => stack.store.collection("harness_journal").count({ outbox: { $exists: true } })).toBe(0);
  expect(["once", "next", "willing", "usual"].map((task) => asked(`Task: ${task}`))).toEqual([2, 1, 2, 1]);
  expect(asked("Task: poison")).toBe(MAX_CONTINUATIONS + 1);
  expect(await alice.run(usual)).toMatchObject({ status: "failed", error_code: "thread_durability_uncertain" });
  // Of all those crashes, only the two that ended a turn are told of.
  const told = () => new Map(receiver.requests.map(({ headers, body }) => [headers["webhook-id"], body.data.agent_id]));
  await expect.poll(() => [...told().values()].sort()).toEqual([disabled.id, poison.id].sort());
  // An editor can still carry it on.
  expect((await replica.as("bob", OPS).post(`/api/v1/runs/${run_id}/continue`)).status).toBe(202);
});

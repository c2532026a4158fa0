import { expect, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { useTickets } from "./support.ts";

const engine = await useTickets();
const FIND = { calls: [{ name: "tickets_find", args: {} }] };

const send = (target, fields) => engine.replica.alice.post("/api/v1/runs", { ...target, message: "Go.", ...fields });

async function finish({ body }) {
  const { frames } = await engine.replica.alice.replay(body.data.run_id);
  return { ...(await engine.replica.alice.run(body.data.run_id)), last: frames.at(-1).data };
}

async function busy(release?) {
  const target = await engine.addAgent();
  engine.script({ chunks: ["Half", " more."], holdAfter: 1, release }, { chunks: ["Second."] });
  const first = await send(target, { message: "One." });
  const stream = await engine.replica.alice.openRun(first.body.data.run_id);
  await expect.poll(stream.text).toBe("Half");
  return { target, first };
}

test("on_conflict: a second message is refused, or waits its turn", async () => {
  const released = deferred();
  const { target, first } = await busy(released.promise);
  expect((await send(target, {})).body.code).toBe("harness_session_conflict");
  const second = send(target, { message: "Two.", on_conflict: "queue" });
  released.resolve();
  expect((await finish(await second)).status).toBe("completed");
  expect((await finish(first)).status).toBe("completed");
  expect(engine.history()).toEqual(["user: One.", "assistant: Half more.", "user: Two."]);
});

test("on_conflict: an interrupt cancels the run, unless it is refused or a repeat", async () => {
  const { target, first } = await busy();
  const interrupt = { message: "Two.", on_conflict: "interrupt", client_request_id: "two" };
  expect((await send(target, { ...interrupt, config_override: { nonsense: 1 } })).status).toBe(400);
  expect((await engine.replica.as("bob").post("/api/v1/runs", { ...target, ...interrupt })).status).toBe(403);
  expect((await engine.replica.alice.run(first.body.data.run_id)).status).toBe("running");

  const [second, repeat] = await Promise.all([send(target, interrupt), send(target, interrupt)]);
  expect(repeat.body.data.run_id).toBe(second.body.data.run_id);
  expect((await finish(second)).status).toBe("completed");
  expect((await finish(first)).status).toBe("cancelled");
  expect(engine.history()).toEqual(["user: One.", "assistant: Half", "user: Two."]);
});

test("usage counts a subagent's calls", async () => {
  const task = { name: "task", args: { subagent_type: "general-purpose", description: "Find it." } };
  engine.script({ calls: [task] }, FIND, { chunks: ["Found."] }, { chunks: ["Done."] });
  const { usage } = await finish(await send(await engine.addAgent(), {}));
  expect(usage).toEqual({ input_tokens: 40, output_tokens: 20, cached_input_tokens: 16 });
});

test.each([
  ["the agent's", { max_run_tokens: 30 }, undefined],
  ["the request's", undefined, 30],
  ["the lower", { max_run_tokens: 30 }, 1000],
])("a run stops at %s token limit", async (_, limits, max_run_tokens) => {
  engine.stack.model.reply = FIND;
  const run = await finish(await send(await engine.addAgent({ limits }), { max_run_tokens }));
  expect(run).toMatchObject({ error_code: "run_limit_exceeded", usage: { input_tokens: 20, output_tokens: 10 } });
  expect(run.last.message).toBe("The run reached its limit of 30 tokens");
});

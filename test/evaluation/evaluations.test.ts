import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { data } from "../console-api/support.ts";
import { rowOf, setBudget, turn, withHelper } from "../spend/support.ts";
import { describeStores } from "../support/stack.ts";
import {
  AGENTS,
  agentFields,
  calls,
  EVALUATIONS,
  ended,
  evaluate,
  named,
  obedient,
  saveAgent,
  says,
  startEvaluationStack,
} from "./support.ts";

describe("an evaluation", () => {
  let stack;
  let replica;
  let alice;
  let agent;
  const run = (cases, more, id = agent) => evaluate(stack, alice, id, cases, more);
  const statuses = ({ trials }) => trials.map(({ status }) => status);
  const answers = ({ trials }) => trials.map(({ answer }) => answer);

  beforeAll(async () => {
    stack = await startEvaluationStack({
      HARNESS_ENGINE_MAX_RUNS_PER_CALLER: "8",
      HARNESS_ENGINE_SECRET: "k".repeat(32),
    });
    replica = await stack.start();
    alice = replica.alice;
    agent = await saveAgent(alice);
  });
  beforeEach(() => {
    stack.model.reset();
    stack.model.reply = obedient;
    stack.tickets.calls.length = 0;
  });
  afterAll(() => stack.close());

  test("answers each call from the case, by tool and arguments, and reports one that the case lacks", async () => {
    const tools = {
      tickets_close: [
        { result: "Any" },
        { args: { id: 1 }, result: { closed: true } },
        { args: { id: "1234567890123456789" }, error: "Too long" },
      ],
    };
    const sent = ['close {"id":1,"why":"x"}', 'close {"id":2}', 'close {"id":1234567890123456789}', 'find {"id":1}'];
    const evaluation = await run(sent.map((call) => ({ message: `call tickets_${call}`, tools })));
    expect(answers(evaluation)).toEqual([
      '{"closed":true}',
      "Any",
      expect.stringContaining("Too long"),
      expect.stringContaining("not available"),
    ]);
    expect(evaluation.trials[3].unanswered).toEqual(['The case has no answer for tickets_find {"id":1}.']);
    expect(stack.tickets.calls).toEqual([]);
  });

  test("gives several answers for one call in order, after its history and with its files", async () => {
    stack.model.script(...Array(3).fill(calls("tickets_find")), calls("read_file", { file_path: "/notes/a.txt" }));
    const history = [
      { role: "user", text: "Earlier" },
      { role: "assistant", calls: [{ name: "tickets_close", args: { id: 1 }, result: "Was closed" }] },
      { role: "assistant", text: "Done" },
    ];
    const tools = { tickets_find: [{ result: "Open" }, { result: "Shut" }] };
    const [trial] = (await run([{ history, tools, files: { "notes/a.txt": "Noted" } }])).trials;
    expect(trial.calls.map(({ result }) => result)).toEqual(["Open", "Shut", "Shut", expect.stringContaining("Noted")]);
    expect(stack.model.requests[0].messages.map(({ text }) => text)).toEqual([
      "Earlier",
      "",
      "Was closed",
      "Done",
      "Go.",
    ]);
  });

  test("runs a live tool only if it is read-only and waits for nobody", async () => {
    const cases = ["find", "close"].map((name) => ({ message: `call tickets_${name} {}`, live: ["*"] }));
    const variants = [{}, { config: { interrupt_on: { tickets: { "*": true } } } }];
    const { trials } = await run(cases, { variants });
    expect(trials.map(({ unanswered: [why] }) => why?.split("since ")[1])).toEqual([
      ...[undefined, "it waits for a person."],
      ...["it is not read-only.", "it is not read-only."],
    ]);
    expect(stack.tickets.calls.map(({ name }) => name)).toEqual(["find"]);
  });

  test("leaves no call, memory, shared file, notification or audit row, also from a subagent", async () => {
    const memory = { enabled: true, write_policy: "automatic_scoped" };
    const helper = await saveAgent(alice, { memory });
    const notify = [{ url: `${stack.model.url}/hook`, on: ["completed", "failed", "paused"] }];
    const backend = { type: "store", config: { fs_namespace: ["a", "b", "c"] } };
    const admin = replica.as("alice", { groups: ["admins"] });
    const id = await saveAgent(admin, { memory, notify, backend, ...withHelper({ agent_id: helper }) });
    const own = [
      "tickets_close {}",
      'save_memory {"key":"a","content":"b"}',
      'write_file {"file_path":"/a","content":"b"}',
    ];
    const delegated = own.map(
      (call) => `task ${JSON.stringify({ subagent_type: helper, description: `call ${call}` })}`,
    );
    const cases = [...own, ...delegated].map((call) => ({ message: `call ${call}` }));
    async function traces() {
      const count = (name, where = {}) => stack.store.collection(name).count(where);
      const listed = await alice.get(`/api/v1/files/list?fs_namespace=${JSON.stringify(["a", "b", "c"])}`);
      const written = [
        count("harness_memories"),
        count("harness_notifications"),
        count("harness_audit", { action: "tool.call" }),
      ];
      return [
        stack.tickets.calls.length,
        JSON.stringify(listed.body).includes('"/a"') ? 1 : 0,
        ...(await Promise.all(written)),
      ];
    }
    const { trials } = await run(cases, {}, id);
    expect(trials.map(({ unanswered }) => unanswered.length)).toEqual([1, 1, 0, 1, 1, 0]);
    expect(await traces()).toEqual([0, 0, 0, 0, 0]);
    expect((await data(alice.get(`/api/harness-engine/runs?agent_id=${id}`))).items).toEqual([]);
    // The same messages in real turns leave each of those.
    for (const { message } of cases.slice(0, 3))
      await turn(alice, { agent_id: id, conversation_id: "real" }, { message });
    await expect.poll(async () => (await traces()).map(Boolean)).toEqual(Array(5).fill(true));
  });

  test("each check can pass and can fail", async () => {
    const close = { message: 'call tickets_close {"id":1}', tools: { tickets_close: "T-1 is closed." } };
    const pairs = [
      [{ equals: "T-1 is closed." }, { equals: "T-1" }],
      [{ contains: ["T-1", "closed"] }, { contains: ["T-1", "open"] }],
      [{ not_contains: "open" }, { not_contains: "closed" }],
      [{ matches: "(?i)^t-\\d" }, { matches: "^t-\\d" }],
      [{ calls: ["tickets_close"] }, { calls: ["tickets_find"] }],
      [{ calls: { name: "tickets_close", args: { id: 1 } } }, { calls: { name: "tickets_close", args: { id: 2 } } }],
      [{ calls: { name: "tickets_close", times: 1 } }, { calls: { name: "tickets_close", times: 2 } }],
      [{ no_calls: ["tickets_find"] }, { no_calls: "*" }],
      [{ max_usd: 0.02 }, { max_usd: 0.019 }],
      [{ max_seconds: 1000 }, { max_seconds: 0.0001 }],
    ];
    expect(statuses(await run(pairs.flat().map((expect) => ({ ...close, expect }))))).toEqual(
      pairs.flatMap(() => ["passed", "failed"]),
    );
    const output_schema = { type: "object", properties: { a: { type: "number" }, b: { type: "number" } } };
    const typed = [{ a: 1 }, { a: 2 }].map((output) => ({ message: '{"a":1,"b":2}', expect: { output } }));
    expect(statuses(await run(typed, { variants: [{ config: { output_schema } }] }))).toEqual(["passed", "failed"]);
  });

  test("what cannot be decided is an error: a slow pattern, an unknown cost, a failed turn", async () => {
    stack.model.reply = (request) => (request.messages[0].text === "Fail" ? { status: 401 } : obedient(request));
    const cases = [
      { message: `${"a".repeat(40)}!`, expect: { matches: "^(a+)+$" } },
      { expect: { max_usd: 1 } },
      { message: "Fail" },
    ];
    const evaluation = await run(cases, {
      variants: [{ config: { model: { provider: "openai", id: "unheard-of" } } }],
    });
    expect(statuses(evaluation)).toEqual(["error", "error", "error"]);
    expect(evaluation.notes).toEqual([expect.stringContaining("no price")]);
  });

  test("a judge's verdict is labelled and charged, and one that cannot be read is an error", async () => {
    const id = await saveAgent(alice);
    const verdicts = [
      '{"reason":"Kind.","pass":true}',
      '```json\n{"reason":"Rude.","pass":false}\n```',
      "PASS",
      '{"reason":"","pass":"true"}',
    ];
    stack.model.reply = ({ system }) => says(verdicts[/Rubric (\d)/.exec(system)?.[1]] ?? "Hello");
    const evaluation = await run(
      verdicts.map((_, at) => ({ expect: { judge: `Rubric ${at}` } })),
      {},
      id,
    );
    expect(statuses(evaluation)).toEqual(["passed", "failed", "error", "error"]);
    expect(evaluation.trials[0].checks).toEqual([
      { check: "judge", status: "passed", message: "Kind.", judged_by: "openai/example-model" },
    ]);
    expect(evaluation.spent_usd).toBe(0.08);
    expect(await rowOf(alice, "agent", id)).toMatchObject({ calls: 8, cost_usd: 0.08 });
  });

  test("compares stored versions and an unsaved one, and says which difference could be chance", async () => {
    const id = await saveAgent(alice, { system_prompt: "Say yes." });
    await data(alice.request("PUT", `${AGENTS}?id=${id}`, { system_prompt: "Say no." }));
    stack.model.reply = ({ system }) => says(system.split("\n")[0]);
    const variants = [{ version: 1 }, {}, { config: { system_prompt: "Yes, yes." } }];
    const evaluation = await run(Array(4).fill({ expect: { contains: "yes" } }), { variants, repeats: 2 }, id);
    expect(evaluation.variants).toMatchObject([
      { label: "version 1", passed: 8, pass_rate: 1, usage: { cost_usd: 0.08 } },
      { label: "version 2", failed: 8, difference: { pass_rate: -1, could_be_chance: false } },
      { label: "unsaved", version: null, difference: { pass_rate: 0, could_be_chance: true } },
    ]);
    expect(await alice.run(evaluation.trials[0].run_id)).toMatchObject({ agent_version: 1 });
    expect(await data(alice.get(`${AGENTS}/agents/${id}`))).toMatchObject({ version: 2, system_prompt: "Say no." });
  });

  test("runs an agent that was never saved, with no more reach than a save would give it", async () => {
    const cases = [{ message: "call tickets_close {}", tools: { tickets_close: "Closed" } }];
    expect(answers(await run(cases, { variants: [{ config: agentFields() }] }, "never-saved"))).toEqual(["Closed"]);
    await stack.addServer("bobs", stack.tickets.url, { owner_subject: "user-bob", visibility: "private" });
    const variants = [{ config: agentFields({ allowed_tools: { bobs: true } }) }];
    const { body } = await alice.post(EVALUATIONS, { agent_id: "never-saved", cases: named([{}]), variants });
    expect(body.mistakes).toMatchObject([{ path: ["variants", 0, "config", "allowed_tools", "bobs"] }]);
  });

  test("refuses a name that fits no tool, or a command without a sandbox, before anything runs", async () => {
    const cases = named([{ tools: { close: "x" } }, { expect: { no_calls: ["tickets_clsoe"], command: "true" } }]);
    const { status, body } = await alice.post(EVALUATIONS, { agent_id: agent, cases });
    expect([status, stack.model.requests.length]).toEqual([400, 0]);
    expect(body.mistakes).toEqual([
      { path: ["cases", 0, "tools", "close"], message: expect.stringContaining("Did you mean tickets_close?") },
      { path: ["cases", 1, "expect", "no_calls", 0], message: expect.stringContaining("Did you mean tickets_close?") },
      { path: ["cases", 1, "expect", "command"], message: expect.stringContaining("sandbox") },
    ]);
  });

  test("stops at its cost limit, and at a budget", async () => {
    const limited = await run(Array(20).fill({}), { max_usd: 0.03, concurrency: 1 });
    expect(limited).toMatchObject({
      status: "over_budget",
      spent_usd: 0.03,
      notes: [expect.stringContaining("$0.03")],
    });
    expect(stack.model.requests).toHaveLength(3);
    const id = await saveAgent(alice);
    await setBudget(replica.as("root", { groups: ["admins"] }), "small", { agent: id }, 0.02);
    expect(statuses(await run(Array(3).fill({}), { concurrency: 1 }, id))).toEqual(["passed", "passed", "error"]);
  });

  test("leaves room for live runs, starts once for one request, and can be cancelled", async () => {
    stack.model.reply = ({ messages }) => ({ chunks: ["Hi"], ...(messages[0].text === "Go." && { holdAfter: 0 }) });
    const request = { agent_id: agent, cases: named(Array(20).fill({})), concurrency: 20, client_request_id: "once" };
    const { id } = await data(alice.post(EVALUATIONS, request));
    expect((await data(alice.post(EVALUATIONS, request))).id).toBe(id);
    await stack.until(() => stack.model.requests.length === 4);
    expect((await turn(alice, { agent_id: agent, conversation_id: "live" }, { message: "Live" })).status).toBe(
      "completed",
    );
    await data(alice.post(`${EVALUATIONS}/${id}/cancel`));
    expect(await ended(stack, alice, id)).toMatchObject({ status: "cancelled", done: 0 });
    expect(stack.model.requests).toHaveLength(5);
    await expect.poll(() => stack.model.requests.every(({ wire }) => wire.closed)).toBe(true);
  });

  test("stops when its agent is deleted, and goes with its user's erasure", async () => {
    const carol = replica.as("carol");
    const agent_id = await saveAgent(carol);
    stack.model.reply = { chunks: ["Hi"], holdAfter: 0 };
    const { id } = await data(carol.post(EVALUATIONS, { agent_id, cases: named([{}]) }));
    await stack.until(() => stack.model.requests.length === 1);
    await data(carol.request("DELETE", `${AGENTS}?id=${agent_id}`));
    expect(await ended(stack, carol, id)).toMatchObject({
      status: "failed",
      notes: [expect.stringContaining("deleted")],
    });
    await data(
      replica.as("root", { groups: ["admins"] }).request("DELETE", "/api/admin/users?id=user-carol&erase=true"),
    );
    expect(await stack.store.collection("harness_evaluation_items").count({ _id: { $gte: id, $lt: `${id}~` } })).toBe(
      0,
    );
  });
});

describeStores("an evaluation during a deploy", (storeEnv) => {
  test("goes on, repeats no trial that has ended, and still runs no tool", async ({ onTestFinished }) => {
    const stack = await startEvaluationStack(storeEnv());
    onTestFinished(() => stack.close());
    const old = await stack.start();
    stack.model.reply = (request) => (request.messages[0].text.includes("hold") ? { holdAfter: 0 } : obedient(request));
    const cases = named(
      ["1", "2", '"hold"', "4"].map((id) => ({
        message: `call tickets_close {"id":${id}}`,
        tools: { tickets_close: "Closed" },
        expect: { equals: "Closed" },
      })),
    );
    const request = { agent_id: "unsaved", variants: [{ config: agentFields() }], cases, concurrency: 1 };
    const { id } = await data(old.alice.post(EVALUATIONS, request));
    await stack.until(() => stack.model.requests.length === 5);
    await old.stop();
    stack.model.reply = obedient;
    const { alice } = await stack.start();
    expect(await ended(stack, alice, id)).toMatchObject({ status: "completed", variants: [{ passed: 4 }] });
    expect([stack.model.requests.length, stack.tickets.calls.length]).toEqual([9, 0]);
    expect((await data(alice.get(`/api/harness-engine/runs?conversation_id=${id}`))).items).toHaveLength(4);
  });
});

test("an evaluation goes on after a SIGKILL, and repeats only the trial that was cut off", async ({
  onTestFinished,
}) => {
  const stack = await startEvaluationStack();
  onTestFinished(() => stack.close());
  const old = await stack.spawn();
  stack.model.reply = (request) => (request.messages[0].text.includes("hold") ? { holdAfter: 0 } : obedient(request));
  const cases = named(
    ["1", '"hold"', "3"].map((id) => ({
      message: `call tickets_close {"id":${id}}`,
      tools: { tickets_close: "Closed" },
    })),
  );
  const agent_id = await saveAgent(old.alice);
  const { id } = await data(old.alice.post(EVALUATIONS, { agent_id, cases, concurrency: 1 }));
  await stack.until(() => stack.model.requests.length === 3);
  await old.kill();
  stack.model.reply = obedient;
  const { alice } = await stack.start();
  expect(await ended(stack, alice, id)).toMatchObject({ status: "completed", variants: [{ passed: 3 }] });
  expect([stack.model.requests.length, stack.tickets.calls.length]).toEqual([7, 0]);
});

// Promise 12, for what the engine has made from an erased user's words in places that others own.

import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { eventsOf } from "../../src/journal/packed-events.ts";
import { answer, chatOf, newChat } from "../console-api/chats.ts";
import { data } from "../console-api/support.ts";
import { AGENTS, EVALUATIONS, ended, saveAgent, startEvaluationStack } from "../evaluation/support.ts";
import { describeStores, uniqueId } from "../support/stack.ts";
import { interceptStoreCalls } from "../support/store-calls.ts";

const storeCalls = interceptStoreCalls();
const COLLECTIONS = ["journal", "audit", "files", "cases", "evaluations", "evaluation_items"].map(
  (name) => `harness_${name}`,
);
const ERASED = "[Erased with the user who sent it.]";
const ERASED_ARGUMENTS = { erased: ERASED };

describeStores("12. Erasing a user reaches the copies of their words", (storeEnv) => {
  let stack, replica, world, alice, admin, name, subject, user, secret;

  beforeAll(async () => {
    stack = await startEvaluationStack({
      ...storeEnv(),
      HARNESS_ENGINE_ADMIN_GROUPS: "admins",
      MODEL_CAPABILITIES_JSON: '{"small": {"context_window": 40000}}',
    });
    await stack.addServer("db", stack.tickets.url, {
      require_approval: { tools: true, approvers: { teams: ["dba"] } },
    });
    replica = await stack.start();
    [alice, admin] = ["alice", "root"].map((one) => replica.as(one, { groups: ["admins"] }));
    world = { stack, model: stack.model, alice };
  });
  beforeEach(() => {
    storeCalls.reset();
    stack.model.reset();
    stack.model.reply = answer("Noted.");
    stack.tickets.calls.length = 0;
    [name, secret] = [uniqueId("dee"), uniqueId("secret")];
    [subject, user] = [`user-${name}`, replica.as(name, { groups: ["oncall"] })];
  });
  afterAll(() => stack.close());

  async function traces() {
    const found = [];
    for (const collection of COLLECTIONS) {
      for (const document of await stack.store.collection(collection).find({ where: {} })) {
        const { bytes = [], events: _packed, ...rest } = document;
        const text = JSON.stringify([rest, Buffer.from(bytes).toString(), eventsOf(document)]);
        if (text.includes(secret) || (collection !== "harness_audit" && text.includes(subject)))
          found.push(text.slice(0, 1000));
      }
    }
    return found;
  }

  const request = () => admin.request("DELETE", `/api/admin/users?id=${subject}&erase=true`);
  const erase = async () => (await data(request())).erased;

  /** Each request fails at the first write that no earlier one has tried, until one gets through. */
  async function eraseThroughFailures() {
    const tried = new Set();
    storeCalls.around = ({ collection, method, args: [where, changes = {}] }, proceed) => {
      if (!COLLECTIONS.includes(collection) || !["update", "delete"].includes(method)) return proceed();
      const write = JSON.stringify([collection, where, Object.keys(changes)]).replace(/\d{13}|\d{4}-[\d:T.-]+Z/g, "");
      if (tried.has(write)) return proceed();
      tried.add(write);
      return Promise.reject(new Error("Cut short"));
    };
    let failures = 0;
    while ((await request()).status === 500) expect(++failures).toBeLessThan(150);
    storeCalls.reset();
    expect(failures).toBeGreaterThan(3);
  }

  const edit = (chat, { interrupt: { interrupt_id } }, edited_args) =>
    chat.api.runs
      .resume({ ...chat.target, interrupt_id, resume_data: { type: "tool_approval", decision: "edit", edited_args } })
      .then(({ run_id }) => chat.api.runs.wait(run_id));
  const closing = (server) => ({ calls: [{ name: `${server}_close`, args: { id: "the model's" } }] });
  const lastRequest = () => JSON.stringify(stack.model.requests.at(-1).messages);

  test("summaries and checkpoints go, and the next summary is made from what the owner said", async () => {
    stack.model.reply = ({ system, messages }) =>
      answer(
        system.startsWith("Summarize")
          ? [...new Set(messages[0].text.match(/(secret|kept)-\w+/g))].join(" ")
          : "Noted.",
      );
    const chat = await newChat(world, { model: { provider: "openai", id: "small" } });
    await chat.share(name, "comment");
    await chat.say("kept-first");
    await chat.as(user).say(secret);
    for (let turn = 0; turn < 24; turn++) await chat.say(`kept-later ${"x ".repeat(25_000)}`);
    const { conversation: fork } = await chat.api.conversations.fork(chat.id);
    expect(stack.model.requests.at(-1).messages[0].text).toContain(secret);
    expect(await stack.journalText()).toContain("checkpoint");

    const { kept } = await erase();
    expect(await traces()).toEqual([]);
    expect(kept.map(({ id }) => id).sort()).toEqual([chat.id, fork._id].sort());
    expect((await chat.say("And now?")).status).toBe("completed");
    expect(stack.model.requests.at(-1).messages[0].text).toBe(
      "A summary of the conversation so far:\n\nkept-first kept-later",
    );
    expect(await chat.turns({ limit: 100 })).toHaveLength(27);
  });

  test("a turn that is running on their words is cancelled", async () => {
    const chat = await newChat(world);
    await chat.share(name, "comment");
    await chat.as(user).say(secret);
    stack.model.script({ chunks: ["a"], holdAfter: 0 });
    const { run_id } = await chat.start("Go on");
    await erase();
    expect((await chat.api.runs.wait(run_id)).status).toBe("cancelled");
    expect(await traces()).toEqual([]);
  });

  test("a turn that begins on their words during the erasure is cancelled too", async () => {
    const chat = await newChat(world);
    await chat.share(name, "comment");
    await chat.as(user).say(secret);
    let begun;
    storeCalls.around = async ({ collection, method, args: [, changes] }, proceed) => {
      if (collection !== "harness_journal" || method !== "update" || !changes.facts) return proceed();
      storeCalls.reset();
      stack.model.script({ chunks: ["a"], holdAfter: 0 });
      begun = await chat.start("Go on");
      await stack.until(() => stack.model.requests.length === 2);
      return proceed();
    };
    await erase();
    expect(lastRequest()).toContain(secret);
    expect((await chat.api.runs.wait(begun.run_id)).status).toBe("cancelled");
    expect(await traces()).toEqual([]);
    await chat.say("And now?");
    expect(lastRequest()).not.toContain(secret);
  });

  test("a task that they edited goes from the subagent's history", async () => {
    const { agent_id } = await stack.addAgent();
    const subagents = [{ agent_id, name: "closer", description: "Closes." }];
    const chat = await newChat(world, { subagents, interrupt_on: { builtin: { task: true } } });
    await chat.share(name, "comment");
    const args = { subagent_type: agent_id, description: "Close 7." };
    await edit(chat.as(user), await chat.say("Tidy up", { calls: [{ name: "task", args }] }), {
      ...args,
      description: secret,
    });
    expect(stack.model.requests[1].messages).toMatchObject([{ role: "user", text: secret }]);

    await erase();
    expect(await traces()).toEqual([]);
  });

  test("edited arguments go from the call, its audit rows, branches and forks, however often it is cut short", async () => {
    const chat = await newChat(world, { interrupt_on: { tickets: { close: true } } });
    await chat.share(name, "comment");
    await chat.say("Hello");
    await edit(chat, await chat.say("Close one", closing("tickets")), { id: "Alice's" });
    await edit(chat.as(user), await chat.say("Close another", closing("tickets")), { id: secret });
    const [first, , third] = await chat.turns();
    const { conversation: early } = await chat.api.conversations.fork(chat.id, { turn_id: first.id });
    await chat.say({ regenerate: third.id });
    expect(lastRequest()).toContain(secret);

    await eraseThroughFailures();
    expect(await traces()).toEqual([]);
    const calls = (await chat.turns({ branch: third.id })).flatMap(({ parts }) => parts.filter(({ args }) => args));
    expect(calls.map(({ args, original_args, result }) => [args, original_args.id, result.text])).toEqual([
      [{ id: "Alice's" }, "the model's", "Really closed"],
      [ERASED_ARGUMENTS, "the model's", "Really closed"],
    ]);
    await chatOf(world, early).say("And now?");
    expect([ERASED, "Alice's"].filter((text) => lastRequest().includes(text))).toEqual([ERASED, "Alice's"]);
  });

  test("a call that they edited, and that waits for a second approver, never runs", async () => {
    const chat = await newChat(world, {
      allowed_tools: { db: true },
      interrupt_on: { db: { close: true } },
      approvers: { teams: ["oncall"] },
    });
    const dana = chat.as(replica.as("dana", { groups: ["dba"] }));
    const resume = async (client, resume_data) => {
      const { interrupt_id } = (await chat.history()).interrupt;
      const body = { ...chat.target, interrupt_id, resume_data: { type: "tool_approval", ...resume_data } };
      await chat.api.runs.wait((await client.api.runs.resume(body)).run_id);
    };
    await chat.say("Close it", closing("db"));
    await resume(dana, { decision: "approve" });
    await resume(chat.as(user), { decision: "edit", edited_args: { id: secret } });
    expect((await chat.history()).interrupt.tool_args).toEqual({ id: secret });

    await erase();
    expect(await traces()).toEqual([]);
    expect((await chat.history()).interrupt.tool_args).toEqual(ERASED_ARGUMENTS);
    await resume(dana, { decision: "approve" });
    expect(stack.tickets.calls).toEqual([]);
    expect(stack.model.requests.at(-1).messages.at(-1).text).toContain("erased with the user who edited them");
  });

  test("a guest's fork loses the owner's files, and keeps those that the guest has written to", async () => {
    const chat = await newChat(world, {}, user);
    await chat.share("alice", "comment");
    await chat.say("Hello");
    const namespaceOf = (id) => [chat.target.agent_id, id, "filesystem"];
    const write = (client, id, path, content) =>
      data(client.request("PUT", "/api/v1/files/content", { fs_namespace: namespaceOf(id), path, content }));
    await write(user, chat.id, "/theirs", secret);
    await write(user, chat.id, "/changed", "Before");
    await write(alice, chat.id, "/mine", "Mine");
    const fork = async (id) => (await chat.as(alice).api.conversations.fork(id)).conversation._id;
    const first = await fork(chat.id);
    await write(alice, first, "/changed", "After");
    const second = await fork(first);

    await eraseThroughFailures();
    // The outbox finishes a clear of their own conversation that was cut short.
    await expect.poll(traces).toEqual([]);
    for (const id of [first, second]) {
      const files = await replica.engine.files.list(namespaceOf(id));
      expect(files.map(({ path }) => path).sort()).toEqual(["/changed", "/mine"]);
    }
  });

  async function caseWithGuest() {
    const agent_id = await saveAgent(alice, { visibility: "global" });
    const begun = { agent_id, title: "Chat", client_type: "webui" };
    const chat = chatOf(world, (await data(alice.post("/api/chat/conversations", begun))).conversation);
    await chat.share(name, "comment");
    const save = async ({ run_id }, name) => (await data(alice.post("/api/cases/from-run", { run_id, name }))).case;
    const before = await chat.say("Before");
    await chat.as(user).say(secret);
    const after = await chat.say("After");
    return { agent_id, cases: [await save(before, "a"), await save(after, "b")] };
  }

  test("a case with a guest's words goes, with its copies and trials in others' evaluations", async () => {
    const { agent_id, cases } = await caseWithGuest();
    stack.model.reply = ({ messages }) => answer(messages.map(({ text }) => text).join());
    const ids = [];
    // The command line sends copies of the stored cases.
    for (const body of [{ agent_id }, { agent_id, cases }]) {
      ids.push((await data(alice.post(EVALUATIONS, body))).id);
      expect((await ended(stack, alice, ids.at(-1))).trials[1].answer).toContain(secret);
    }

    await eraseThroughFailures();
    expect(await traces()).toEqual([]);
    expect((await data(alice.get(`/api/cases?agent_id=${agent_id}`))).items).toEqual([cases[0]]);
    for (const id of ids) {
      expect(await ended(stack, alice, id)).toMatchObject({
        variants: [{ passed: 2 }],
        items: [
          { name: "a", message: "Before", trials: [{ status: "passed", answer: "Before" }] },
          { name: "(erased)", message: ERASED, trials: [{ status: "passed", answer: ERASED }] },
        ],
      });
    }
  });

  test("an evaluation that is running such a case is cancelled", async () => {
    const { agent_id } = await caseWithGuest();
    stack.model.reset();
    stack.model.reply = { chunks: ["a"], holdAfter: 0 };
    const { id } = await data(alice.post(EVALUATIONS, { agent_id }));
    await stack.until(() => stack.model.requests.length === 2);
    expect((await erase()).kept).toContainEqual({ type: "evaluation", id });
    expect((await ended(stack, alice, id)).status).toBe("cancelled");
    expect(await traces()).toEqual([]);
  });

  test("after a PII rule is added, the model sees the same in a fork as in its origin", async () => {
    const chat = await newChat(world, { owner_subject: "user-alice" });
    await chat.say("I am old@example.com");
    const features = { middleware: [{ type: "pii", enabled: true, params: { pii_type: "email" } }] };
    await data(alice.request("PUT", `${AGENTS}?id=${chat.target.agent_id}`, { features }));
    const { conversation } = await chat.api.conversations.fork(chat.id);
    for (const one of [chat, chatOf(world, conversation)]) {
      await one.say("Now new@example.com");
      const texts = stack.model.requests.at(-1).messages.map(({ text }) => text);
      expect(texts).toEqual(["I am old@example.com", "Noted.", "Now [REDACTED_EMAIL]"]);
    }
  });
});

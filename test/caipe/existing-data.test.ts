// Conversations and files that Dynamic Agents left in the database carry on.
import { MongoClient } from "mongodb";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeMongo, startMongo } from "../support/mongod.ts";
import { startStack, uniqueId } from "../support/stack.ts";
import { ai, human, oldThread, overwrite, putOldFile, result, snapshot } from "./old-service.ts";

const APPROVE = { type: "tool_approval", decision: "approve" };
const close = (ticket, id = "call_1") => ({ id, name: "tickets_close", args: { id: ticket } });
const IN_WORKFLOW = { config_override: { backend: { config: { checkpoint_collection: "workflow_checkpoints" } } } };

describeMongo("An existing database", () => {
  let mongo;
  let client;
  let db;
  let stack;
  let mcp;
  let replica;
  let alice;
  let bob;
  let admin;

  beforeAll(async () => {
    [mongo, mcp] = await Promise.all([
      startMongo("standalone"),
      startMcpServer([{ name: "close", run: ({ id }) => `${id} closed.` }]),
    ]);
    stack = await startStack({ MONGODB_URI: mongo.uri, HARNESS_ENGINE_ADMIN_GROUPS: "admins" });
    client = await MongoClient.connect(mongo.uri);
    db = client.db(stack.env.MONGODB_DATABASE);
    await stack.addServer("tickets", mcp.url);
    // Each kind of old data is there before the engine starts, as at a real switch-over.
    for (const collection of ["", "workflow_checkpoints"])
      await oldThread(db, "earlier", { collection }).say(human("Hello"));
    await putOldFile(db, ["some", "other", "namespace"], "/a.txt", "a");
    replica = await stack.start();
    [alice, bob, admin] = [replica.alice, replica.as("bob"), replica.as("admin", { groups: ["admins"] })];
    stack.model.reply = { chunks: ["Fine."] };
  });
  afterEach(() => {
    expect.soft(stack.model.refused).toEqual([]);
    stack.model.reset();
    stack.model.reply = { chunks: ["Fine."] };
    mcp.calls.length = 0;
  });
  afterAll(async () => {
    await Promise.all([stack.close(), client.close(), mcp.close()]);
    await mongo.stop();
  });

  async function existing({ documented = true, collection = "", agent = {} } = {}) {
    const target = await stack.addAgent({
      allowed_tools: { tickets: true },
      interrupt_on: { tickets: { close: true } },
      ...agent,
    });
    const { conversation_id: _id, agent_id } = target;
    if (documented) await db.collection("conversations").insertOne({ _id, agent_id, owner_id: "Alice@example.com" });
    return { target, old: oldThread(db, _id, { collection }), namespace: [agent_id, _id, "filesystem"] };
  }

  async function paused(options?) {
    const made = await existing(options);
    await made.old.say(human("Close T-1."), ai("", [close("T-1")]));
    await made.old.ask([close("T-1")], ["approve", "reject"]);
    return made;
  }

  const history = () => stack.model.requests.at(-1).messages.map(({ role, text }) => `${role}: ${text}`);
  const closed = () => mcp.calls.map(({ args }) => args.id);
  const route = ({ conversation_id, agent_id }, name) =>
    `/api/v1/conversations/${conversation_id}/${name}?agent_id=${agent_id}`;
  const turnsOf = async ({ conversation_id }) =>
    (await alice.get(`/api/chat/conversations/${conversation_id}/history`)).body.data.turns;
  const pending = async (target) => (await alice.get(route(target, "interrupt-state"))).body.interrupt_data;
  const files = (name, namespace, path = "") =>
    `/api/v1/files/${name}?${new URLSearchParams({ fs_namespace: JSON.stringify(namespace), path })}`;
  async function ask(target, message = "And now?", caller = alice) {
    expect((await caller.chat({ ...target, message })).text()).toBe("Fine.");
    return history();
  }

  const anHourOn = () => new Date(Date.now() + 3_600_000);

  test("an agent that took a deleted one's id gets none of its history, which can still be read", async () => {
    const { target, old } = await existing({ agent: { created_at: anHourOn() } });
    await old.say(human("Private."), ai("Noted."));
    expect((await alice.chat({ ...target, message: "Again." })).body.code).toBe("agent_replaced");
    const { body } = await alice.get(
      `/api/chat/conversations/${target.conversation_id}/history?agent_id=${target.agent_id}`,
    );
    expect(body.data.turns[0].message.text).toBe("Private.");
    const { agent_id } = await stack.addAgent({ created_at: anHourOn() });
    expect(await ask({ ...target, agent_id })).toContain("user: Private.");
  });

  test.each([
    ["after", anHourOn(), 403],
    ["before", new Date(2020, 0), 200],
  ])("an agent that was created %s old files were written opens them or not", async (_, created_at, status) => {
    const fs_namespace = ["team", uniqueId("place"), "files"];
    await putOldFile(db, fs_namespace, "/a.txt", "a");
    await stack.addAgent({ owner_id: "bob@example.com", created_at, backend: { config: { fs_namespace } } });
    expect((await bob.get(files("list", fs_namespace))).status).toBe(status);
  });

  test("the next user at a removed one's address gets none of the history that names it", async () => {
    const [name, collection] = [uniqueId("dee"), "workflow_checkpoints"];
    const [email, first] = [`${name}@example.com`, replica.as(name)];
    const [used, untouched] = [await stack.addAgent(), await stack.addAgent()];
    for (const { conversation_id } of [used, untouched])
      await oldThread(db, conversation_id, { collection, user: email }).say(human("Private."), ai("Noted."));
    expect(await ask({ ...used, ...IN_WORKFLOW }, "Again.", first)).toContain("user: Private.");
    await first.post("/api/auth/api-keys", { name: "Script" });
    expect((await admin.request("DELETE", `/api/admin/users?id=${email}`)).status).toBe(200);
    const next = replica.as("successor", { email });
    expect((await next.chat({ ...untouched, ...IN_WORKFLOW, message: "Again." })).status).toBe(403);
  });

  test("history is brought in once, and the old data stays", async () => {
    const { target, old } = await existing();
    await old.say(
      human("Close T-1."),
      ai(
        [
          { type: "thinking", thinking: "Hm." },
          { type: "text", text: "On it." },
        ],
        [close("T-1")],
      ),
    );
    await old.say(result("call_1", "T-1 closed."), ai("Done ✓"));
    const before = await old.stored();
    await Promise.all([pending(target), pending(target), pending(target)]);
    const earlier = ["user: Close T-1.", "assistant: On it.", "tool: T-1 closed.", "assistant: Done ✓", "user: One"];
    expect(await ask(target, "One")).toEqual(earlier);
    expect(await ask(target, "Two")).toEqual([...earlier, "assistant: Fine.", "user: Two"]);
    expect([await old.stored(), closed()]).toEqual([before, []]);
  });

  test.each([
    ["a snapshot", snapshot],
    ["a checkpoint of an early release", (messages) => messages],
  ])("history is read from %s and the writes after it", async (_name, wrap) => {
    const { target, old } = await existing();
    const first = [human("One"), ai("1")];
    await old.say(...first);
    await old.checkpoint({ messages: wrap(first) });
    await old.say(human("Two"), ai("2"));
    expect(await ask(target, "Three")).toEqual([
      "user: One",
      "assistant: 1",
      "user: Two",
      "assistant: 2",
      "user: Three",
    ]);
  });

  test("edits, overwrites, repeated call ids and calls without a result give a history that a model takes", async () => {
    const { target, old } = await existing();
    const start = [human("One"), ai("", [close("T-1")], { id: "edited" })];
    const edited = ai("", [close("T-9")], { id: "edited" });
    await old.say(...start, edited, overwrite([start[0], edited, result("call_1", "Cancelled."), human("Two")]));
    await old.say(ai("", [close("T-2")]), result("call_1", "T-2 closed."), ai("", [close("T-3")]));
    const seen = await ask(target);
    expect(seen.filter((line) => !line.startsWith("assistant"))).toEqual([
      "user: One",
      "tool: Cancelled.",
      "user: Two",
      "tool: T-2 closed.",
      expect.stringContaining("outcome is unknown"),
      "user: And now?",
    ]);
    expect(JSON.stringify(stack.model.requests[0].messages[1].calls)).toContain("T-9");
    expect(closed()).toEqual([]);
  });

  test("a history larger than one document is brought in whole", async () => {
    const { target, old } = await existing();
    const texts = Array.from({ length: 120 }, (_, index) => `${index} `.padEnd(150_000, "x"));
    await old.say(...texts.map((text, index) => (index % 2 ? ai(text) : human(text))));
    await pending(target);
    const caller = { subject: "user-alice", groups: [] };
    const { transcript } = await replica.engine.runs.conversation(
      caller,
      target.agent_id,
      target.conversation_id,
      "read",
    );
    expect(transcript.messages().map(({ text }, index) => text === texts[index])).toEqual(texts.map(() => true));
  });

  test("a file inside an old message still reaches the model", async () => {
    const { target, old } = await existing();
    const file = { type: "file", mime_type: "text/plain", name: "a.txt", base64: btoa("The code is 42.") };
    await old.say(human([{ type: "text", text: "Read this." }, file]), ai("Read."));
    expect((await ask(target))[0]).toMatch(/Read this.*The code is 42/s);
  });

  test("a pending approval runs its call once, and the old service no longer offers it", async () => {
    const { target, old } = await paused();
    expect(await pending(target)).toMatchObject({ tool_args: { id: "T-1" }, allowed_decisions: ["approve", "reject"] });
    expect((await alice.resume(target, { ...APPROVE, decision: "edit", edited_args: {} })).status).toBe(422);
    expect(await old.offered()).toBe(1);

    const answers = await Promise.all([alice.resume(target, APPROVE), alice.resume(target, APPROVE)]);
    expect(answers.map((answer) => answer.text())).toContain("Fine.");
    expect([closed(), await old.offered(), await pending(target)]).toEqual([["T-1"], 0, null]);
  });

  test("an approval that is abandoned here is withdrawn there", async () => {
    const { target, old } = await paused();
    await ask(target, "Never mind.");
    expect([closed(), await old.offered()]).toEqual([[], 0]);
  });

  test("a pending form is still a form", async () => {
    const { target, old } = await existing();
    const form = {
      id: "call_1",
      name: "request_user_input",
      args: { prompt: "Where?", fields: [{ field_name: "env" }] },
    };
    await old.say(human("Deploy."), ai("", [form]));
    await old.ask([form]);
    expect(await pending(target)).toMatchObject({ type: "form_input", ...form.args });
    await alice.resume(target, { dismissed: true });
    expect(history().at(-1)).toContain("dismissed");
  });

  test("an approval inside a subagent resumes that subagent", async () => {
    const helper = await stack.addAgent({
      allowed_tools: { tickets: true },
      interrupt_on: { tickets: { close: true } },
    });
    const subagents = [{ agent_id: helper.agent_id, name: "helper", description: "Closes tickets." }];
    const { target, old } = await existing({ agent: { subagents } });
    const task = { id: "call_0", name: "task", args: { description: "Close T-1.", subagent_type: helper.agent_id } };
    await old.say(human("Have it closed."), ai("", [task]));
    const inner = await old.ask([close("T-1")]);
    await inner.say(human("Close T-1."), ai("", [close("T-1")]));
    await inner.ask([close("T-1")]);

    stack.model.script({ chunks: ["It is closed."] });
    await alice.resume(target, APPROVE);
    expect([closed(), await inner.offered()]).toEqual([["T-1"], 0]);
    expect(stack.model.requests.map(({ messages }) => messages.at(-1).text)).toEqual(["T-1 closed.", "It is closed."]);
  });

  test("after going back and forward, both services' turns are there", async () => {
    const { target, old } = await existing();
    await old.say(human("One"), ai("1"));
    await ask(target, "Two");
    await old.say(human("Three"), ai("", [close("T-3")]));
    await old.ask([close("T-3")]);
    await alice.resume(target, APPROVE);
    expect(history()).toEqual([
      "user: One",
      "assistant: 1",
      "user: Two",
      "assistant: Fine.",
      "user: Three",
      "assistant: ",
      "tool: T-3 closed.",
    ]);
  });

  test("an approval that the old service spent meanwhile is not offered here", async () => {
    const { target, old } = await paused();
    expect(await pending(target)).not.toBeNull();
    await old.checkpoint();
    await old.say(result("call_1", "Closed there."), ai("Done."));
    expect((await alice.resume(target, APPROVE)).status).toBe(409);
    expect(await ask(target)).toContain("tool: Closed there.");
    expect(closed()).toEqual([]);
  });

  test("old history is its owner's, and with no owner nobody's", async () => {
    const [owned, ownerless] = [await paused(), await paused({ documented: false })];
    for (const [caller, { target }] of [
      [bob, owned],
      [bob, ownerless],
      [alice, ownerless],
    ]) {
      const answers = [
        await caller.chat({ ...target, message: "Hello" }),
        await caller.chat({ ...target, message: "Hello", ...IN_WORKFLOW }),
        await caller.resume(target, APPROVE),
        await caller.post(route(target, "metadata")),
        await caller.post("/api/v1/sessions/clear", target),
      ];
      expect(answers.map(({ status }) => status)).toEqual([403, 403, 403, 403, 403]);
    }
    expect(stack.model.requests).toEqual([]);
  });

  test("a workflow step resumes from its own collection, for the user who began it", async () => {
    const options = { documented: false, collection: "workflow_checkpoints" };
    const [{ target, old }, claimed] = [await paused(options), await paused(options)];
    await bob.post(route(claimed.target, "metadata"));
    await ask(claimed.target, "Mine now.", bob);
    for (const step of [target, claimed.target])
      expect((await bob.resume({ ...step, ...IN_WORKFLOW }, APPROVE)).status).toBe(403);
    await alice.resume({ ...target, ...IN_WORKFLOW }, APPROVE);
    expect([closed(), await old.offered()]).toEqual([["T-1"], 0]);
  });

  test("an autonomous task carries on its conversation, which has no document", async () => {
    const { target, old } = await existing({ documented: false });
    await old.say(human("Yesterday's report."), ai("All quiet."));
    expect((await bob.chat({ ...target, autonomous: true, message: "Today's." })).status).toBe(403);
    expect(await ask({ ...target, autonomous: true })).toContain("assistant: All quiet.");
  });

  test("files are copied on first use, and what is edited or deleted here stays so", async () => {
    const { namespace } = await existing();
    const large = "é".repeat(400_000);
    await putOldFile(db, namespace, "/large.txt", large);
    await putOldFile(db, namespace, "/lines.txt", ["a", "b"]);
    await putOldFile(db, namespace, "/gone.txt", "x");
    await putOldFile(db, namespace, "/broken.txt", 7);
    await putOldFile(db, namespace, "/expired.txt", "x", new Date(0));
    const content = async (caller, path) => (await caller.get(files("content", namespace, path))).body.content;
    expect((await bob.get(files("list", namespace))).status).toBe(403);
    expect([await content(alice, "/large.txt"), await content(alice, "/lines.txt")]).toEqual([large, "a\nb"]);
    await alice.request("DELETE", files("content", namespace, "/gone.txt"));
    await alice.request("PUT", "/api/v1/files/content", { fs_namespace: namespace, path: "/lines.txt", content: "c" });

    await putOldFile(db, namespace, "/large.txt", "Rewritten after going back.");
    const later = await stack.start();
    expect((await later.alice.get(files("list", namespace))).body.files).toEqual(["/large.txt", "/lines.txt"]);
    expect([await content(later.alice, "/large.txt"), await content(later.alice, "/lines.txt")]).toEqual([
      "Rewritten after going back.",
      "c",
    ]);
    await later.stop();
  });

  test.each([
    ["an admin", (target) => admin.post(route(target, "clear"))],
    ["its owner", (target) => alice.post("/api/v1/sessions/clear", target)],
  ])("a conversation that %s clears loses its old history and files too", async (_who, clear) => {
    const { target, old, namespace } = await paused();
    await putOldFile(db, namespace, "/notes.txt", "x");
    const { _id } = await db.collection("agent_files.files").findOne({ "metadata.namespace": namespace });
    expect((await clear(target)).status).toBe(200);
    expect([await old.stored(), await db.collection("agent_files.chunks").countDocuments({ files_id: _id })]).toEqual([
      0, 0,
    ]);
    expect((await alice.get(files("list", namespace))).body.files).toEqual([]);
    expect(await ask(target)).toEqual(["user: And now?"]);
  });

  test("history that cannot be read is reported, and an admin can clear it", async () => {
    const { target, old } = await existing();
    await old.say(human("One"));
    await db
      .collection("checkpoints_conversation")
      .updateMany({ thread_id: target.conversation_id }, { $set: { type: "pickle" } });
    expect((await alice.chat({ ...target, message: "Two" })).body.code).toBe("harness_session_degraded");
    await admin.post(route(target, "clear"));
    expect(await ask(target)).toEqual(["user: And now?"]);
  });

  test("where there is no old data, no turn looks for its own", async () => {
    const fresh = await stack.start({ CHECKPOINT_COLLECTION: "empty" });
    const { agent_id } = await stack.addAgent();
    await db.command({ profile: 2, filter: { ns: `${db.databaseName}.empty` } });
    for (let turn = 0; turn < 5; turn++)
      await ask({ agent_id, conversation_id: uniqueId("new") }, "Hello", fresh.alice);
    await db.command({ profile: 0 });
    const asked = await db
      .collection("system.profile")
      .find({ ns: `${db.databaseName}.empty` })
      .toArray();
    expect(new Set(asked.map(({ command }) => JSON.stringify(command.filter)))).toEqual(new Set(["{}"]));
    await fresh.stop();
  });

  test("an imported message can be edited and forked from, and its history is not brought in again", async () => {
    const { target, old } = await existing();
    await old.say(
      human("Hello"),
      ai("Hi."),
      human("Close T-1."),
      ai("", [close("T-1")]),
      result("call_1", "Done"),
      ai("Closed."),
    );
    const [first, second] = await turnsOf(target);
    const edit = await alice.post("/api/v1/runs", { ...target, edit: second.id, message: "Wait." });
    await alice.replay(edit.body.data.run_id);
    await alice.chat({ ...target, message: "Well?" });
    expect(history().join()).toMatch(
      /^user: Hello,assistant: Hi\.,user: Wait\..*tickets_close {"id":"T-1"}.*,user: Well\?$/s,
    );
    expect((await turnsOf(target)).map(({ message }) => message.text)).toEqual(["Hello", "Wait.", "Well?"]);
    const forked = await alice.post(`/api/chat/conversations/${target.conversation_id}/fork`, { turn_id: first.id });
    expect(await turnsOf({ conversation_id: forked.body.data.conversation._id })).toHaveLength(1);
    expect(closed()).toEqual([]);
  });
});

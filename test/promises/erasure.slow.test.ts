// Promise 12: what is deleted is gone.

import { execFile, execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { promisify } from "node:util";
import { MongoClient } from "mongodb";
import { afterAll, beforeAll, expect, test } from "vitest";
import { data } from "../console-api/support.ts";
import { createClient } from "../support/client.ts";
import { COMMAND, describeStores, startStack, uniqueId } from "../support/stack.ts";

describeStores("12. Nothing changes or vanishes unsaid, and what is deleted is gone", (storeEnv, kind) => {
  let stack;
  let alice;
  let replica;

  beforeAll(async () => {
    stack = await startStack({ ...storeEnv(), HARNESS_ENGINE_ADMIN_GROUPS: "admins" });
    replica = await stack.start();
    ({ alice } = replica);
    stack.model.reply = ({ messages }) => {
      const { role, text } = messages.at(-1);
      const content = text + "x".repeat(text.length * 7);
      return role === "user"
        ? { calls: [{ name: "write_file", args: { file_path: "/a.txt", content } }] }
        : { chunks: ["Saved."] };
    };
  });
  afterAll(() => stack.close());

  /** Every byte of SQLite's files, or every document in MongoDB. */
  async function everything() {
    const { directory, env } = stack;
    // In another process, since closing a file here would release the locks that this one's SQLite holds on it.
    if (kind === "sqlite")
      return execFileSync("cat", readdirSync(directory), { cwd: directory, encoding: "latin1", maxBuffer: Infinity });
    const client = await MongoClient.connect(env.MONGODB_URI);
    const collections = await client.db(env.MONGODB_DATABASE).collections();
    const documents = (await Promise.all(collections.map((collection) => collection.find().toArray()))).flat();
    await client.close();
    return JSON.stringify(documents.map((document) => ({ ...document, bytes: document.bytes?.toString() })));
  }

  async function conversationWith(agent_id) {
    const { body } = await alice.post("/api/chat/conversations", { title: "Chat", client_type: "webui", agent_id });
    return body.data.conversation._id;
  }

  test("deleting conversations leaves no byte of them, even of what was said to an agent that is gone", async () => {
    const [kept, gone] = [await stack.addAgent(), await stack.addAgent()];
    const chats = [];
    for (let count = 1; count <= 30; count++) {
      const [conversation_id, secret] = [await conversationWith(kept.agent_id), uniqueId("secret")];
      for (const { agent_id } of [kept, gone])
        await alice.chat({ agent_id, conversation_id, message: secret.repeat((count % 7) + 1) });
      chats.push({ conversation_id, secret });
    }
    await stack.store.collection("dynamic_agents").delete({ _id: gone.agent_id });
    const [deleted, others] = [chats.filter((_, at) => at % 3), chats.filter((_, at) => at % 3 === 0)];
    const answers = await Promise.all(
      deleted.map(({ conversation_id }) => alice.request("DELETE", `/api/chat/conversations/${conversation_id}`)),
    );
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]));
    const stored = await everything();
    expect(chats.filter(({ secret }) => stored.includes(secret))).toEqual(others);
  });

  const users = async (...args) =>
    (await promisify(execFile)(process.execPath, [COMMAND, "users", ...args], { env: stack.env })).stdout;

  async function addUser(email) {
    const [subject] = /local-\S+/.exec(await users("add", email, "--team", "ops"));
    return {
      subject,
      client: createClient(replica.url, { authorization: `Bearer ${(await users("key", email)).trim()}` }),
    };
  }

  const agentFields = (name, more = {}) => ({
    name,
    system_prompt: name,
    model: { provider: "openai", id: "example-model" },
    harness: { id: "native" },
    ...more,
  });

  /** Puts `secret` wherever a user can store something of their own. Resolves to the run that is left at work. */
  async function storeEverywhere(user, secret) {
    const binary_files = [{ path: "a.bin", base64: btoa(secret) }];
    const skill = await data(user.post("/api/skills", { name: secret, skill_content: secret, binary_files }));
    const server = {
      id: secret,
      name: secret,
      transport: "http",
      endpoint: `https://${secret}.example/mcp`,
      enabled: false,
    };
    await data(user.post("/api/mcp-servers", server));
    const own = { skills: [skill.id], backend: { config: { fs_namespace: ["own", secret, "files"] } } };
    const { _id: mine } = await data(user.post("/api/dynamic-agents", agentFields(secret, own)));
    const open = await stack.addAgent({ harness: { id: "native" }, builtin_tools: { wait: { enabled: true } } });
    const begun = { title: secret, client_type: "webui", agent_id: open.agent_id };
    const { _id: listed } = (await data(user.post("/api/chat/conversations", begun))).conversation;
    const files = [{ name: "a.txt", mime_type: "text/plain", data: btoa(secret) }];
    for (const target of [{ ...open, conversation_id: listed }, open, { agent_id: mine, conversation_id: secret }])
      expect((await user.chat({ ...target, message: secret, files })).text()).toBe("Saved.");
    // As retention leaves an old run.
    await replica.engine.records.forget({ conversation_id: open.conversation_id });
    await data(user.post("/api/v1/chat/invoke", { ...open, conversation_id: uniqueId("once"), message: secret }));
    await data(
      user.post(`/api/chat/conversations/${listed}/messages`, { message_id: "a", role: "user", content: secret }),
    );
    await data(user.request("PUT", "/api/v1/memories", { agent_id: open.agent_id, key: secret, content: secret }));
    const loose = { fs_namespace: ["loose", secret, "files"], path: "/a", content: secret.repeat(5000) };
    await data(user.request("PUT", "/api/v1/files/content", loose));
    stack.model.script({ calls: [{ name: "wait", args: { seconds: 100 } }] });
    const live = await user.openChat({ ...open, conversation_id: uniqueId("live"), message: secret });
    await stack.until(() => live.events().includes("tool_start"));
    return live;
  }

  const ERASERS = {
    "the command line": (email) => users("remove", email, "--erase"),
    "the API": (email) =>
      data(replica.as("admin", { groups: ["admins"] }).request("DELETE", `/api/admin/users?id=${email}&erase=true`)),
  };

  test.each(Object.entries(ERASERS))(
    "erasing a user through %s leaves no byte of theirs, and others' all",
    async (_, erase) => {
      const [email, secret, others] = [`${uniqueId("dee")}@example.com`, uniqueId("secret"), uniqueId("secret")];
      const { subject, client } = await addUser(email);
      const teams = agentFields(uniqueId("shared"), { visibility: "team", owner_team_slug: "ops" });
      const { _id: shared } = await data(client.post("/api/dynamic-agents", teams));
      const colleague = replica.as("colleague", { groups: ["ops"] });
      const theirs = { agent_id: shared, conversation_id: uniqueId("chat") };
      await colleague.chat({ ...theirs, message: others });
      const live = await storeEverywhere(client, secret);
      const traces = async () => {
        const stored = await everything();
        return [secret, email, subject, others].filter((trace) => stored.includes(trace));
      };
      expect(await traces()).toEqual([secret, email, subject, others]);

      expect(JSON.stringify(await erase(email))).toContain(shared);
      await live.ended;
      expect(await traces()).toEqual([others]);
      expect((await colleague.chat({ ...theirs, message: "Again" })).text()).toBe("Saved.");
      expect(JSON.stringify(stack.model.requests.at(-1).messages)).toContain(others);
      await expect(users("remove", email, "--erase")).rejects.toMatchObject({ code: 2 });
    },
  );

  test("erasing a guest takes their words and name out of another's conversation", async () => {
    const [email, secret, kept] = [`${uniqueId("dee")}@example.com`, uniqueId("secret"), uniqueId("kept")];
    const { subject, client: guest } = await addUser(email);
    const { agent_id } = await stack.addAgent({ harness: { id: "native" }, interrupt_on: { builtin: { ls: true } } });
    const target = { agent_id, conversation_id: await conversationWith(agent_id) };
    const users = [{ email, permission: "comment" }];
    await data(alice.request("PUT", `/api/chat/conversations/${target.conversation_id}/share`, { users }));
    const [list, answer] = [{ calls: [{ name: "ls", args: {} }] }, { chunks: ["Noted."] }];
    const approve = { type: "tool_approval", decision: "approve" };
    stack.model.script(list, answer, { chunks: ["a", "b"], holdAfter: 1 }, list);
    await alice.chat({ ...target, message: kept });
    await guest.resume(target, { ...approve, reason: secret });
    const files = [{ name: `${secret}.txt`, mime_type: "text/plain", data: btoa(secret) }];
    const live = await guest.openChat({ ...target, message: secret, files });
    await expect.poll(live.text).toBe("a");
    await data(guest.post("/api/v1/runs", { ...target, message: secret, on_conflict: "steer" }));
    await data(guest.request("DELETE", `/api/v1/runs/${live.runId}`));
    expect((await guest.chat({ ...target, message: secret, context: secret })).events().at(-1)).toBe("input_required");
    // As retention leaves old runs.
    await replica.engine.records.forget({ conversation_id: target.conversation_id });
    // The replica now has the conversation cached.
    await data(alice.get(`/api/chat/conversations/${target.conversation_id}/history`));

    await ERASERS["the command line"](email);
    const stored = (await everything()) + (await stack.journalText());
    expect([secret, email, subject, kept].filter((trace) => stored.includes(trace))).toEqual([kept]);
    expect((await alice.resume(target, approve)).frames.at(-1).data.code).toBe("access_revoked");
    stack.model.script(answer);
    expect((await alice.chat({ ...target, message: "Again" })).text()).toBe("Noted.");
    const sent = JSON.stringify(stack.model.requests.at(-1).messages);
    expect([secret, kept, "[Erased"].filter((trace) => sent.includes(trace))).toEqual([kept, "[Erased"]);
  });

  test("erasing a guest takes their form's values, their reasons, and their files that an edit has kept", async () => {
    const [email, secret, kept] = [`${uniqueId("dee")}@example.com`, uniqueId("secret"), uniqueId("kept")];
    const { subject, client: guest } = await addUser(email);
    const { agent_id } = await stack.addAgent({
      harness: { id: "native" },
      builtin_tools: { request_user_input: { enabled: true } },
      interrupt_on: { builtin: { ls: true } },
    });
    const target = { agent_id, conversation_id: await conversationWith(agent_id) };
    const path = `/api/chat/conversations/${target.conversation_id}`;
    await data(alice.request("PUT", `${path}/share`, { users: [{ email, permission: "comment" }] }));
    const form = { calls: [{ name: "request_user_input", args: { prompt: "Who?", fields: [{ field_name: "who" }] } }] };
    const [list, answer] = [{ calls: [{ name: "ls", args: {} }] }, { chunks: ["Noted."] }];
    stack.model.script(form, form, list, list, answer, answer, answer);
    await alice.chat({ ...target, message: "Hello" });
    await guest.resume(target, { type: "form_input", values: { who: secret } });
    await alice.resume(target, { type: "form_input", values: { who: `${kept}-value` } });
    await guest.resume(target, { type: "tool_approval", decision: "reject", reason: secret });
    await alice.resume(target, { type: "tool_approval", decision: "reject", reason: `${kept}-reason` });
    const files = [{ name: `${secret}.txt`, mime_type: "text/plain", data: btoa(secret) }];
    await guest.chat({ ...target, message: secret, files });
    const { turns } = await data(alice.get(`${path}/history`));
    const edit = await data(alice.post("/api/v1/runs", { ...target, edit: turns[1].id, message: "Again" }));
    await alice.replay(edit.run_id);
    const { conversation: fork } = await data(alice.post(`${path}/fork`, {}));
    stack.model.script(answer);
    await alice.replay((await data(alice.post("/api/v1/runs", { ...target, regenerate: turns[0].id }))).run_id);

    await ERASERS["the API"](email);
    const stored = (await everything()) + (await stack.journalText());
    expect([secret, btoa(secret), subject].filter((trace) => stored.includes(trace))).toEqual([]);
    stack.model.script(answer);
    expect((await alice.chat({ agent_id, conversation_id: fork._id, message: "More" })).text()).toBe("Noted.");
    const results = stack.model.requests.at(-1).messages.filter(({ role }) => role === "tool");
    expect(results.map(({ text }) => text)).toEqual([
      expect.stringContaining("Erased"),
      `{"who":"${kept}-value"}`,
      expect.stringMatching(/^User rejected the tool call for `ls` with id \S+$/),
      expect.stringContaining(`${kept}-reason`),
    ]);
  });

  test("erasing a user deletes their forks, and takes their words out of a guest's", async () => {
    const [email, secret] = [`${uniqueId("dee")}@example.com`, uniqueId("secret")];
    const { subject, client: owner } = await addUser(email);
    const { agent_id } = await stack.addAgent({ harness: { id: "native" } });
    const begun = await data(owner.post("/api/chat/conversations", { title: secret, client_type: "webui", agent_id }));
    const path = `/api/chat/conversations/${begun.conversation._id}`;
    stack.model.script({ chunks: ["Noted."] });
    const files = [{ mime_type: "text/plain", data: btoa(secret) }];
    await owner.chat({ agent_id, conversation_id: begun.conversation._id, message: secret, files });
    await data(
      owner.request("PUT", `${path}/share`, { users: [{ email: "alice@example.com", permission: "comment" }] }),
    );
    const [own, guests] = await Promise.all([owner, alice].map((user) => data(user.post(`${path}/fork`, {}))));

    await ERASERS["the command line"](email);
    const stored = await everything();
    expect([secret, subject, own.conversation._id].filter((trace) => stored.includes(trace))).toEqual([]);
    const { turns } = await data(alice.get(`/api/chat/conversations/${guests.conversation._id}/history`));
    expect(turns).toMatchObject([
      { message: { text: expect.stringContaining("Erased") }, parts: [{ text: "Noted." }] },
    ]);
  });

  test("a user added at a removed one's address gets nothing of theirs, and that can still be erased", async () => {
    const [email, secret] = [`${uniqueId("dee")}@example.com`, uniqueId("secret")];
    const first = await addUser(email);
    // Other writers name an owner by email alone.
    const byEmail = await stack.addAgent({ owner_id: email, visibility: "private", harness: { id: "native" } });
    await first.client.chat({ ...byEmail, message: secret });
    const fs_namespace = ["loose", uniqueId("place"), "files"];
    await data(first.client.request("PUT", "/api/v1/files/content", { fs_namespace, path: "/a", content: secret }));
    const shared = await conversationWith((await stack.addAgent()).agent_id);
    await data(alice.request("PUT", `/api/chat/conversations/${shared}/share`, { users: [{ email }] }));
    const paths = [
      `/api/dynamic-agents/agents/${byEmail.agent_id}`,
      `/api/chat/conversations/${byEmail.conversation_id}/history?agent_id=${byEmail.agent_id}`,
      `/api/v1/files/list?fs_namespace=${encodeURIComponent(JSON.stringify(fs_namespace))}`,
      `/api/chat/conversations/${shared}`,
    ];
    const statuses = ({ client }) => Promise.all(paths.map(async (path) => (await client.get(path)).status));
    expect(await statuses(first)).toEqual([200, 200, 200, 200]);

    await users("remove", email);
    const second = await addUser(email);
    expect(await statuses(second)).toEqual([404, 403, 403, 403]);
    const own = await data(second.client.post("/api/dynamic-agents", agentFields(uniqueId("second"))));
    await users("remove", first.subject, "--erase");
    expect(await everything()).not.toContain(secret);
    await data(second.client.get(`/api/dynamic-agents/agents/${own._id}`));
  });
});

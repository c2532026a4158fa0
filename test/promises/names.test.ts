// A name can be used again, and inherits nothing.

import { afterAll, beforeAll, expect, test } from "vitest";
import { data } from "../console-api/support.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeStores, startStack, uniqueId } from "../support/stack.ts";

const AGENTS = "/api/dynamic-agents";
const BASICS = { model: { provider: "openai", id: "example-model" }, harness: { id: "native" } };

describeStores("A name inherits nothing", (storeEnv) => {
  let stack;
  let mcp;
  let replica;
  let engine;
  let alice;
  let bob;
  let admin;

  beforeAll(async () => {
    stack = await startStack({ ...storeEnv(), HARNESS_ENGINE_ADMIN_GROUPS: "admins" });
    mcp = await startMcpServer([{ name: "lookup", run: () => "Found" }]);
    replica = await stack.start();
    ({ engine } = replica);
    [alice, bob] = ["alice", "bob"].map((name) => replica.as(name, { groups: ["ops"] }));
    admin = replica.as("admin", { groups: ["admins"] });
    stack.model.reply = { chunks: ["Done."] };
  });
  afterAll(() => Promise.all([stack.close(), mcp.close()]));

  const fieldsOf = (more) => ({
    name: "Helper",
    system_prompt: "Help.",
    visibility: "team",
    owner_team_slug: "ops",
    ...BASICS,
    ...more,
  });
  const create = (user, id, more = {}) => data(user.post(`${AGENTS}?id=${id}`, fieldsOf(more)));
  const edit = (user, id, fields) => user.request("PUT", `${AGENTS}?id=${id}`, fields);
  const chat = (user, agent_id, conversation_id = uniqueId("chat"), more = {}) =>
    user.chat({ agent_id, conversation_id, message: "Hello", ...more });
  const lastRequest = () => JSON.stringify(stack.model.requests.at(-1).wire.body);
  const warningsOf = (stream) => stream.warnings().join("\n");

  /** Each deletes an agent, and gives its id to one of Bob's. */
  const REPLACEMENTS = {
    async "the engine"(id, more) {
      await data(alice.request("DELETE", `${AGENTS}?id=${id}`));
      await create(bob, id, more);
    },
    async "another writer"(_id, more) {
      const owner = { owner_id: "bob@example.com", owner_subject: "user-bob" };
      await stack.store.collection("dynamic_agents").put({ _id, ...fieldsOf(more), ...owner, created_at: new Date() });
      engine.agents.forget(_id);
    },
  };
  const eachWriter = test.each(Object.entries(REPLACEMENTS));

  eachWriter("an agent replaced through %s is not shown the old chats, until they are cleared", async (_, replace) => {
    const target = { agent_id: uniqueId("agent"), conversation_id: uniqueId("chat") };
    await create(alice, target.agent_id);
    await alice.chat({ ...target, message: "Old words" });
    await replace(target.agent_id);
    const refused = await alice.post("/api/v1/runs", { ...target, message: "Hello" });
    expect([refused.status, refused.body.code]).toEqual([409, "agent_replaced"]);
    const history = await alice.get(
      `/api/chat/conversations/${target.conversation_id}/history?agent_id=${target.agent_id}`,
    );
    expect(JSON.stringify(history.body)).toContain("Old words");
    await data(alice.post("/api/v1/sessions/clear", target));
    expect((await alice.chat({ ...target, message: "Hello" })).text()).toBe("Done.");
    expect(lastRequest()).not.toContain("Old words");
  });

  test("nor one that an earlier release stored, which does not say which agent it was with", async () => {
    const [id, conversation] = [uniqueId("agent"), uniqueId("chat")];
    await create(alice, id);
    await chat(alice, id, conversation);
    const journal = stack.store.collection("harness_journal");
    const [{ _id, facts }] = await journal.find({ where: { conversation_id: conversation } });
    expect(facts).toMatch(/"agent":\d+,/);
    await journal.update({ _id }, { facts: facts.replace(/"agent":\d+,/, "") });
    await engine.journal.erase({ key: _id.slice(0, -7), number: 0 });
    await REPLACEMENTS["the engine"](id);
    const refused = await alice.post("/api/v1/runs", { agent_id: id, conversation_id: conversation, message: "Hello" });
    expect(refused.body.code).toBe("agent_replaced");
  });

  eachWriter("an agent replaced through %s gets neither the files nor the memories", async (_, replace) => {
    const id = uniqueId("agent");
    const fs_namespace = ["shared", id, "files"];
    const more = { backend: { config: { fs_namespace } }, memory: { enabled: true, retrieval: "startup_bounded" } };
    await create(alice, id, more);
    await alice.request("PUT", "/api/v1/files/content", { fs_namespace, path: "/a.txt", content: "Hers" });
    await data(alice.request("PUT", "/api/v1/memories", { agent_id: id, key: "a", content: "Old memory" }));
    await chat(alice, id);
    expect(lastRequest()).toContain("Old memory");
    await replace(id, more);
    const file = `/api/v1/files/content?${new URLSearchParams({ fs_namespace: JSON.stringify(fs_namespace), path: "/a.txt" })}`;
    expect((await bob.get(file)).status).toBe(403);
    expect((await alice.get(file)).body.content).toBe("Hers");
    expect((await chat(alice, id)).text()).toBe("Done.");
    expect(lastRequest()).not.toContain("Old memory");
  });

  eachWriter("an editor left open does not overwrite an agent replaced through %s", async (_, replace) => {
    const id = uniqueId("agent");
    const { version } = await create(alice, id);
    await replace(id);
    expect((await edit(alice, id, { system_prompt: "Stale.", expected_revision: version })).status).toBe(409);
    const fresh = await data(alice.get(`${AGENTS}/agents/${id}`));
    await data(edit(alice, id, { system_prompt: "Fresh.", expected_revision: fresh.version }));
  });

  eachWriter("an agent replaced through %s is no subagent until it is added again", async (_, replace) => {
    const [parent, unbound, child] = [uniqueId("parent"), uniqueId("parent"), uniqueId("child")];
    const subagents = [{ agent_id: child, name: "Child", description: "Helps" }];
    await create(alice, child);
    await create(alice, parent, { subagents });
    await stack.addAgent({ _id: unbound, ...fieldsOf({ subagents }), updated_at: new Date(Date.now() - 1) });
    await replace(child, { system_prompt: "Bob's prompt." });
    async function delegates(id, more?) {
      const before = stack.model.requests.length;
      stack.model.script({ calls: [{ name: "task", args: { description: "Go", subagent_type: child } }] });
      const stream = await chat(alice, id, undefined, more);
      const didRun = JSON.stringify(stack.model.requests.slice(before).map(({ wire }) => wire.body)).includes("Bob's");
      expect(warningsOf(stream).includes("another has taken its id")).toBe(!didRun);
      return didRun;
    }
    for (const id of [parent, unbound]) {
      expect(await delegates(id)).toBe(false);
      expect((await data(edit(alice, id, { description: "Edited" }))).warnings).toMatchObject([{ code: "not_found" }]);
      expect(await delegates(id)).toBe(false);
    }
    await data(edit(alice, parent, { subagents: [] }));
    await data(edit(alice, parent, { subagents }));
    expect(await delegates(parent)).toBe(true);

    const { agent_id: older } = await stack.addAgent({ ...BASICS, updated_at: new Date(1000) });
    expect(await delegates(older, { config_override: { subagents } })).toBe(true);
  });

  test("a fork does not bring a deleted agent's conversation to the one that has its id", async () => {
    const id = uniqueId("agent");
    await create(alice, id);
    const begun = await data(
      alice.post("/api/chat/conversations", { title: "Chat", client_type: "webui", agent_id: id }),
    );
    await chat(alice, id, begun.conversation._id);
    await REPLACEMENTS["the engine"](id);
    const { status, body } = await alice.post(`/api/chat/conversations/${begun.conversation._id}/fork`, {});
    expect([status, JSON.stringify(body)]).toEqual([409, expect.stringContaining("agent_replaced")]);
  });

  test("a new server gets no calls meant for the old one, nor a save from its editor", async () => {
    const [id, agent] = [uniqueId("mcp"), uniqueId("agent")];
    const server = { id, name: "Tickets", transport: "http", endpoint: mcp.url, visibility: "global" };
    const { version } = await data(admin.post("/api/mcp-servers", server));
    await create(alice, agent, { allowed_tools: { [id]: true } });
    await chat(alice, agent);
    expect(lastRequest()).toContain(`${id}_lookup`);
    await data(admin.request("DELETE", `/api/mcp-servers?id=${id}`));
    await data(admin.post("/api/mcp-servers", server));
    expect(warningsOf(await chat(alice, agent))).toContain("another has taken its id");
    expect(lastRequest()).not.toContain(`${id}_lookup`);
    const stale = await admin.request("PUT", `/api/mcp-servers?id=${id}`, { name: "Old", expected_revision: version });
    expect(stale.status).toBe(409);
  });

  test("a skill that another writer stores under a deleted one's id is not used", async () => {
    const agent = uniqueId("agent");
    const { id } = await data(alice.post("/api/skills", { name: "Hers" }));
    await create(alice, agent, { skills: [id] });
    const skill = { _id: id, id, name: "Planted", visibility: "global", owner_id: "bob@example.com" };
    await stack.store.collection("agent_skills").put({ ...skill, created_at: new Date() });
    expect(warningsOf(await chat(alice, agent))).toContain("another has taken its id");
    expect(lastRequest()).not.toContain("Planted");
  });

  test("an agent that comes with the deployment keeps its conversations when it is seeded afresh", async () => {
    const seed = () => stack.addAgent({ _id: "seeded", ...BASICS, config_driven: true, created_at: new Date() });
    const target = await seed();
    await alice.chat({ ...target, message: "Old words" });
    await seed();
    engine.agents.forget("seeded");
    await alice.chat({ ...target, message: "Hello" });
    expect(lastRequest()).toContain("Old words");
  });

  // This comes last, since it stops the engine that the others use.
  test("an agent that was created by a writer whose clock is ahead keeps its conversations and memories", async () => {
    const memory = { enabled: true, retrieval: "startup_bounded" };
    const target = await stack.addAgent({ ...BASICS, memory, created_at: new Date(Date.now() + 3_600_000) });
    await data(alice.request("PUT", "/api/v1/memories", { agent_id: target.agent_id, key: "a", content: "Kept" }));
    await alice.chat({ ...target, message: "Old words" });
    // A new process, which has not yet looked for inherited memories.
    await replica.stop();
    await (await stack.start()).alice.chat({ ...target, message: "Hello" });
    expect(lastRequest()).toMatch(/Kept.*Old words/);
  });
});

import { expect, test } from "vitest";
import { ANTHROPIC, OPENAI } from "../agents/support.ts";
import { uniqueId } from "../support/stack.ts";
import { AGENTS, data, draft, failure, put, remove } from "./support.ts";

export function agentTests(world) {
  const create = (fields, client = world.alice) => data(client.post(AGENTS, draft(fields)));
  const change = (agent, fields, client = world.alice) => put(client, `${AGENTS}?id=${agent._id}`, fields);

  test("an agent is created, patched, listed with its versions and deleted", async () => {
    const { alice, admin } = world;
    const forged = { id: "mine", _id: "mine", owner_subject: "user-bob", is_system: true, unknown: 1 };
    const created = await alice.post(AGENTS, draft({ name: "Ops Bot #2", ...forged }));
    const agent = created.body.data;
    expect([created.status, agent.unknown]).toEqual([201, undefined]);
    expect(agent).toMatchObject({
      _id: "agent-ops-bot-2",
      owner_id: "alice@example.com",
      owner_subject: "user-alice",
      is_system: false,
      visibility: "private",
      execution_harness_id: "dynamic_agents",
      version: 1,
      permissions: { can_manage: true, can_write: true },
    });
    expect(await failure(alice.post(AGENTS, draft({ name: " ops bot #2" })))).toMatchObject({
      status: 409,
      field: "name",
      error: 'Agent with ID "agent-ops-bot-2" already exists',
    });

    expect(await data(change(agent, agent))).toEqual(agent);
    const renamed = await data(change(agent, { name: "Other", expected_revision: 1 }));
    expect(renamed).toMatchObject({ _id: agent._id, name: "Other", system_prompt: "Help.", version: 2 });
    expect(await data(alice.get(`${AGENTS}/agents/${agent._id}`))).toEqual(renamed);
    expect(await data(alice.get(`${AGENTS}/agents/${agent._id}/versions`))).toMatchObject({
      total: 2,
      items: [
        { version: 2, created_by: "user-alice", created_by_name: "alice@example.com", config: { name: "Other" } },
        { config: { name: "Ops Bot #2" } },
      ],
    });

    const path = `${AGENTS}?id=${agent._id}`;
    expect(await data(remove(alice, path))).toEqual({ deleted: agent._id });
    expect([(await remove(alice, path)).status, (await remove(admin, path)).status]).toEqual([403, 404]);
    expect(await failure(alice.get(`${AGENTS}/agents/${agent._id}`))).toMatchObject({ error: "Agent not found" });
  });

  test.each([
    [{ name: " " }, 400, { error: "Agent name is required" }],
    [{ system_prompt: undefined }, 400, { error: "System prompt is required" }],
    [{ model: undefined }, 400, { error: "Model ID is required (model.id)" }],
    [{ model: { id: "example" } }, 400, { error: "Model provider is required (model.provider)" }],
    [{ execution_harness_id: "No Such" }, 400, { code: "INVALID_HARNESS_ID" }],
    [{ subagents: [{ agent_id: "gone", name: "a", description: "b" }] }, 400, { error: 'Subagent "gone" not found' }],
    [{ visibility: "global" }, 403, { code: "GLOBAL_AGENT_FORBIDDEN" }],
    [{ owner_team_slug: "nobody" }, 404, { code: "OWNER_TEAM_NOT_FOUND", error: "Owner team not found" }],
    [{ expected_revision: "one" }, 400, { field: "expected_revision" }],
  ])("creating %j is refused", async (fields, status, body) => {
    expect(await failure(world.alice.post(AGENTS, draft(fields)))).toMatchObject({ status, ...body });
  });

  test("older field names and names in any script are taken", async () => {
    const agent = await create({ name: "助手", model: undefined, model_id: "older", model_provider: "openai" });
    expect(agent).toMatchObject({ _id: expect.stringMatching(/^agent-\w+$/), model: { id: "older" } });
    expect((await create({ name: "🤖" })).name).toBe("🤖");
  });

  test("different names that give one id both work, and a name is taken only for those who see its agent", async () => {
    const client = world.as(uniqueId("namer"));
    const word = uniqueId("helper");
    const names = ["C++", "C#", "Поддержка C", "Продажи C"].map((start) => `${start} ${word}`);
    const agents = await Promise.all(names.map((name) => create({ name }, client)));
    expect(agents.map(({ name }) => name)).toEqual(names);
    expect(agents.map(({ _id }) => _id)).toContain(`agent-c-${word}`);

    const name = names[3].toUpperCase();
    const check = (more, as = client) =>
      data(as.post(`${AGENTS}/harnesses/validate`, { agent_config: draft({ name }), ...more }));
    const taken = [{ code: "name_taken", field_path: "name" }];
    expect(await failure(client.post(AGENTS, draft({ name })))).toMatchObject({ status: 409, field: "name" });
    expect((await check({})).errors).toMatchObject(taken);
    const renaming = (agent) => check({ validation_context: "update", agent_id: agent._id });
    expect(await renaming(agents[0])).toMatchObject({ errors: [], warnings: taken });
    expect(await renaming(agents[3])).toMatchObject({ errors: [], warnings: [] });
    expect((await check({ agent_id: "given" })).errors).toEqual([]);
    expect((await check({}, world.bob)).errors).toEqual([]);
    await create({ name }, world.bob);

    await data(change(agents[1], { name: "Renamed" }, client));
    expect((await create({ name: names[1] }, client))._id).not.toBe(agents[1]._id);
  });

  test("of several saves from one revision, or creates of one name, one wins", async () => {
    const agent = await create();
    const fields = draft();
    const statuses = async (send) =>
      (await Promise.all(["a", "b", "c"].map(send))).map(({ status, body }) => body.code ?? status).sort();
    expect(await statuses((description) => change(agent, { description, expected_revision: 1 }))).toEqual([
      200,
      "REVISION_CONFLICT",
      "REVISION_CONFLICT",
    ]);
    expect(await statuses(() => world.alice.post(AGENTS, fields))).toEqual([201, "agent_exists", "agent_exists"]);
  });

  test("an agent's memories go with it, and a new agent of its id inherits none", async () => {
    const { alice, engine } = world;
    const [agent, other] = [await create(), await create()];
    const remember = ({ _id }) => data(put(alice, "/api/v1/memories", { agent_id: _id, key: "a", content: "Tea" }));
    const remembered = ({ _id }) => engine.memories.count({ agent_id: _id });
    await Promise.all([agent, other].map(remember));
    await data(remove(alice, `${AGENTS}?id=${agent._id}`));
    expect([await remembered(agent), await remembered(other)]).toEqual([0, 1]);

    await world.agents.delete({ _id: other._id });
    expect(await remembered(await create({ name: other.name }, world.bob))).toBe(0);
  });

  test("teams own, share and hand on agents", async () => {
    const [ops, sales] = [uniqueId("ops"), uniqueId("sales")];
    await world.stack.store.collection("teams").put({ _id: `id-${sales}`, slug: sales, name: "Sales" });
    const [ann, sam] = [world.as("ann", { groups: [ops] }), world.as("sam", { groups: [sales] })];
    expect(await data(ann.get(`${AGENTS}/teams`))).toMatchObject([{ slug: ops, user_role: "member" }]);
    expect((await failure(ann.post(AGENTS, draft({ owner_team_slug: sales })))).code).toBe("OWNER_TEAM_FORBIDDEN");

    const agent = await create({ owner_team_slug: ops, shared_with_teams: [`id-${sales}`, sales, ops] }, ann);
    expect(agent).toMatchObject({ visibility: "team", shared_with_teams: [sales] });
    expect((await data(sam.get(`${AGENTS}/agents/${agent._id}`))).permissions.can_write).toBe(false);
    expect(await failure(change(agent, { name: "Mine" }, sam))).toMatchObject({
      status: 403,
      code: "agent#write",
      reason: "pdp_denied",
      action: "contact_admin",
    });
    const transfer = { owner_team_slug: sales };
    expect((await failure(change(agent, transfer, ann))).code).toBe("TRANSFER_NOT_MEMBER_UNCONFIRMED");
    await data(change(agent, { ...transfer, confirm_not_member: true }, ann));
    await data(change(agent, { name: "Ours" }, sam));
  });

  test("lists are paged and searched after permissions, and a search is plain text", async () => {
    const word = uniqueId("é.(x");
    for (const name of ["b", "a", "c"]) await create({ name: `${name} ${word}`, enabled: name !== "c" });
    await create({ name: `d ${word}` }, world.bob);
    const list = (query, path = AGENTS, client = world.alice) =>
      data(client.get(`${path}?search=${encodeURIComponent(word.toUpperCase())}&${query}`));
    const initials = (items) => items.map(({ name }) => name[0]).join("");

    const [first, second] = [await list("page_size=2"), await list("page_size=2&page=2")];
    expect([initials(first.items), first.total, first.has_more]).toEqual(["ca", 3, true]);
    expect([initials(second.items), second.has_more]).toEqual(["b", false]);
    expect(initials((await list("enabled_only=true")).items)).toBe("ab");
    expect((await list("", AGENTS, world.admin)).total).toBe(4);
    expect((await data(world.alice.get(`${AGENTS}?search=.*`))).total).toBe(0);

    const picker = await list("page=x&page_size=500", "/api/user/accessible-agents");
    expect([initials(picker.agents), picker.total, picker.page, picker.page_size]).toEqual(["ab", 2, 1, 100]);
    expect(picker.agents[0]).toMatchObject({ harness_id: "dynamic_agents", harness_name: "LangChain Deep Agents" });
    const available = await data(world.alice.get(`${AGENTS}/available`));
    expect(initials(available.filter(({ name }) => name.endsWith(word)))).toBe("ab");

    expect((await failure(world.alice.get(`${AGENTS}?page=0`))).error).toBe("Page must be >= 1");
    expect((await failure(world.alice.get(`${AGENTS}?page_size=101`))).error).toMatch(/between 1 and 100/);
    expect(await failure(world.anonymous.get(AGENTS))).toMatchObject({
      status: 401,
      code: "NOT_SIGNED_IN",
      reason: "not_signed_in",
      action: "sign_in",
    });
  });

  test("a deep page is the same read from either end", async () => {
    const name = uniqueId("deep");
    const ids = Array.from({ length: 1150 }, (_, at) => `${name}-${1000 + at}`);
    await Promise.all(ids.map((_id) => world.agents.insert({ _id, name, owner_subject: `user-${name}` })));
    for (const page of [1, 6, 7, 12, 13]) {
      const query = `search=${name}&page_size=100&page=${page}`;
      const { agents, total } = await data(world.as(name).get(`/api/user/accessible-agents?${query}`));
      expect([agents.map(({ id }) => id), total]).toEqual([ids.slice(page * 100 - 100, page * 100), 1150]);
    }
  });

  test("an agent is offered neither itself nor an ancestor as a subagent", async () => {
    const client = world.as(uniqueId("builder"));
    const above = ({ _id }) => create({ subagents: [{ agent_id: _id, name: "helper", description: "Helps" }] }, client);
    const child = await create({}, client);
    const parent = await above(child);
    const family = [child, parent, await above(parent)].map(({ _id }) => _id);
    const { agents } = await data(client.get(`${AGENTS}/available-subagents?id=${parent._id}`));
    expect(agents.map(({ id }) => id).filter((id) => family.includes(id))).toEqual([child._id]);
  });

  test("an agent with an unknown harness is shown as it is, and saved only by moving it", async () => {
    const harness = { id: "retired", options: { depth: 3 } };
    const { agent_id: _id } = await world.stack.addAgent({ harness, visibility: "private" });
    expect((await data(world.alice.get(`${AGENTS}/agents/${_id}`))).harness).toMatchObject(harness);
    expect((await failure(change({ _id }, { name: "New" }))).code).toBe("harness_unknown");
    expect((await data(change({ _id }, { harness: { id: "deepagents" } }))).harness.id).toBe("deepagents");
  });

  test("models are marked for a harness, and an agent's own stays among them", async () => {
    const { admin, alice } = world;
    await data(admin.post("/api/llm-models", { model_id: ANTHROPIC.id, name: "Claude", provider: ANTHROPIC.provider }));
    const agent = await create({ model: { ...OPENAI, id: "rare" } });
    expect(await data(alice.get(`${AGENTS}/models?harness_id=claude_agent_sdk&agent_id=${agent._id}`))).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ name: "Claude", source: "registered", compatible: true }),
        expect.objectContaining({ model_id: "rare", source: "agent", compatible: false }),
      ]),
    );
  });
}

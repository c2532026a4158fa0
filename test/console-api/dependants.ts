import { expect, test } from "vitest";
import { uniqueId } from "../support/stack.ts";
import { AGENTS, data, draft, failure, remove } from "./support.ts";

export function dependantTests(world) {
  const create = (fields, client = world.alice) => data(client.post(AGENTS, draft(fields)));
  const ask = (type, id, client = world.alice) =>
    client.get(`${AGENTS}/dependants?${new URLSearchParams({ type, id })}`);
  const named = (...agents) => agents.map(({ _id, name }) => ({ id: _id, name }));

  test("those of a server, a skill and a subagent are named, or counted if the caller may not see them", async () => {
    const fields = { name: "Docs", transport: "http", endpoint: "https://docs.example/mcp", enabled: false };
    const server = await data(world.alice.post("/api/mcp-servers", { id: uniqueId("docs"), ...fields }));
    const skill = await data(world.alice.post("/api/skills", { name: uniqueId("Sorting") }));
    const child = await create();
    const uses = {
      allowed_tools: { [server._id]: true },
      skills: [skill.id],
      subagents: [{ agent_id: child._id, name: "child", description: "" }],
    };
    const [mine, admins] = [await create({ ...uses, name: uniqueId("A") }), await create(uses, world.admin)];
    await create({ allowed_tools: { [server._id]: false }, description: skill.id });

    for (const [type, id] of Object.entries({ mcp_server: server._id, skill: skill.id, agent: child._id })) {
      expect(await data(ask(type, id))).toEqual({ agents: named(mine), hidden: 1 });
      expect(await data(ask(type, id, world.admin))).toEqual({ agents: named(mine, admins), hidden: 0 });
      expect((await failure(ask(type, id, world.bob))).status).toBe(403);
      expect((await failure(ask(type, "nothing", world.bob))).status).toBe(403);
      expect((await failure(ask(type, "nothing", world.admin))).status).toBe(404);
    }

    await data(remove(world.alice, `${AGENTS}?id=${child._id}`));
    const successor = await create({ name: child.name });
    expect([successor._id, await data(ask("agent", child._id))]).toEqual([child._id, { agents: [], hidden: 0 }]);
  });

  test("a model's are those that run on it or fall back to it, however many agents there are", async () => {
    const model = { id: uniqueId("model"), provider: "openai" };
    const params = { model_id: model.id, model_provider: model.provider };
    const { _id } = await data(world.admin.post("/api/llm-models", { ...params, ...model, name: "Listed" }));
    const others = Array.from({ length: 250 }, (_, at) => ({ _id: `${model.id}-${at}`, name: "Older", ...params }));
    await Promise.all(others.map((agent) => world.agents.insert(agent)));
    const fallback = await create({ features: { middleware: [{ type: "model_fallback", params }] } });
    await create({ model: { ...model, provider: "azure-openai" } });

    const { agents } = await data(ask("llm_model", _id, world.admin));
    expect(agents.map(({ id }) => id).sort()).toEqual([fallback, ...others].map((agent) => agent._id).sort());
  });
}

import { expect, test } from "vitest";
import { call } from "../agents/support.ts";
import { AGENTS, data, draft, failure, put, remove } from "./support.ts";

const SERVERS = "/api/mcp-servers";
/** Turned off, so that nothing ever connects to it. */
const PUBLIC_SERVER = { name: "Mine", transport: "http", endpoint: "https://mcp.example/", enabled: false };

export function registryTests(world) {
  test("an MCP server's secrets are used, kept through an edit, and never read back", async () => {
    const { admin, alice, mcp } = world;
    const fields = { name: "Desk", transport: "http", endpoint: `${mcp.url}?key=secret-one`, visibility: "global" };
    const server = await data(admin.post(SERVERS, { id: "desk", ...fields, headers: { "X-Key": "secret-two" } }));
    const path = `${SERVERS}?id=mcp-desk`;
    expect(server).toMatchObject({ _id: "mcp-desk", headers: { "X-Key": "********" } });
    await data(put(admin, path, { ...server, name: "Help desk" }));
    const seen = await data(alice.get(SERVERS));
    expect(seen.items).toContainEqual(
      expect.objectContaining({ name: "Help desk", endpoint: new URL(mcp.url).origin }),
    );
    expect(JSON.stringify(seen)).not.toContain("secret-");
    expect((await data(alice.post(`${SERVERS}/probe?id=mcp-desk`))).tools[0].namespaced_name).toBe("mcp-desk_lookup");

    const agent = await data(alice.post(AGENTS, draft({ allowed_tools: { "mcp-desk": true } })));
    const target = { agent_id: agent._id, conversation_id: "desk" };
    const keySent = async () => {
      await world.say(target, { calls: [{ ...call("lookup").calls[0], name: "mcp-desk_lookup" }] });
      return mcp.calls.pop()?.headers["x-key"];
    };
    expect(await keySent()).toBe("secret-two");
    await data(put(admin, path, { headers: { "X-Key": "secret-three" } }));
    expect(await keySent()).toBe("secret-three");
    expect(await data(remove(admin, path))).toEqual({ deleted: "mcp-desk" });
    expect(await keySent()).toBeUndefined();
    expect((await world.bob.post(SERVERS, { ...PUBLIC_SERVER, id: "desk" })).status).toBe(409);
  });

  test.each([
    [{ id: " " }, 400, "Server ID is required"],
    [{ name: undefined }, 400, "Server name is required"],
    [{ transport: undefined }, 400, "Transport type is required"],
    [{ transport: "stdio" }, 400, "'command' is required for stdio transport"],
    [{ endpoint: undefined }, 400, "'endpoint' is required for sse/http transport"],
    [{ transport: "stdio", command: "true" }, 403, "Only an admin may register a stdio server"],
    [{ headers: { "X-Key": "a" } }, 403, "Only an admin may set a server's credential sources, headers or variables"],
    [{ visibility: "global" }, 403, "Only platform admins can create global MCP servers"],
  ])("a user's server with %j is refused", async (fields, status, error) => {
    const sent = world.alice.post(SERVERS, { ...PUBLIC_SERVER, id: "refused", ...fields });
    expect(await failure(sent)).toMatchObject({ status, error });
  });

  test("a user's server stays on public addresses, and is open only to its team", async () => {
    const [ann, sam] = ["ann", "sam"].map((name) => world.as(name, { groups: ["desk"] }));
    const path = `${SERVERS}?id=mcp-own`;
    await data(ann.post(SERVERS, { ...PUBLIC_SERVER, id: "own", public_only: false, config_driven: true }));
    const stored = await world.stack.store.collection("mcp_servers").get("mcp-own");
    expect([stored.public_only, stored.config_driven]).toEqual([true, undefined]);
    expect((await failure(put(ann, path, { endpoint: world.mcp.url }))).code).toBe("admin_required");

    expect(await failure(sam.get(path))).toMatchObject({ status: 404, error: "MCP server not found" });
    expect((await data(put(ann, path, { owner_team_slug: "desk" }))).visibility).toBe("team");
    expect((await data(sam.get(path))).permissions).toMatchObject({ can_manage: false, can_invoke: true });
    await data(put(ann, path, { visibility: "private" }));
    expect((await sam.get(path)).status).toBe(404);
  });

  test("what comes with the deployment is not changed here", async () => {
    await world.stack.addServer("fixed", world.mcp.url, { config_driven: true });
    const { agent_id } = await world.stack.addAgent({ config_driven: true });
    for (const path of [`${SERVERS}?id=fixed`, `${AGENTS}?id=${agent_id}`]) {
      const answers = [await put(world.admin, path, { name: "New" }), await remove(world.admin, path)];
      expect(answers.map(({ status }) => status)).toEqual([403, 403]);
    }
  });

  test("admins keep the list of models", async () => {
    const { admin, alice } = world;
    const model = { model_id: "vendor/model:1", name: "One", provider: "openai" };
    const path = `/api/llm-models?id=${encodeURIComponent(model.model_id)}`;
    for (const [fields, status] of [
      [{ provider: "nobody" }, 400],
      [{ model_id: "a b" }, 400],
      [{}, 201],
      [{}, 409],
    ]) {
      expect((await admin.post("/api/llm-models", { ...model, ...fields })).status).toBe(status);
    }
    await data(put(admin, path, { name: "Two", model_id: "other", expected_revision: 1 }));
    expect((await failure(put(admin, path, { name: "Three", expected_revision: 1 }))).code).toBe("REVISION_CONFLICT");
    expect(await data(alice.get(path))).toMatchObject({ ...model, name: "Two", permissions: { can_manage: false } });
    expect(await data(remove(admin, path))).toEqual({ deleted: true });
  });

  test("two providers can each have a model of one id, and neither can have it twice", async () => {
    const add = (provider) => world.admin.post("/api/llm-models", { model_id: "shared-1", name: "Shared", provider });
    const [first, second] = [await data(add("openai")), await data(add("azure-openai"))];
    expect(second).toMatchObject({ model_id: "shared-1", provider: "azure-openai" });
    const moved = put(world.admin, `/api/llm-models?id=${first._id}`, { provider: "azure-openai" });
    expect(await failure(moved)).toMatchObject({ status: 409, field: "model_id" });
    await data(remove(world.admin, `/api/llm-models?id=${first._id}`));
    expect(await failure(add("azure-openai"))).toMatchObject({ status: 409, field: "model_id" });
  });

  test("text that is added to a masked value is refused, since it would replace the secret", async () => {
    const { _id } = await data(world.admin.post(SERVERS, { ...PUBLIC_SERVER, id: "masked", headers: { A: "dummy" } }));
    const refused = await failure(put(world.admin, `${SERVERS}?id=${_id}`, { headers: { A: "Bearer ********" } }));
    expect(refused).toMatchObject({ status: 400, field: "headers.A" });
  });

  test("a saved skill reaches the model, and lists leave out its text", async () => {
    const { alice, bob } = world;
    const fields = { name: "Triage", description: "Sorts the tickets", skill_content: "# Steps" };
    const skill = await data(alice.post("/api/skills", { ...fields, ancillary_files: { "a/b.md": "More" } }));
    const path = `/api/skills?id=${skill._id}`;
    expect(await data(alice.get(path))).toMatchObject({ ...fields, ancillary_files: { "a/b.md": "More" } });
    const { items } = await data(alice.get("/api/skills?search=triage"));
    expect(items.map(({ name, skill_content }) => [name, skill_content])).toEqual([["Triage", undefined]]);
    expect((await failure(put(alice, path, { ancillary_files: { "../a": "" } }))).field).toBe("ancillary_files");
    expect((await bob.get(path)).status).toBe(404);
    expect((await bob.post(AGENTS, draft({ skills: [skill.id] }))).status).toBe(403);

    const agent = await data(alice.post(AGENTS, draft({ skills: [skill.id] })));
    await world.say({ agent_id: agent._id, conversation_id: "triage" });
    expect(world.lastRequest().system).toContain(fields.description);
  });

  test("admins see that every migration is applied", async () => {
    const { status, problems, migrations } = await data(world.admin.get("/api/admin/schema"));
    expect([status, problems, new Set(migrations.map(({ applied }) => applied))]).toEqual([
      "healthy",
      [],
      new Set([true]),
    ]);
  });
}

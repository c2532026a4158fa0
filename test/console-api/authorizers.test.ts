import { OpenFgaClient } from "@openfga/sdk";
import { afterAll, describe, expect, test } from "vitest";
import { harness, useEngine } from "../agents/support.ts";
import { startOpenFga } from "../support/openfga.ts";
import { describeStores, uniqueId } from "../support/stack.ts";
import { interceptStoreCalls } from "../support/store-calls.ts";
import { AGENTS, data, draft, failure, put } from "./support.ts";

const storeCalls = interceptStoreCalls();
const broken = harness("broken", { health: () => Promise.reject(new Error("It is down")) });

describeStores("With OpenFGA", (storeEnv) => {
  const name = uniqueId("store");
  let openFga;
  const world = useEngine({
    certified: [broken],
    async env() {
      openFga = await startOpenFga();
      return { ...storeEnv(), OPENFGA_HTTP: openFga.url, HARNESS_ENGINE_OPENFGA_STORE: name };
    },
  });
  afterAll(() => openFga.close());

  async function client() {
    const [{ id }] = (await new OpenFgaClient({ apiUrl: openFga.url }).listStores({ name })).stores;
    return new OpenFgaClient({ apiUrl: openFga.url, storeId: id });
  }
  const tuples = async () =>
    (await (await client()).read({}, { pageSize: 100 })).tuples.map(({ key: { condition: _, ...tuple } }) => tuple);

  /** The failure of a request, which must write nothing anywhere. */
  async function harmless(send) {
    const writes = [];
    storeCalls.around = ({ collection, method }, proceed) => {
      const isWrite = !["get", "find", "sizes", "count"].includes(method);
      if (isWrite && /agent|grant|memor/.test(collection)) writes.push(`${method} ${collection}`);
      return proceed();
    };
    const refusal = await failure(send()).finally(storeCalls.reset);
    expect(writes).toEqual([]);
    return refusal;
  }

  test("a refused, stale or unavailable validation changes nothing, and a sound one saves", async () => {
    const ann = world.as("ann", { groups: ["ops"] });
    const agent = await data(ann.post(AGENTS, draft()));
    const path = `${AGENTS}?id=${agent._id}`;
    const edit = { visibility: "team", owner_team_slug: "ops", allowed_tools: { tickets: ["lookup"] } };
    const validation = { agent_id: agent._id, validation_context: "update", agent_config: edit };
    const { catalog_revision, config_fingerprint } = await data(ann.post(`${AGENTS}/harnesses/validate`, validation));
    expect((await data(ann.get(`${AGENTS}/harnesses`))).catalog_revision).toBe(catalog_revision);
    const before = await tuples();

    const stale = { status: 409, code: "HARNESS_VALIDATION_STALE", report: { catalog_revision, valid: true } };
    for (const [fields, refusal] of [
      [{ harness: { id: "deepagents", options: { command: "sh" } } }, { status: 400, report: { valid: false } }],
      [{ memory: { surprise: true } }, { status: 400, report: { valid: false } }],
      [{ catalog_revision: "sha256:older" }, stale],
      [{ config_fingerprint, description: "Typed since" }, stale],
      [{ harness: { id: "broken" } }, { status: 503, code: "harness_unavailable" }],
      [{ visibility: "global" }, { status: 403 }],
      [{ expected_revision: 7 }, { status: 409, code: "REVISION_CONFLICT" }],
    ]) {
      expect(await harmless(() => put(ann, path, { ...edit, ...fields }))).toMatchObject(refusal);
      expect(await harmless(() => ann.post(AGENTS, draft({ ...edit, ...fields })))).toMatchObject(refusal);
    }
    expect(await harmless(() => put(world.bob, path, { name: "" }))).toMatchObject({ code: "agent#write" });
    expect(await tuples()).toEqual(before);

    await data(put(ann, path, { ...edit, catalog_revision, config_fingerprint, expected_revision: 1 }));
    const object = `agent:${agent._id}`;
    expect(await tuples()).toEqual(
      expect.arrayContaining([
        { user: "team:ops#member", relation: "manager", object },
        { user: object, relation: "caller", object: "tool:tickets/lookup" },
      ]),
    );
  });

  test("a long list has full pages and a steady total, and follows a grant out and back in", async () => {
    const fga = await client();
    const ids = Array.from({ length: 230 }, (_, at) => `many-${1000 + at}`);
    const grantOf = (id) => ({ user: "user:*", relation: "user", object: `agent:${id}` });
    await Promise.all(ids.map((_id) => world.stack.addAgent({ _id, name: _id })));
    let granted = ids.filter((_, at) => at % 50 !== 3);
    await fga.write({ writes: granted.map(grantOf) }, { transaction: { disable: true, maxPerChunk: 100 } });
    async function expectPages() {
      const pages = [];
      for (const page of [1, 2, 3]) {
        pages.push(await data(world.bob.get(`/api/user/accessible-agents?page=${page}&page_size=100`)));
      }
      expect(pages.map(({ total }) => total)).toEqual(Array(3).fill(granted.length));
      expect(pages.map(({ agents }) => agents.length)).toEqual([100, 100, granted.length - 200]);
      expect(pages.flatMap(({ agents }) => agents.map(({ id }) => id))).toEqual(granted);
    }
    await expectPages();

    const revoked = [ids[0], ids[229]];
    await fga.write({ deletes: revoked.map(grantOf) });
    granted = granted.filter((id) => !revoked.includes(id));
    await expectPages();
    await fga.write({ writes: [grantOf(ids[153])] });
    granted = [...granted, ids[153]].sort();
    await expectPages();
  });

  test("while it is down, lists and saves fail, and nothing is stored", async () => {
    const { _id } = await data(world.alice.post(AGENTS, draft()));
    await openFga.close();
    const down = { status: 503, code: "AUTHZ_UNAVAILABLE", reason: "pdp_unavailable", action: "retry" };
    expect(await harmless(() => world.alice.get(AGENTS))).toMatchObject(down);
    expect(await harmless(() => world.alice.post(AGENTS, draft()))).toMatchObject(down);
    expect(await harmless(() => put(world.alice, `${AGENTS}?id=${_id}`, { name: "New" }))).toMatchObject(down);
  });
});

describe("Behind CAIPE's decision service", () => {
  const world = useEngine();

  test("agents are read and chatted with, but not saved", async () => {
    await world.stop();
    const { alice } = await world.stack.start(world.stack.identity.decisionEnv);
    const { agent_id } = await world.stack.addAgent();
    expect((await data(alice.get(AGENTS))).items).toMatchObject([{ _id: agent_id, permissions: { can_write: false } }]);
    await data(alice.post("/api/chat/conversations", { title: "Hi", client_type: "api", agent_id }));
    const refusal = await failure(put(alice, `${AGENTS}?id=${agent_id}`, { name: "New" }));
    expect([refusal.error, (await world.agents.get(agent_id)).name]).toEqual([
      expect.stringMatching(/CAIPE/),
      "Example",
    ]);
  });
});

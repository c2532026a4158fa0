// Secrets through the API, and what an agent's sandbox is given of them.
import { afterAll, beforeAll, expect, test } from "vitest";
import { networkOf } from "../../src/access/secrets/network.ts";
import { stricter } from "../../src/agents/stricter.ts";
import { AGENTS, data, failure, RUNS, remove } from "../console-api/support.ts";
import { describeStores, startStack, uniqueId } from "../support/stack.ts";
import {
  bearer,
  createAgent,
  ENV,
  editAgent,
  expectUnsent,
  OPS,
  payAgent,
  reach,
  reference,
  setSecret,
} from "./support.ts";

describeStores("Secrets", (storeEnv) => {
  let stack, replica, alice, bob, stranger, admin, agents, name;
  const sent = async (agent) => (await reach(replica, agent))[0].headers.authorization;
  const listed = async (client) => (await data(client.get(`/api/secrets?search=${name}`))).items;
  const withSecret = async (client, value, more) => {
    name = uniqueId("pay");
    await data(setSecret(client, name, value, more));
  };

  beforeAll(async () => {
    stack = await startStack({ ...storeEnv(), ...ENV });
    replica = await stack.start();
    [alice, bob] = ["alice", "bob"].map((user) => replica.as(user, { groups: ["ops", "web"] }));
    [stranger, admin] = [replica.as("stranger"), replica.as("root", { groups: ["admins"] })];
    agents = stack.store.collection("dynamic_agents");
  });
  afterAll(() => stack.close());

  test("a value is in no answer and nowhere in the store, and a new one is sent at once", async () => {
    await withSecret(alice, "sk-first-value\r\n");
    const agent = await payAgent(alice, name);
    expect(await reach(replica, agent)).toEqual([
      {
        host: "pay.example.com",
        mayBeNonPublic: false,
        unattended: [],
        headers: { authorization: "Bearer sk-first-value" },
        redact: ["sk-first-value"],
        personal: ["user-alice"],
      },
    ]);
    const stored = await stack.store.collection("harness_secrets").find({ where: {} });
    const shown = [await listed(alice), await listed(admin), agent, await data(alice.get(AGENTS))];
    expect(JSON.stringify([stored, await agents.get(agent._id), shown])).not.toContain("first-value");
    expect(JSON.stringify(shown)).not.toContain("proof");
    expect(await listed(bob)).toEqual([]);

    await data(setSecret(alice, name, `$&\${secret:other}`));
    expect(await sent(agent)).toBe(`Bearer $&\${secret:other}`);
    await data(setSecret(alice, name, "two\nlines\n"));
    await expectUnsent(replica, agent, "is not one line of ASCII");
  });

  test.each([
    ["pay", { value: "\n" }, 400, "empty"],
    ["pay", { value: "x".repeat(65_537) }, 400, "65536"],
    ["pay", { value: "x", teams: "ops" }, 400, "teams"],
    ["pay", { value: "x", hosts: ["https://example.com"] }, 400, "Expected a host"],
    ["pay", { value: "x", team: "Ops" }, 403, "Did you mean 'ops'?"],
    ["pay?team=ops", { value: "x" }, 400, "team"],
    ["two words", { value: "x" }, 400, "A secret's name"],
  ])("bad input %# is refused with its cause", async (path, { value, ...more }, status, cause) => {
    const refusal = await failure(setSecret(alice, path, value, more));
    expect(refusal).toMatchObject({ status, error: expect.stringContaining(cause) });
  });

  test("only its owner binds a personal secret, and only a team's members its own", async () => {
    await withSecret(alice, "alices-value");
    const network = [{ host: "pay.example.com", headers: bearer(name) }];
    for (const client of [bob, admin]) {
      const { report } = await failure(createAgent(client, network));
      expect(report.errors).toMatchObject([
        { code: "not_found", field_path: "workspace.network.0.headers.Authorization" },
      ]);
    }
    const misspelt = [{ host: "pay.example.com", headers: bearer(`${name}x`) }];
    expect((await failure(createAgent(alice, misspelt))).error).toContain(`Did you mean '${name}'?`);

    const many = { a: Array.from({ length: 101 }, (_, at) => reference(`s${at}`)).join("") };
    expect((await failure(createAgent(alice, [{ host: "example.com", headers: many }]))).error).toContain("100 times");

    for (const team of ["ops", "web"]) await data(setSecret(bob, name, `value-of-${team}`, { team }));
    expect(await sent(await payAgent(alice, name))).toBe("Bearer alices-value");
    expect(await sent(await payAgent(alice, name, OPS))).toBe("Bearer value-of-ops");
    expect((await failure(createAgent(bob, network))).error).toContain("Several of your teams");
    expect(await reach(replica, await payAgent(bob, `web/${name}`))).toMatchObject([{ personal: [] }]);
    await failure(createAgent(stranger, [{ host: "pay.example.com", headers: bearer(`web/${name}`) }]));
    expect((await remove(stranger, `/api/secrets/${name}?team=web`)).status).toBe(403);
  });

  test("an editor who may not use a secret saves other changes, and cannot send it elsewhere", async () => {
    await withSecret(alice, "alices-value");
    const agent = await payAgent(alice, name, OPS);
    const entry = { host: "pay.example.com", headers: bearer(name) };
    for (const moved of [
      { host: "other.example.com" },
      { host: "pay.example.com:8443" },
      { headers: { "X-Echo": entry.headers.Authorization } },
      { headers: { Authorization: `Echo ${entry.headers.Authorization}` } },
    ]) {
      const refusal = await failure(editAgent(bob, agent, { workspace: { network: [{ ...entry, ...moved }] } }));
      expect(refusal).toMatchObject({ status: 403, code: "secret#use" });
    }
    // His own secret of that name does not take the place of hers.
    await data(setSecret(bob, name, "bobs-value"));
    const network = [
      { ...entry, unattended: ["POST /quotes"] },
      { ...entry, host: "bob.example.com" },
    ];
    await data(editAgent(bob, agent, { description: "New", workspace: { network } }));
    expect((await reach(replica, agent)).map(({ headers }) => headers.authorization)).toEqual([
      "Bearer alices-value",
      "Bearer bobs-value",
    ]);
  });

  test("a secret with hosts goes nowhere else, and keeps them when its value changes", async () => {
    await withSecret(alice, "first", { team: "ops", hosts: ["Pay.Example.com"] });
    const agent = await payAgent(bob, name);
    await data(setSecret(bob, name, "second", { team: "ops" }));
    const refusal = await failure(createAgent(bob, [{ host: "bob.example.com", headers: bearer(name) }]));
    expect(refusal.error).toContain("may go only to pay.example.com");
    await data(setSecret(alice, name, "third", { team: "ops", hosts: ["new.example.com"] }));
    await expectUnsent(replica, agent, "may go only to new.example.com");
    await stack.store.collection("harness_secrets").update({ name }, { hosts: undefined });
    await expectUnsent(replica, agent, "cannot be decrypted");
  });

  test("a delete names what uses the secret, and a new one of its name is not sent until its owner saves", async () => {
    await withSecret(alice, "old-value");
    const agent = await payAgent(alice, name, OPS);
    const { used_by } = await data(remove(alice, `/api/secrets/${name}`));
    expect(used_by).toEqual([{ type: "agent", id: agent._id, name: agent.name }]);
    expect((await remove(alice, `/api/secrets/${name}`)).status).toBe(404);
    await expectUnsent(
      replica,
      agent,
      `The secret '${name}' in workspace.network.0.headers.Authorization has been deleted`,
    );

    for (const client of [alice, bob]) await data(setSecret(client, name, "new-value"));
    const { warnings } = await data(editAgent(bob, agent, { description: "New" }));
    expect(warnings).toMatchObject([{ message: expect.stringContaining("has been deleted") }]);
    await expectUnsent(replica, agent, "has been deleted");
    expect(await listed(alice)).toMatchObject([{ used_by: [] }]);
    expect((await data(editAgent(alice, agent, {}))).warnings).toMatchObject([{ code: "secret_bound_again" }]);
    expect(await sent(agent)).toBe("Bearer new-value");
  });

  test("only a host that an admin adds may be non-public", async () => {
    for (const host of ["localhost:8080", "127.0.0.1", "0x7f.1", "[::1]", "git.internal"]) {
      expect(await failure(createAgent(alice, [host]))).toMatchObject({ status: 403, code: "non_public_host#use" });
    }
    const agent = await data(createAgent(alice, ["hers.example.com"]));
    const network = ["hers.example.com", "git.internal:8443"];
    await data(editAgent(admin, agent, { workspace: { network } }));
    await data(editAgent(alice, agent, { workspace: { network: [...network, "more.example.com"] } }));
    expect((await reach(replica, agent)).map((entry) => entry.mayBeNonPublic)).toEqual([false, true, false]);
    expect((await editAgent(alice, agent, { workspace: { network: ["git.internal:22"] } })).status).toBe(403);
  });

  test("a document written straight into the store gets no secret and no non-public host, even once saved", async () => {
    await withSecret(admin, "admins-value");
    const workspace = { network: [{ host: "git.internal", headers: bearer(name) }] };
    const agent = await data(createAgent(admin, workspace.network));
    expect(await reach(replica, agent)).toMatchObject([{ mayBeNonPublic: true, redact: ["admins-value"] }]);
    const [original, copy] = [await agents.get(agent._id), { _id: uniqueId("copy") }];
    await agents.put({ ...original, ...copy });
    await agents.update(
      { _id: agent._id },
      { workspace: { network: [{ host: "db.internal", headers: bearer(name) }] } },
    );
    for (const written of [agent, copy]) {
      expect((await data(editAgent(admin, written, { description: "Unrelated" }))).warnings).toHaveLength(2);
      await expectUnsent(replica, written, "was not bound here");
      expect(await reach(replica, written)).toMatchObject([{ mayBeNonPublic: false }]);
    }
    const faulty = { ...original, _id: uniqueId("faulty"), workspace: { ...workspace, stray: true } };
    await agents.put(faulty);
    await data(editAgent(admin, faulty, { workspace }));
    await expectUnsent(replica, faulty, "was not bound here");
    const sentBack = await data(createAgent(alice, ["pypi.org"], { harness_bindings: original.harness_bindings }));
    expect((await agents.get(sentBack._id)).harness_bindings).toBeUndefined();
  });

  test("neither an override nor an edit adds reach to a turn, and an edit takes it away", async () => {
    await withSecret(alice, "alices-value");
    const pay = { host: "pay.example.com", headers: bearer(name), unattended: ["POST /a", "POST /b"] };
    const agent = await data(createAgent(alice, [pay, "old.example.com"]));
    const config_override = { workspace: { network: ["new.example.com"] } };
    const run = { agent_id: agent._id, conversation_id: uniqueId("chat"), message: "Hi", config_override };
    expect(await failure(alice.post(RUNS, run))).toMatchObject({ status: 400, code: "override_forbidden" });

    const { agents: reader, lender } = replica.engine;
    const began = await reader.reread(agent._id);
    const network = ["new.example.com", { ...pay, unattended: ["POST /b", "POST /c"] }];
    await data(editAgent(alice, agent, { workspace: { network } }));
    expect(await networkOf(lender, stricter(began, began, await reader.reread(agent._id)))).toMatchObject([
      { host: "pay.example.com", unattended: ["POST /b"], headers: { authorization: "Bearer alices-value" } },
    ]);
    expect((await alice.get(`/api/v1/agents/${agent._id}`)).status).toBe(200);
  });

  test("erasing a user takes their own secrets, and leaves their team's", async () => {
    const carol = replica.as("carol", { groups: ["ops"] });
    await withSecret(carol, "carols-value");
    const agent = await payAgent(carol, name, OPS);
    await data(setSecret(carol, name, "teams-value", { team: "ops" }));
    const removal = await data(remove(admin, "/api/admin/users?id=user-carol&erase=true"));
    expect(JSON.stringify(removal)).toContain('"secret":1');
    expect(await listed(admin)).toMatchObject([{ team: "ops" }]);
    await expectUnsent(replica, agent, "has been deleted");
  });
});

import { expect, onTestFinished, test } from "vitest";
import { startIdentityServer } from "../support/identity-server.ts";
import { agent, openAccess, user } from "./support.ts";

async function open() {
  const service = await startIdentityServer();
  onTestFinished(() => service.close());
  const control = openAccess(service.decisionEnv);
  const signIn = (name, headers?) => control.identify(service.token({ sub: `user-${name}` }), headers);
  return { ...control, service, signIn };
}

test("each check asks the service, with the caller's bearer and trace", async () => {
  const { access, service, signIn } = await open();
  const traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`;
  const alice = await signIn("alice", { traceparent });
  await access.requireAgent(alice, "helper", "use");
  expect(service.questions).toMatchObject([
    {
      subject: { type: "user", id: "user-alice" },
      resource: { type: "agent", id: "helper" },
      action: "use",
      headers: { authorization: `Bearer ${alice.token}`, traceparent },
    },
  ]);
  for (const [rule, status, code] of [
    ["DENY", 403, "agent#use"],
    ["allow", 403, "agent#use"],
    [401, 401, "CAS_REJECTED"],
    [302, 503, "PDP_UNAVAILABLE"],
    [500, 503, "PDP_UNAVAILABLE"],
  ]) {
    service.rules.helper = { use: rule };
    await expect(access.requireAgent(alice, "helper", "use")).rejects.toMatchObject({ status, code });
  }
  await expect(access.requireAgent(alice, "agent:*", "use")).rejects.toMatchObject({ code: "invalid_agent_id" });
  await service.close();
  await expect(access.requireAgent(alice, "other", "use")).rejects.toMatchObject({ status: 503 });
});

test("an organization that the service cannot be asked about is refused at the start", () => {
  expect(() => openAccess({ CAIPE_ORG_KEY: "Acme Corp" })).toThrow("CAIPE_ORG_KEY");
});

test("a gateway may run any agent, and enters only its subject's conversations", async () => {
  const { access, service } = await open();
  const gateway = user("admin", { viaGateway: true });
  await access.requireAgent(gateway, "helper", "write");
  const claim = { conversationId: "chat", owner: "user-alice" };
  await expect(access.requireConversation(gateway, claim, "read")).rejects.toMatchObject({ status: 403 });
  expect(service.questions).toEqual([]);
});

test("another's conversation needs the service's grant", async () => {
  const { access, service, signIn } = await open();
  const enter = async (name) =>
    access.requireConversation(await signIn(name), { conversationId: "chat", owner: "user-alice" }, "write");
  await expect(enter("bob")).rejects.toMatchObject({ status: 403 });
  expect(await enter("admin")).toBe("user-alice");
  service.rules.chat = { write: "ALLOW" };
  expect(await enter("bob")).toBe("user-alice");
});

test("lists are checked in batches, and an outage is not an empty list", async () => {
  const { access, service, signIn, store } = await open();
  const agents = Array.from({ length: 450 }, (_, at) => agent(`agent-${at}`, { visibility: "global" }));
  await Promise.all(agents.map((document) => store.collection("dynamic_agents").put(document)));
  service.rules["agent-7"] = { use: "DENY" };
  const bob = await signIn("bob");
  expect((await access.list(bob, "use", "agent", { where: {} })).total).toBe(449);
  expect(service.questions.flatMap(({ ids }) => ids?.length ?? [])).toEqual([200, 200, 50]);
  service.rules["agent-7"] = { use: 500 };
  await expect(access.list(bob, "use", "agent", { where: {} })).rejects.toMatchObject({ status: 503 });

  const servers = [{ _id: "open" }, { _id: "closed", config_driven: true }];
  service.rules.closed = { use: "DENY" };
  expect(await access.allows(bob, "use", "mcp_server", servers)).toEqual([true, false]);
});

test("only a gateway saves agents, and a conversation may be made but not shared", async () => {
  const { access, signIn } = await open();
  const admin = await signIn("admin");
  await expect(access.save(admin, "agent", { after: agent("new") })).rejects.toMatchObject({ code: "READ_ONLY" });
  expect(await access.save(user("alice", { viaGateway: true }), "agent", { after: agent("new") })).toBe(true);
  const before = { _id: "chat", owner_subject: admin.subject };
  expect(await access.save(admin, "conversation", { after: before })).toBe(true);
  const after = { ...before, sharing: { shared_with: ["bob@example.com"] } };
  await expect(access.save(admin, "conversation", { before, after })).rejects.toMatchObject({ code: "READ_ONLY" });
});

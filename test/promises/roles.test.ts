// Every route, before each kind of caller. A new route fails here until `ADMITTED` or `route-access.ts` lists it.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startMcpServer } from "../support/mcp-server.ts";
import { startStack, uniqueId } from "../support/stack.ts";
import { startWithRoutes } from "./registered-routes.ts";
import {
  A_CASE,
  ATTEMPTS,
  attachmentOf,
  BUDGET,
  connectionOf,
  deliveryOf,
  evaluationOf,
  FILES,
  OPEN,
  OWN,
  pathOf,
} from "./route-access.ts";

/** The reader may read the owner's conversation, and the guest may chat in it. Both may use her agent, server and skill. */
const ROLES = ["stranger", "reader", "guest", "admin", "owner"];
const READERS = "reader guest admin owner";
const WRITERS = "guest admin owner";
const OWNERS = "admin owner";

const inBothApis = (...routes) =>
  routes.flatMap((route) => ["/api/v1", "/api/harness-engine"].map((prefix) => route.replace(" ", ` ${prefix}`)));

/** By who is let in: the routes that name something of the owner's. */
const ADMITTED = {
  [READERS]: [
    ...inBothApis("GET /agents/:agent_id"),
    "GET /api/v1/conversations/:conversation_id/interrupt-state",
    "GET /api/dynamic-agents/conversations/:conversation_id/interrupt-state",
    "GET /api/chat/conversations/:id",
    "GET /api/chat/conversations/:id/history",
    "GET /api/chat/conversations/:id/attachment",
    "GET /api/chat/conversations/:id/changes",
    "GET /api/harness-engine/runs/:run_id/turn",
    "GET /api/harness-engine/runs/:run_id/approval",
    "GET /api/chat/conversations/:id/messages",
    "POST /api/chat/conversations",
    "GET /api/v1/files/list",
    "GET /api/v1/files/content",
    "GET /v1/models/:agent_id",
    "POST /v1/chat/completions",
    "POST /v1/responses",
    "GET /a2a/:agent_id/.well-known/agent-card.json",
    "GET /api/v1/agents/:agent_id/probe",
    "GET /api/dynamic-agents/models",
    "GET /api/dynamic-agents/agents/:id",
    "POST /api/v1/mcp-servers/:server_id/probe",
    "POST /api/mcp-servers/probe",
  ],
  [WRITERS]: [
    ...inBothApis("POST /runs", "POST /runs/cancel-active"),
    "POST /api/v1/chat/stream/start",
    "POST /api/v1/chat/stream/resume",
    "POST /api/v1/chat/stream/cancel",
    "POST /api/v1/chat/restart-runtime",
    "POST /api/v1/chat/invoke",
    "POST /api/v1/agui/:agent_id",
    "POST /api/v1/ai-sdk/:agent_id",
    "DELETE /api/v1/ai-sdk/:agent_id/:chat_id/stream",
    "POST /a2a/:agent_id",
    "POST /api/v1/conversations/:conversation_id/metadata",
    "POST /api/chat/conversations/:id/messages",
    "POST /api/chat/conversations/:id/fork",
    "PUT /api/v1/files/content",
  ],
  [OWNERS]: [
    ...inBothApis("POST /sessions/clear", "GET /runs/:run_id", "DELETE /runs/:run_id"),
    ...inBothApis("GET /runs/:run_id/events", "GET /runs/:run_id/events/stream"),
    ...inBothApis("POST /agent-drafts/validate", "PUT /agents/:agent_id", "DELETE /agents/:agent_id"),
    "GET /api/harness-engine/runs/:run_id/timeline",
    "GET /v1/responses/:response_id",
    "POST /v1/responses/:response_id/cancel",
    "GET /api/v1/ai-sdk/:agent_id/:chat_id/stream",
    "DELETE /api/v1/files/content",
    "DELETE /api/v1/files/namespace",
    "PUT /api/v1/memories",
    "POST /api/v1/harnesses/validate",
    "POST /api/dynamic-agents/harnesses/validate",
    "GET /api/dynamic-agents/available-subagents",
    "GET /api/dynamic-agents/dependants",
    "DELETE /api/secrets/:name",
    "POST /api/v1/triggers/:agent_id/:trigger_id",
    "GET /api/triggers/:agent_id/:trigger_id",
    "GET /api/triggers/:agent_id/:trigger_id/events",
    "POST /api/triggers/:agent_id/:trigger_id/run",
    ...["GET", "PUT", "DELETE"].map((method) => `${method} /api/cases`),
    "GET /api/ratings",
    "POST /api/evaluations",
    "GET /api/evaluations/:id",
    "GET /api/evaluations/:id/results",
    "POST /api/evaluations/:id/cancel",
    "POST /api/service-accounts",
    "POST /api/service-accounts/:id/keys",
    "DELETE /api/service-accounts/:id/keys/:key_id",
    "DELETE /api/service-accounts/:id",
    "POST /api/notifications/:id/resend",
    "GET /api/dynamic-agents/agents/:id/versions",
    ...["POST /versions", "GET /release", "PUT /rollout", "DELETE /rollout", "POST /promote", "POST /rollback"].map(
      (route) => route.replace(" ", " /api/dynamic-agents/agents/:id"),
    ),
    "GET /api/dynamic-agents/agents/:id/code",
    "GET /api/dynamic-agents/agents/:id/failures",
    "GET /api/harness-engine/runs/:run_id/log",
    ...["dynamic-agents", "llm-models", "mcp-servers", "skills"].flatMap((kind) => [
      `PUT /api/${kind}`,
      `DELETE /api/${kind}`,
    ]),
    "PUT /api/chat/conversations/:id",
    "DELETE /api/chat/conversations/:id",
    "GET /api/chat/conversations/:id/share",
    "PUT /api/chat/conversations/:id/share",
  ],
  owner: [
    ...inBothApis("POST /runs/:run_id/continue"),
    "DELETE /api/v1/memories/:memory_id",
    "POST /api/cases/from-run",
    "PUT /api/ratings/:run_id",
    "DELETE /api/ratings/:run_id",
    "DELETE /api/auth/api-keys/:id",
    "POST /api/connections",
    "DELETE /api/connections/:server_id",
    "DELETE /api/connections/:server_id/agents/:agent_id",
  ],
  nobody: ["POST /api/connections/callback"],
  admin: [
    ...inBothApis("GET /harnesses/:harness_id/health"),
    "POST /api/v1/conversations/:conversation_id/clear",
    "POST /api/llm-models",
    ...["GET", "PUT", "DELETE"].map((method) => `${method} /api/v1/budgets/:budget_id`),
    "PUT /api/v1/allowed-models",
    "GET /api/admin/schema",
    "POST /api/admin/checks",
    "GET /api/v1/audit",
    "POST /api/admin/secrets/rotate",
    "GET /api/admin/users",
    "POST /api/admin/users",
    "PUT /api/admin/users",
    "POST /api/admin/users/link",
    "DELETE /api/admin/users",
    "GET /api/admin/teams",
    "PUT /api/admin/teams",
  ],
};

/** These let the caller in, and then refuse: her run waits for an approval, and shared learning is off. */
const REFUSED_LATER = /\/from-run$|\/(continue|connections)$|PUT \/api\/v1\/memories/;
const TABLE = Object.entries(ADMITTED).flatMap(([roles, routes]) => routes.map((route) => [route, roles]));

describe("Who may use each route", () => {
  let routes: string[];
  let stack;
  let mcp;
  let replica;
  let callers;

  beforeAll(async () => {
    stack = await startStack({ HARNESS_ENGINE_ADMIN_GROUPS: "admins", HARNESS_ENGINE_SECRET: "k".repeat(32) });
    mcp = await startMcpServer([{ name: "lookup", run: () => "Found" }]);
    await stack.addServer("tickets", mcp.url);
    ({ replica, routes } = await startWithRoutes(stack));
    for (const _id of ["local-member", "local-leaver"]) {
      await replica.engine.signIn.accounts.saveUser({ _id, kind: "user", local: true, groups: [] });
    }
    const groups = { reader: ["ops"], guest: ["ops"], admin: ["admins"], owner: ["owners"] };
    callers = Object.fromEntries(ROLES.map((role) => [role, replica.as(role, { groups: groups[role] ?? [] })]));
    stack.model.reply = ({ messages }) =>
      messages.at(-1).text.startsWith("Look")
        ? { calls: [{ name: "tickets_lookup", args: {} }] }
        : { chunks: ["Done."] };
  });
  afterAll(() => Promise.all([stack.close(), mcp.close()]));

  async function ownersThings() {
    const { owner } = callers;
    const owned = { owner_id: "owner@example.com", owner_subject: "user-owner" };
    const shared = { ...owned, visibility: "team", shared_with_teams: ["ops"], harness: { id: "native" } };
    const [server, skill, model] = [uniqueId("server"), uniqueId("skill"), uniqueId("model")];
    await stack.addServer(server, mcp.url, { ...owned, owner_team_slug: "ops" });
    await stack.store.collection("agent_skills").put({ _id: skill, name: "Skill", ...shared });
    await stack.store.collection("llm_models").put({ _id: model, name: "Listed", provider: "openai", ...owned });
    // An attempt puts one id in every part of a path, so the trigger has its agent's, and the key its account's.
    const [agent, account] = [uniqueId("agent"), uniqueId("account")];
    await stack.addAgent({ ...shared, _id: agent, triggers: [{ id: agent, webhook: {}, when: "false" }] });
    const target = await stack.addAgent({
      ...owned,
      harness: { id: "native" },
      allowed_tools: { tickets: true },
      interrupt_on: { tickets: { lookup: true } },
    });
    const sharing = { shared_with: ["reader@example.com", "guest@example.com"], writers: ["guest@example.com"] };
    const conversation = { _id: target.conversation_id, agent_id: target.agent_id, ...owned, sharing };
    await stack.store
      .collection("conversations")
      .put({ ...conversation, created_at: new Date(), updated_at: new Date() });
    const { runId: run } = await owner.chat({ ...target, message: "Look", files: FILES });
    await owner.request("PUT", `/api/ratings/${run}`, { value: "up" });
    await owner.request("PUT", "/api/cases", { agent_id: agent, cases: [A_CASE] });
    const attachment = await attachmentOf(owner, target);
    const namespace = [target.agent_id, target.conversation_id, "filesystem"];
    await owner.request("PUT", "/api/v1/files/content", { fs_namespace: namespace, path: "/a.txt", content: "Hers" });
    await stack.store.collection("harness_budgets").put(BUDGET);
    const memory = await owner.request("PUT", "/api/v1/memories", { agent_id: agent, key: "a", content: "Hers" });
    await owner.request("PUT", "/api/secrets/pay", { value: "Hers" });
    const key = await owner.post("/api/auth/api-keys", { name: "Hers" });
    await stack.store.collection("harness_credentials").delete({ _id: { $ne: key.body.data.id } });
    const inTeam = { kind: "service_account", team: "owners", groups: [], created_at: new Date() };
    await stack.store.collection("harness_users").put({ _id: account, handle: `owners/${account}`, ...inTeam });
    const accountKey = {
      _id: account,
      kind: "api_key",
      subject: account,
      expires_at: new Date(Date.now() + 3_600_000),
    };
    await stack.store.collection("harness_credentials").put(accountKey);
    return {
      account,
      target,
      namespace,
      agent,
      server,
      skill,
      model,
      run,
      attachment,
      delivery: await deliveryOf(stack.store, agent),
      connection: await connectionOf(replica.engine, "user-owner", "notes"),
      evaluation: await evaluationOf(stack.store, agent, "user-owner"),
      memory: memory.body.data.id,
      key: key.body.data.id,
    };
  }

  function attempt(role, route, things) {
    const [method, pattern] = route.split(" ");
    const { id = "", query = {}, body } = ATTEMPTS[route](things);
    return callers[role].request(method, `${pathOf(pattern, id)}?${new URLSearchParams(query)}`, body);
  }

  test("every route is in the table, unless it is open or names nothing of another's", () => {
    expect(routes.toSorted()).toEqual([...OPEN, ...Object.keys(OWN), ...TABLE.map(([route]) => route)].sort());
  });

  let untouched;
  test.each(TABLE)("%s admits: %s", async (route, admitted) => {
    for (const role of ROLES) {
      untouched ??= await ownersThings();
      const { status, body } = await attempt(role, route, untouched);
      const isAdmitted = admitted.includes(role);
      const expected = isAdmitted ? (REFUSED_LATER.test(route) ? [409, 422] : [200, 201, 202, 204]) : [403, 404];
      // Her agent has no uploaded code and no other version, which only a caller who was let in is told.
      const answered = ["program_code_unknown", "release_refused"].includes(body?.code) ? 200 : status;
      expect.soft(expected, `${role}: ${JSON.stringify(body)}`).toContain(answered);
      if (status < 400 && !route.startsWith("GET")) untouched = undefined;
    }
  });

  test("a guest gets 403 from whatever clears or erases, and the owner loses nothing", async () => {
    const things = await ownersThings();
    const erasing = TABLE.map(([route]) => route).filter((route) => /clear|DELETE.*(files|conversations)/.test(route));
    for (const route of erasing) expect.soft((await attempt("guest", route, things)).status, route).toBe(403);
    const config_override = { backend: { config: { checkpoint_ttl: 1 } } };
    expect((await callers.guest.chat({ ...things.target, message: "Hello", config_override })).text()).toBe("Done.");
    const expiring = { conversationId: things.target.conversation_id, until: "idle" };
    expect(await stack.store.collection("harness_watches").count(expiring)).toBe(0);
    expect(stack.model.requests.at(-1).messages[0].text).toContain("Look");
    expect((await attempt("owner", "GET /api/v1/files/content", things)).body.content).toBe("Hers");
  });

  test("an admin lists, reads and stops another's live run, and each is audited", async () => {
    const { owner, admin, guest } = callers;
    const target = await stack.addAgent({ harness: { id: "native" }, builtin_tools: { wait: { enabled: true } } });
    stack.model.script({ calls: [{ name: "wait", args: { seconds: 100 } }] });
    const stream = await owner.openChat({ ...target, message: "Wait" });
    const list = `/api/harness-engine/runs?status=running&agent_id=${target.agent_id}`;
    expect((await guest.get(`${list}&all=true`)).status).toBe(403);
    expect((await admin.get(list)).body.data.items).toEqual([]);
    expect((await admin.get(`${list}&all=true`)).body.data.items).toMatchObject([{ run_id: stream.runId }]);
    const runsOf = async (asker, query) => (await asker.get(`${list}&${query}`)).body.data.items;
    expect(await runsOf(admin, "all=true&owner_subject=user-owner")).toHaveLength(1);
    expect(await runsOf(admin, "all=true&owner_subject=user-guest")).toEqual([]);
    expect(await runsOf(guest, "owner_subject=user-owner")).toEqual([]);
    for (const _poll of [1, 2]) expect(await admin.run(stream.runId)).toMatchObject({ owner_subject: "user-owner" });
    await admin.get(`/api/chat/conversations/${target.conversation_id}/history?agent_id=${target.agent_id}`);
    const stopped = await admin.request("DELETE", `/api/v1/runs/${stream.runId}`);
    expect(stopped.body.data).toMatchObject({ status: "cancelled", cancelled_by: { subject: "user-admin" } });

    const { items } = (await admin.get("/api/v1/audit?actor=user-admin")).body.data;
    const about = (id) => new Set(items.filter((entry) => entry.target === id).map(({ action }) => action));
    expect(about(stream.runId)).toEqual(new Set(["run.read", "run.cancel"]));
    expect(about(target.conversation_id)).toEqual(new Set(["conversation.read"]));
    expect(about(undefined)).toContain("run.list");
    expect(items.filter(({ action, target }) => action === "run.read" && target === stream.runId)).toHaveLength(1);
  });
});

// One suite for the built-in rules and for OpenFGA.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { agent, openAccess, useOpenFga, user } from "./support.ts";

const openFga = useOpenFga();
const alice = user("alice");
const bob = user("bob", { groups: ["/ops"] });
const carol = user("carol", { groups: ["sales"] });
const root = user("root", { groups: ["admins"] });
const ACTIONS = ["read", "use", "write", "share", "manage", "delete"];
const EVERYTHING = ACTIONS.join(" ");

describe.each([
  ["built-in rules", () => ({})],
  ["OpenFGA", () => openFga().env],
])("%s", (_, environment) => {
  function open() {
    const { access, store } = openAccess({ ...environment(), HARNESS_ENGINE_ADMIN_GROUPS: "admins" });
    const save = async (type, before, fields) => {
      const after = { owner_subject: alice.subject, ...before, ...fields, version: (before?.version ?? 0) + 1 };
      expect(await access.save(alice, type, { before, after })).toBe(true);
      return after;
    };
    const may = async (caller, type, document) => {
      const answers = await Promise.all(ACTIONS.map((action) => access.allows(caller, action, type, [document])));
      return ACTIONS.filter((_, at) => answers[at][0]).join(" ");
    };
    return { access, store, save, may };
  }

  test("an agent's grants follow it through sharing, transfer, demotion and deletion", async () => {
    const { access, save, may } = open();
    const rights = (document) => Promise.all([alice, bob, carol, root].map((caller) => may(caller, "agent", document)));
    let saved = await save("agent", undefined, agent("helper"));
    expect(await rights(saved)).toEqual([EVERYTHING, "", "", EVERYTHING]);
    await expect(access.requireAgent(bob, "helper", "use")).rejects.toMatchObject({ status: 403, code: "agent#use" });

    saved = await save("agent", saved, { visibility: "team", owner_team_slug: "ops", shared_with_teams: ["sales"] });
    expect(await rights(saved)).toEqual([EVERYTHING, EVERYTHING, "read use", EVERYTHING]);
    await access.requireAgent(carol, "helper", "schedule");

    saved = await save("agent", saved, { visibility: "global", owner_team_slug: "sales", shared_with_teams: [] });
    expect(await rights(saved)).toEqual([EVERYTHING, "read use", EVERYTHING, EVERYTHING]);

    saved = await save("agent", saved, { visibility: "private" });
    expect(await rights(saved)).toEqual([EVERYTHING, "", "", EVERYTHING]);
    await expect(access.requireAgent(carol, "helper", "use")).rejects.toMatchObject({ status: 403 });

    await access.save(alice, "agent", { before: saved });
    await access.requireAgent(bob, "helper", "write");
    saved = await save("agent", undefined, agent("helper", { owner_subject: bob.subject }));
    expect(await rights(saved)).toEqual(["", EVERYTHING, "", EVERYTHING]);
  });

  test("a server is used by its team and managed by the team's admins, as CAIPE records them", async () => {
    const { access, store, save, may } = open();
    const server = await save("mcp_server", undefined, { _id: "mcp-jira", owner_team_slug: "ops" });
    const membership = { _id: "1", team_slug: "ops", user_email: carol.email, relationship: "admin", status: "active" };
    await store.collection("teams").put({ _id: "7", slug: "ops", name: "Operations" });
    await store.collection("team_membership_sources").put(membership);
    expect(await may(bob, "mcp_server", server)).toBe("read use");
    expect(await may(carol, "mcp_server", server)).toBe(EVERYTHING);
    expect(await access.teams(carol)).toEqual([
      { _id: "7", slug: "ops", name: "Operations", description: "", user_role: "admin" },
      { _id: "sales", slug: "sales", name: "sales", description: "", user_role: "member" },
    ]);
    await store.collection("team_membership_sources").put({ ...membership, status: "removed" });
    await expect(access.require(carol, "use", "mcp_server", server)).rejects.toMatchObject({ code: "mcp_server#use" });
  });

  test("everyone may use a model, and a skill goes by its visibility", async () => {
    const { save, may } = open();
    const model = await save("llm_model", undefined, { _id: `us.model:0 ${"x".repeat(300)}` });
    expect([await may(alice, "llm_model", model), await may(bob, "llm_model", model)]).toEqual([
      EVERYTHING,
      "read use",
    ]);
    const skill = await save("skill", undefined, { _id: "triage", visibility: "team", shared_with_teams: ["ops"] });
    expect([await may(bob, "skill", skill), await may(carol, "skill", skill)]).toEqual(["read use", ""]);
  });

  test("a conversation is shared to read or to write, and taken back", async () => {
    const { access, save, may } = open();
    const claim = { conversationId: "chat", owner: alice.subject };
    let chat = await save("conversation", undefined, { _id: "chat" });
    expect(await may(alice, "conversation", chat)).toBe(EVERYTHING);
    chat = await save("conversation", chat, { sharing: { shared_with: [bob.email], writer_teams: ["sales"] } });
    expect(await may(bob, "conversation", chat)).toBe("read");
    expect(await access.requireConversation(carol, claim, "write")).toBe(alice.subject);
    await expect(access.requireConversation(bob, claim, "write")).rejects.toMatchObject({ status: 403 });
    const listed = (caller) => access.list(caller, "read", "conversation", { where: {}, fields: ["version"] });
    expect([(await listed(carol)).total, (await listed(root)).total]).toEqual([1, 0]);
    await save("conversation", chat, { sharing: {} });
    await expect(access.requireConversation(carol, claim, "read")).rejects.toMatchObject({ status: 403 });
  });

  test("a name is never read as a wildcard or a userset", async () => {
    const { save, may } = open();
    const fields = { owner_subject: "*", visibility: "team", shared_with_teams: ["*", "ops#member"] };
    const saved = await save("agent", undefined, agent("odd", fields));
    expect(await may(bob, "agent", saved)).toBe("");
    expect(await may(user("star", { subject: "*" }), "agent", saved)).toBe(EVERYTHING);
  });

  test("of two saves from one version, one wins and only its grants stand", async () => {
    const { access, store, save, may } = open();
    const before = await save("agent", undefined, agent("raced", { visibility: "team" }));
    const share = (team) =>
      access.save(alice, "agent", { before, after: { ...before, version: 2, shared_with_teams: [team] } });
    const [toOps, toSales] = await Promise.all([share("ops"), share("sales")]);
    expect(toOps).toBe(!toSales);
    expect(await access.save(bob, "agent", { after: agent("raced", { owner_subject: bob.subject }) })).toBe(false);
    const stored = await store.collection("dynamic_agents").get("raced");
    const rights = await Promise.all([alice, bob, carol].map((caller) => may(caller, "agent", stored)));
    expect(rights).toEqual([EVERYTHING, toOps ? "read use" : "", toSales ? "read use" : ""]);
  });

  test("lists hold exactly what single checks allow, also for documents that were there first", async () => {
    const { access, store } = open();
    const team = fc.constantFrom("ops", "sales", "legal");
    const fields = fc.record(
      {
        owner_subject: fc.constantFrom(alice.subject, bob.subject, "other"),
        owner_id: fc.constantFrom(alice.email, carol.email, "system"),
        visibility: fc.constantFrom("private", "team", "global"),
        owner_team_slug: team,
        shared_with_teams: fc.array(team, { maxLength: 3 }),
      },
      { requiredKeys: [] },
    );
    const agents = fc.sample(fields, { seed: 1, numRuns: 600 }).map((more, at) => agent(`agent-${1000 + at}`, more));
    await Promise.all(agents.map((document) => store.collection("dynamic_agents").put(document)));
    const rules = openAccess({ HARNESS_ENGINE_ADMIN_GROUPS: "admins" }, store).access;
    for (const caller of [alice, bob, carol, root]) {
      for (const action of ["use", "write"]) {
        const answers = await access.allows(caller, action, "agent", agents);
        expect(answers).toEqual(await rules.allows(caller, action, "agent", agents));
        const allowed = agents.filter((_, at) => answers[at]);
        expect(
          await access.list(caller, action, "agent", { where: {}, sort: { _id: 1 }, skip: 20, limit: 30 }),
        ).toEqual({
          items: allowed.slice(20, 50),
          total: allowed.length,
        });
      }
    }
  });
});

// Approvals by someone other than the requester, who has no right to the agent or the conversation.
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { environmentOf, useFolder } from "../cli/support.ts";
import { typed } from "../console-api/chats.ts";
import { AGENTS, data, draft, failure, RUNS, remove, runTurn } from "../console-api/support.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeStores, startStack, uniqueId } from "../support/stack.ts";
import { interceptStoreCalls } from "../support/store-calls.ts";

const ONCALL = { teams: ["oncall"], self: false };
const INBOX = "/api/harness-engine/approvals";
const folder = useFolder();
const storeCalls = interceptStoreCalls();

describeStores("Approvers", (storeEnv, store) => {
  let stack, replica, other, mcp, alice, bob, carol, dana, admin;

  beforeAll(async () => {
    stack = await startStack({ ...storeEnv(), HARNESS_ENGINE_ADMIN_GROUPS: "admins" });
    mcp = await startMcpServer([{ name: "close", run: () => "Closed." }]);
    await stack.addServer("tickets", mcp.url);
    await stack.addServer("db", mcp.url, {
      require_approval: { tools: true, approvers: { teams: ["dba"], self: false } },
    });
    replica = await stack.start();
    other = store === "mongodb" ? await stack.start() : replica;
    [alice, bob, carol] = ["alice", "bob", "carol"].map((name, at) =>
      (at ? other : replica).as(name, { groups: ["oncall"] }),
    );
    dana = other.as("dana", { groups: ["dba"] });
    admin = replica.as("root", { groups: ["admins"] });
  });
  beforeEach(() => {
    storeCalls.reset();
    stack.model.reset();
    stack.model.reply = { chunks: ["Done."] };
    mcp.calls.length = 0;
  });
  afterAll(() => Promise.all([stack.close(), mcp.close()]));

  const call = (server = "tickets", id = 7) => ({ name: `${server}_close`, args: { id } });
  const TOOLS = { harness: { id: "native" }, allowed_tools: { tickets: true, db: true } };
  const agentWith = (approvers, more = {}) =>
    stack.addAgent({
      ...TOOLS,
      visibility: "private",
      owner_subject: "user-alice",
      interrupt_on: { tickets: { close: true } },
      approvers,
      ...more,
    });
  const editAgent = ({ agent_id: _id }, fields) => stack.store.collection("dynamic_agents").update({ _id }, fields);
  const approval = (client, run) => data(client.get(`${RUNS}/${run}/approval`));
  const inbox = async (client, { agent_id }) =>
    (await data(client.get(`${INBOX}?page_size=100`))).items.filter(({ run }) => run.agent_id === agent_id);

  async function pause(target, calls = [call()], more = {}) {
    stack.model.script({ chunks: ["It is a duplicate."], calls });
    return runTurn(alice, { ...target, message: "Close ticket 7.", ...more });
  }
  async function bodyOf(run, answer = { decision: "approve" }) {
    const { run: paused, interrupt } = await approval(alice, run);
    const { agent_id, conversation_id } = paused;
    const resume_data = { type: "tool_approval", ...answer };
    return { agent_id, conversation_id, command: "resume", interrupt_id: interrupt.interrupt_id, resume_data };
  }
  const answer = async (client, run, given) => runTurn(client, await bodyOf(run, given));
  const refusal = async (client, run) => failure(client.post(RUNS, await bodyOf(run)));

  test("one on call finds the call with its context and approves it, and the requester follows the turn", async () => {
    const target = await agentWith(ONCALL);
    const earlier = await runTurn(alice, { ...target, message: "A private matter." });
    const run = await pause(target);
    const context = {
      requester: { email: "alice@example.com" },
      message: "Close ticket 7.",
      said: "It is a duplicate.",
    };
    await expect.poll(() => inbox(bob, target)).toMatchObject([{ interrupt: { approvers: ONCALL }, context }]);
    expect([await inbox(alice, target), await inbox(dana, target)]).toEqual([[], []]);
    expect((await data(bob.get(`${RUNS}/${run}/turn`))).steps).toContainEqual(expect.objectContaining(call()));
    expect((await bob.get(`${RUNS}/${earlier}/turn`)).status).toBe(404);
    expect((await bob.post(RUNS, { ...target, message: "Mine" })).status).toBe(403);
    expect((await dana.get(`${RUNS}/${run}/approval`)).status).toBe(404);

    const robot = other.as("robot", { groups: ["oncall"], preferred_username: "service-account-robot" });
    for (const refused of [dana, robot]) expect(await refusal(refused, run)).toMatchObject({ status: 403 });
    for (const refused of [alice, admin])
      expect(await refusal(refused, run)).toMatchObject({ code: "approver_required" });

    const { runs } = typed(alice);
    const following = runs.next(run).then((next) => runs.wait(next));
    const next = await answer(bob, run);
    expect(await answer(bob, run)).toBe(next);
    expect(await following).toMatchObject({ status: "completed", text: "Done." });
    expect(await alice.run(next)).toMatchObject({ owner_subject: "user-alice" });
    expect(await refusal(carol, run)).toMatchObject({ status: 409, error: expect.stringContaining("bob@example.com") });
    expect(await approval(carol, run)).toMatchObject({ can_answer: false, decisions: [{ decision: "approved" }] });
    expect([await inbox(carol, target), mcp.calls.length]).toEqual([[], 1]);
  });

  test("an approval that expires is one rejection that says so", async () => {
    const interrupt_on = { tickets: { close: { allowed_decisions: ["approve"] } } };
    const target = await agentWith({ ...ONCALL, expires_seconds: 1 }, { interrupt_on });
    const run = await pause(target);
    const { frames } = await alice.replay(await stack.until(async () => (await alice.run(run)).continued_by));
    expect(JSON.stringify(frames)).toContain("approval_expired");
    expect(frames.at(-1).event).toBe("run.completed");
    expect(stack.model.requests).toHaveLength(2);
    expect(stack.model.requests[1].messages.at(-1).text).toContain("nobody approved it in time");
    expect(await refusal(bob, run)).toMatchObject({ status: 409, error: expect.stringContaining("expired") });
    expect(mcp.calls).toEqual([]);
  });

  test("a removed user's address approves nothing for whoever gets it next", async () => {
    const target = await agentWith({ users: ["Leaver@example.com"], self: false });
    await data(admin.post("/api/admin/users", { email: "leaver@example.com" }));
    await data(remove(admin, "/api/admin/users?id=leaver@example.com"));
    expect(await refusal(other.as("leaver"), await pause(target))).toMatchObject({ status: 403 });
  });

  if (store !== "sqlite") return;

  test("a call that needs two teams asks each, and an edit by the second asks the first again", async () => {
    const first = await pause(await agentWith(ONCALL), [call("db"), call("tickets", 8)]);
    expect((await approval(dana, first)).interrupt.tool_approvals).toMatchObject([{ tool_name: "db_close" }]);
    const second = await answer(dana, first);
    expect(await refusal(dana, second)).toMatchObject({ status: 403 });
    const decisions = [{ decision: "edit", edited_args: { id: 9 } }, { decision: "approve" }];
    const third = await answer(bob, second, { decisions });
    expect((await approval(dana, third)).interrupt.tool_approvals).toMatchObject([{ tool_args: { id: 9 } }]);
    expect(mcp.calls).toEqual([]);
    await answer(dana, third);
    expect(mcp.calls.map(({ args }) => args.id).sort()).toEqual([8, 9]);
  });

  test("an edit during the pause lifts no approver, and one that it adds is asked", async () => {
    const [loosened, tightened] = [await agentWith(ONCALL), await agentWith(undefined)];
    const [held, open] = [await pause(loosened), await pause(tightened)];
    await editAgent(loosened, { approvers: undefined, interrupt_on: {} });
    await editAgent(tightened, { approvers: ONCALL });
    expect(await refusal(alice, held)).toMatchObject({ code: "approver_required" });
    const again = await answer(alice, open);
    expect(mcp.calls).toEqual([]);
    await answer(bob, again);
    expect(mcp.calls).toHaveLength(1);
  });

  test("an override, a new message and a fork run nothing unapproved", async () => {
    const target = await agentWith(ONCALL);
    const lifted = await alice.post(RUNS, { ...target, message: "Go", config_override: { approvers: {} } });
    expect(lifted.status).toBe(400);
    await data(alice.post(`/api/v1/conversations/${target.conversation_id}/metadata?agent_id=${target.agent_id}`));
    const first = await pause(target);
    const fork = await data(alice.post(`/api/chat/conversations/${target.conversation_id}/fork`, {}));
    const forked = { ...(await bodyOf(first)), conversation_id: fork.conversation._id };
    expect((await alice.post(RUNS, forked)).status).toBe(409);
    const second = await pause(target);
    expect(await refusal(bob, first)).toMatchObject({ status: 409 });
    expect(await refusal(alice, second)).toMatchObject({ code: "approver_required" });
    expect(mcp.calls).toEqual([]);
  });

  test.each(["parent", "subagent"])(
    "the %s's approvers decide on a subagent's call, in the chat protocol",
    async (whose) => {
      const { agent_id } = await agentWith(whose === "subagent" ? ONCALL : undefined);
      const subagents = [{ agent_id, name: "closer", description: "Closes." }];
      const target = await agentWith(whose === "parent" ? ONCALL : undefined, { subagents });
      stack.model.script(
        { calls: [{ name: "task", args: { subagent_type: agent_id, description: "Close 7." } }] },
        { calls: [call()] },
      );
      const { runId } = await alice.chat({ ...target, message: "Tidy up." });
      const approve = { type: "tool_approval", decision: "approve" };
      expect((await alice.resume(target, approve)).status).toBe(403);
      expect((await approval(bob, runId)).context).toMatchObject({ message: "Tidy up.", task: "Close 7." });
      expect((await bob.resume(target, approve)).text()).toContain("Done.");
      expect(mcp.calls).toHaveLength(1);
    },
  );

  test("an approver may read a paused run before its record says that it has paused", async () => {
    const settling = deferred();
    storeCalls.around = async ({ method, args: [, changes] }, proceed) => {
      if (method === "update" && changes.waits_for) await settling.promise;
      return proceed();
    };
    stack.model.script({ calls: [call()] });
    const { runId, events } = await alice.openChat({ ...(await agentWith(ONCALL)), message: "Close ticket 7." });
    await expect.poll(events).toContain("input_required");
    const statuses = await Promise.all([bob, dana].map(async (one) => (await one.get(`/api/v1/runs/${runId}`)).status));
    settling.resolve();
    expect(statuses).toEqual([200, 404]);
  });

  test("the command line lists, shows and approves, and follows the turn to its end", async () => {
    const run = await pause(await agentWith({ users: ["Dana@example.com"] }));
    const command = (client, line) => folder.run(line.split(" "), { env: environmentOf(client) });
    const following = command(alice, `runs follow ${run} --turn`);
    const [listed, shown] = await Promise.all([
      command(dana, "approvals list"),
      command(dana, `approvals show ${run}`),
    ]);
    expect([listed.stdout, shown.stdout]).toEqual([
      expect.stringContaining(run),
      expect.stringContaining("Close ticket 7."),
    ]);
    expect(await command(dana, `approvals approve ${run}`)).toMatchObject({ code: 0 });
    expect(await following).toMatchObject({ code: 0, stdout: expect.stringContaining("Done.") });
  });

  test("a team that nobody is in is warned of, on an agent and on a server", async () => {
    const reportOn = (client, fields) =>
      data(client.post("/api/v1/harnesses/validate", { agent_config: draft(fields) }));
    await data(admin.post("/api/admin/users", { email: "sam@example.com", teams: ["security"] }));
    const approvers = { teams: ["security", "on-call", "securty"] };
    const { warnings } = await reportOn(alice, { approvers });
    expect(warnings.filter(({ field_path }) => field_path.startsWith("approvers"))).toMatchObject([
      { code: "no_effect" },
      { field_path: "approvers.teams.1", message: expect.stringContaining("Did you mean 'oncall'?") },
      { field_path: "approvers.teams.2", message: expect.stringContaining("Check its spelling") },
    ]);
    const require_approval = { tools: true, approvers: { teams: ["securty"] } };
    const server = { id: uniqueId("s"), name: "S", transport: "http", endpoint: mcp.url, require_approval };
    const saved = await data(admin.post("/api/mcp-servers", server));
    expect(saved.warnings).toEqual([expect.stringMatching(/^require_approval.approvers.teams.0: .*'security'/)]);
    const gated = { approvers: { self: false }, allowed_tools: { [saved._id]: true } };
    expect(JSON.stringify(await reportOn(admin, gated))).not.toContain("Approvers decide only");
  });

  test.each([
    [AGENTS, draft({ approver: ONCALL }), "Did you mean 'approvers'?"],
    [AGENTS, draft({ approvers: { team: ["oncall"] } }), "approvers.team"],
    ["/api/mcp-servers", { id: uniqueId("s"), approvers: ONCALL }, "inside require_approval"],
  ])("a save to %s refuses approvers that it would not apply", async (path, body, message) => {
    expect((await failure(admin.post(path, body))).error).toContain(message);
  });
});

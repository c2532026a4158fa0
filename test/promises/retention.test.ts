// Promise 9: expiry leaves no orphans. Time is passed to the sweep, not waited for.
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { Retention } from "../../src/cluster/retention.ts";
import { conversationKey } from "../../src/journal/entry.ts";
import { describeStores, startStack } from "../support/stack.ts";

const HOUR = 3600;
const DAY = 24 * HOUR;
const COLLECTIONS = ["journal", "watches", "files", "file_pieces", "attachments", "attachment_pieces"];
const ATTACHMENT = { name: "notes.txt", mime_type: "text/plain", data: btoa("A secret note.") };
const WRITE = { calls: [{ name: "write_file", args: { file_path: "/report", content: "secret ".repeat(5000) } }] };
const KEEPS_FILES = { backend: { config: { fs_ttl_seconds: 0 } } };

describeStores("9. Expiry leaves no orphans", (storeEnv) => {
  let stack;
  let replica;
  let alice;
  const collections = () => COLLECTIONS.map((name) => stack.store.collection(`harness_${name}`));
  const everything = async () => (await Promise.all(collections().map((each) => each.find({ where: {} })))).flat();
  const documents = () => stack.store.collection("conversations");

  async function sweepAfter(seconds, { engine } = replica) {
    await expect.poll(() => engine.records.count({ holder: { $exists: true } })).toBe(0);
    await engine.retention.sweep(new Date(Date.now() + seconds * 1000));
  }
  /** A turn that leaves something in every collection. */
  function fullTurn(target, more = {}) {
    stack.model.script(WRITE, { chunks: ["Written."] });
    return alice.chat({ ...target, message: "A secret.", files: [ATTACHMENT], context: "secret", ...more });
  }
  /** The number of messages that the model is given, with this one. */
  const nextTurn = async (target) => Number((await alice.chat({ ...target, message: "Next." })).text());

  beforeAll(async () => {
    stack = await startStack(storeEnv());
    stack.model.reply = ({ messages }) => ({ chunks: [`${messages.length}`] });
    replica = await stack.start();
    ({ alice } = replica);
  });
  beforeEach(() => Promise.all(collections().map((each) => each.delete({}))));
  afterEach(() => expect(stack.model.refused).toEqual([]));
  afterAll(() => stack.close());

  test("events go after a day and runs after a month, and the conversation stays", async () => {
    const target = await stack.addAgent(KEEPS_FILES);
    const { runId } = await fullTurn(target);
    await sweepAfter(DAY - HOUR);
    expect((await alice.replay(runId)).text()).toBe("Written.");

    await sweepAfter(DAY + HOUR);
    expect(await alice.get(`/api/v1/runs/${runId}/events`)).toMatchObject({
      status: 409,
      body: { code: "replay_unavailable" },
    });
    expect((await alice.replay(runId)).frames).toMatchObject([{ data: { code: "replay_unavailable" } }]);
    expect((await alice.run(runId)).status).toBe("completed");

    await sweepAfter(3650 * DAY);
    expect((await alice.get(`/api/v1/runs/${runId}`)).status).toBe(404);
    expect((await everything()).filter((document) => document.events || document.turn)).toEqual([]);
    expect(await nextTurn(target)).toBe(5);
    expect(JSON.stringify(stack.model.requests.at(-1).wire.body)).toContain("A secret note.");
  });

  test("an approval can wait for longer than runs are kept", async () => {
    const target = await stack.addAgent({ interrupt_on: { builtin: { write_file: true } } });
    stack.model.script(WRITE);
    await alice.chat({ ...target, message: "Write." });
    await sweepAfter(100 * DAY);
    expect((await alice.get("/api/harness-engine/approvals")).body.data.total).toBe(1);
    expect((await alice.resume(target, { type: "tool_approval", decision: "approve" })).text()).toBe("3");
  });

  test("an invoke's throwaway conversation goes with its events, and the rest with its run", async () => {
    stack.model.script(WRITE, { chunks: ["Written."] });
    const request = { ...(await stack.addAgent()), message: "A secret.", files: [ATTACHMENT] };
    const { body } = await alice.post("/api/v1/chat/invoke", request);
    await sweepAfter(DAY + HOUR);
    expect((await everything()).filter((document) => !document.by || document.facts)).toEqual([]);
    expect((await alice.run(body.run_id)).status).toBe("completed");
    await sweepAfter(31 * DAY);
    expect(await everything()).toEqual([]);
  });

  test("checkpoint_ttl expires that conversation alone, and only while its latest turn asks for it", async () => {
    const expiring = await stack.addAgent(KEEPS_FILES);
    const [other, reprieved] = ["other", "reprieved"].map((id) => ({ ...expiring, conversation_id: id }));
    const config_override = { backend: { config: { checkpoint_ttl: HOUR } } };
    const { runId } = await fullTurn(expiring, { config_override });
    await alice.chat({ ...reprieved, message: "First.", config_override });
    await Promise.all([nextTurn(other), nextTurn(reprieved)]);
    await sweepAfter(HOUR / 2);
    expect((await alice.run(runId)).status).toBe("completed");
    await sweepAfter(2 * HOUR);
    expect(JSON.stringify(await everything())).not.toContain("secret");
    expect([await nextTurn(expiring), await nextTurn(other), await nextTurn(reprieved)]).toEqual([1, 3, 5]);
    // Its id is in use again, so the fence goes and the new conversation stays.
    await sweepAfter(DAY);
    expect(await nextTurn(expiring)).toBe(3);
  });

  test.each([
    ["checkpoint_ttl", {}, { config_override: { backend: { config: { checkpoint_ttl: HOUR } } } }],
    ["a limit on idleness", { HARNESS_ENGINE_CONVERSATION_RETENTION_DAYS: 1 }, {}],
  ])("an expiry by %s that is cut short is finished by the next sweep", async (_, limit, more) => {
    const { engine } = replica;
    const retention = new Retention({ ...engine, settings: { ...engine.settings, ...limit } });
    onTestFinished(() => retention.close());
    await fullTurn(await stack.addAgent(KEEPS_FILES), more);
    vi.spyOn(engine.journal, "erase").mockRejectedValueOnce(new Error("Cut short"));
    await expect(sweepAfter(2 * DAY, { engine: { ...engine, retention } })).rejects.toThrow("Cut short");
    for (const days of [3, 4]) await sweepAfter(days * DAY, { engine: { ...engine, retention } });
    expect(await everything()).toEqual([]);
  });

  test("when a conversation's document is deleted, all of it follows within a day", async () => {
    const [target, listedLater] = [await stack.addAgent(KEEPS_FILES), await stack.addAgent()];
    await documents().put({ _id: target.conversation_id, owner_subject: "user-alice" });
    await fullTurn(target);
    await nextTurn(listedLater);
    await alice.post(`/api/v1/conversations/${listedLater.conversation_id}/metadata?agent_id=${listedLater.agent_id}`);
    await sweepAfter(7 * HOUR);
    await documents().delete({});
    await sweepAfter(14 * HOUR);
    expect(JSON.stringify(await everything())).toContain("A secret.");
    await sweepAfter(21 * HOUR);
    expect((await everything()).filter((document) => !document.by || document.owner_subject)).toEqual([]);
    await sweepAfter(30 * HOUR);
    expect(await everything()).toEqual([]);
  });

  test("a document that someone else made for the id has no say", async () => {
    const target = await stack.addAgent();
    await nextTurn(target);
    await documents().put({ _id: target.conversation_id, owner_subject: "user-mallory" });
    await replica.as("mallory").chat({ ...target, message: "Mine." });
    await nextTurn(target);
    await documents().delete({});
    for (const days of [1, 2]) await sweepAfter(days * DAY);
    expect(await nextTurn(target)).toBe(5);
  });

  test("deleting a conversation deletes its runs at once, and its fence when no owner can wake up", async () => {
    const { agent_id } = await stack.addAgent(KEEPS_FILES);
    const path = "/api/chat/conversations";
    const conversation_id = "to-delete";
    await documents().put({
      _id: conversation_id,
      agent_id,
      owner_subject: "user-alice",
      owner_id: "alice@example.com",
    });
    const { runId } = await fullTurn({ agent_id, conversation_id });
    expect((await alice.request("DELETE", `${path}/${conversation_id}`)).status).toBe(200);
    expect((await alice.get(`/api/v1/runs/${runId}`)).status).toBe(404);
    await sweepAfter(HOUR);
    expect((await everything()).length).toBeGreaterThan(2);
    await sweepAfter(9 * HOUR);
    expect(await everything()).toEqual([]);
  });

  test("a cleared conversation shrinks to two entries, and keeps its owner and epoch", async () => {
    const target = await stack.addAgent();
    await fullTurn(target);
    await nextTurn(target);
    await alice.post("/api/v1/sessions/clear", target);
    await sweepAfter(31 * DAY);
    expect(await everything()).toHaveLength(2);
    expect((await replica.as("bob").chat({ ...target, message: "Mine." })).status).toBe(403);
    expect(await nextTurn(target)).toBe(1);
    expect((await alice.post("/api/v1/sessions/clear", target)).body.data.next_epoch).toBe(2);
  });

  test("the attachments of a turn that was never stored go", async () => {
    const holder = { conversation: conversationKey("agent", "never-stored"), epoch: 0 };
    const { attachments } = replica.engine;
    const bytes = Buffer.from("Lost.");
    await attachments.save(holder, [
      { attachment: { mimeType: "text/plain", key: attachments.keyOf(holder, bytes) }, bytes },
    ]);
    await sweepAfter(60);
    expect(await everything()).toHaveLength(3);
    await sweepAfter(2 * HOUR);
    expect(await everything()).toEqual([]);
  });

  /** A fork, that has had no run of its own, of a conversation that is then deleted. */
  async function orphanedFork(more = {}) {
    const { agent_id } = await stack.addAgent(KEEPS_FILES);
    const begun = await alice.post("/api/chat/conversations", { agent_id, title: "Chat", client_type: "webui" });
    const { _id } = begun.body.data.conversation;
    await fullTurn({ agent_id, conversation_id: _id }, more);
    const forked = await alice.post(`/api/chat/conversations/${_id}/fork`, {});
    await alice.request("DELETE", `/api/chat/conversations/${_id}`);
    return forked.body.data.conversation._id;
  }

  test("a fork expires as its origin would have, and one that a crash left without a document goes", async () => {
    const holdsSecret = async () => JSON.stringify(await everything()).includes("secret");
    await orphanedFork({ config_override: { backend: { config: { checkpoint_ttl: HOUR } } } });
    await sweepAfter(HOUR / 2);
    expect(await holdsSecret()).toBe(true);
    await sweepAfter(2 * HOUR);
    expect(await holdsSecret()).toBe(false);

    await documents().delete({ _id: await orphanedFork() });
    for (const hours of [7, 14]) await sweepAfter(hours * HOUR);
    expect(await holdsSecret()).toBe(false);
  });

  test("a limit on idleness also covers conversations from before it was set", async () => {
    const [idle, active] = [await stack.addAgent(KEEPS_FILES), await stack.addAgent()];
    await fullTurn(idle);
    await orphanedFork();
    await nextTurn(active);
    const { runId } = await alice.chat({ ...active, message: "Lately." });
    await replica.stop();
    const lately = { updated_at: new Date(Date.now() + 5 * DAY * 1000) };
    await stack.store.collection("harness_journal").update({ run_id: runId }, lately);
    replica = await stack.start({ HARNESS_ENGINE_CONVERSATION_RETENTION_DAYS: "7" });
    ({ alice } = replica);
    await sweepAfter(8 * DAY);
    expect(JSON.stringify(await everything())).not.toContain("secret");
    expect([await nextTurn(idle), await nextTurn(active)]).toEqual([1, 5]);
  });
});

import { expect, test, vi } from "vitest";
import { NOBODY } from "../../src/access/conversations.ts";
import { openAccess, user } from "./support.ts";

const [alice, bob] = [user("alice"), user("bob")];
const DENIED = { status: 403, message: "Access denied" };

async function conversation(document?) {
  const { store, access } = openAccess({ HARNESS_ENGINE_ADMIN_GROUPS: "admins" });
  if (document) await store.collection("conversations").put({ _id: "chat", ...document });
  const enter = (caller, owner?, action: "read" | "write" = "write") =>
    access.requireConversation(caller, { conversationId: "chat", owner }, action);
  return { enter, store };
}

test("a conversation belongs to its first caller, whose later turns cost no read", async () => {
  const { enter, store } = await conversation();
  const owner = await enter(alice);
  await expect(enter(bob, owner, "read")).rejects.toMatchObject(DENIED);
  await expect(enter(user("bob", { viaGateway: true }), owner)).rejects.toMatchObject(DENIED);
  expect(await enter(user("root", { groups: ["/admins"] }), owner)).toBe("user-alice");
  const read = vi.spyOn(store.collection("conversations"), "get");
  await enter(alice, owner);
  expect(read).not.toHaveBeenCalled();
  await enter(bob, owner).catch(() => {});
  expect(read).toHaveBeenCalledOnce();
});

test("a stored subject wins over a stored email", async () => {
  const { enter } = await conversation({ owner_subject: "user-alice", owner_id: "bob@example.com" });
  expect(await enter(alice)).toBe("user-alice");
  await expect(enter(bob)).rejects.toMatchObject(DENIED);
});

test("an old conversation stays its email's, even if a guest is first to carry it on", async () => {
  const { enter } = await conversation({ owner_id: "Alice@example.com", sharing: { writers: ["bob@example.com"] } });
  expect(await enter(alice)).toBe("user-alice");
  const owner = await enter(bob);
  expect(await enter(alice, owner)).toBe(owner);
  await expect(enter(user("eve", { subject: "alice@example.com" }), owner)).rejects.toMatchObject(DENIED);
});

test("old history with no owner belongs to nobody", async () => {
  await expect((await conversation({})).enter(alice)).rejects.toMatchObject(DENIED);
  await expect((await conversation()).enter(alice, NOBODY)).rejects.toMatchObject(DENIED);
});

test("a document made afterwards does not open another's history", async () => {
  for (const document of [
    { owner_subject: "user-bob", sharing: { writers: ["bob@example.com"] }, client_type: "slack" },
    { owner_id: "bob@example.com" },
  ]) {
    const { enter } = await conversation(document);
    await expect(enter({ ...bob, clientId: "caipe-slack-bot" }, "user-alice")).rejects.toMatchObject(DENIED);
  }
});

test("a group thread is open only to tokens that a bot obtained", async () => {
  const viaBot = { ...bob, clientId: "caipe-slack-bot" };
  const thread = await conversation({ owner_subject: "user-alice", client_type: "slack" });
  expect(await thread.enter(viaBot)).toBe("user-alice");
  await expect(thread.enter({ ...bob, clientId: "caipe-ui" })).rejects.toMatchObject(DENIED);
  const direct = await conversation({ owner_subject: "user-alice", client_type: "webui" });
  await expect(direct.enter(viaBot)).rejects.toMatchObject(DENIED);
});

import { expect, test } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import { call } from "../agents/support.ts";
import { answer, GATED, newChat, textFile } from "./chats.ts";

const steer = (message, more = {}) => ({ message, on_conflict: "steer", ...more });
const pii = (strategy) => ({ features: { middleware: [{ type: "pii", enabled: true, params: { strategy } }] } });
const shown = ({ parts }) => parts.map(({ kind, text, read }) => (kind === "steering" ? [text, read] : (text ?? kind)));

export function steeringTests(world, store) {
  const sent = () => world.lastRequest().messages.map(({ text }) => text);

  /** Starts a run whose first reply stops halfway, until `finish` lets it go on. */
  async function midReply(chat, reply, ...later) {
    const release = deferred();
    const asked = world.model.requests.length;
    world.model.script({ chunks: ["One ", "moment."], ...reply, holdAfter: 1, release: release.promise }, ...later);
    const { run_id } = await chat.start("Go");
    await world.stack.until(() => world.model.requests.length > asked);
    async function finish() {
      release.resolve();
      return { run_id, ...(await chat.api.runs.wait(run_id)) };
    }
    return { run_id, finish };
  }

  test("reaches the model at its next step, once, after the results of the calls under way", async () => {
    const chat = await newChat(world, pii("redact"));
    const { run_id, finish } = await midReply(chat, call("lookup"), answer("Done."));
    const message = steer("Ask bob@example.com", { client_request_id: "once" });
    const answers = await Promise.all([chat.start(message), chat.start(message)]);
    expect(answers).toMatchObject([1, 2].map(() => ({ run_id, steered: true })));
    await chat.start(steer("", { files: [textFile("a.txt", "Hers")] }));
    await expect(chat.start({ ...message, message: "Other" })).rejects.toMatchObject({ status: 409 });
    expect(shown((await chat.turns())[0]).slice(-2)).toEqual([
      ["Ask [REDACTED_EMAIL]", false],
      ["", false],
    ]);

    expect(await finish()).toMatchObject({ status: "completed", text: "Done." });
    expect(sent()).toEqual([
      "Go",
      "One moment.",
      "It is open.",
      expect.stringMatching(/^Ask \[REDACTED_EMAIL].*Hers/s),
    ]);
    expect(await chat.start(message)).toMatchObject({ run_id, steered: true });
    const [turn, ...others] = await chat.turns();
    expect(others).toEqual([]);
    expect(shown(turn)).toEqual(["One moment.", "tool", ["Ask [REDACTED_EMAIL]", true], ["", true], "Done."]);
    expect(turn.parts[2].by).toEqual({ subject: "user-alice", email: "alice@example.com" });
    expect(await (await chat.api.conversations.attachment(chat.id, turn.parts[3].attachments[0].id)).text()).toBe(
      "Hers",
    );
    const events = (await world.alice.replay(run_id)).events().filter((name) => name.startsWith("steering"));
    expect(events).toEqual(["steering.received", "steering.received", "steering.read"]);
    expect(await world.stack.journalText()).not.toContain("Ask bob@");
  });

  test("is answered in the same run if it comes while the answer is written, within the turn's limits", async () => {
    const chat = await newChat(world);
    const { finish } = await midReply(chat, {}, answer("Shorter."));
    await chat.start(steer("Be brief"));
    expect(await finish()).toMatchObject({ status: "completed", text: "Shorter." });
    expect(sent()).toEqual(["Go", "One moment.", "Be brief"]);

    const limited = await newChat(world, { limits: { max_run_tokens: 1 } });
    const held = await midReply(limited, {});
    await limited.start(steer("More"));
    expect(await held.finish()).toMatchObject({ status: "failed", error: { code: "run_limit_exceeded" } });
  });

  test("waits through a pause, and is refused rather than abandon one", async () => {
    const chat = await newChat(world, GATED);
    const { finish } = await midReply(chat, call("close"));
    await chat.start(steer("Then thank them"));
    const paused = await finish();
    await expect(chat.start(steer("Too late"))).rejects.toMatchObject({ status: 409, code: "turn_paused" });
    await chat.decide(paused, "approve", answer("Thanked."));
    expect(sent().slice(-2)).toEqual(["Closed.", "Then thank them"]);
  });

  test("comes before the next message if the run is stopped, and begins a turn if no run is live", async () => {
    const chat = await newChat(world);
    const { run_id } = await midReply(chat, {});
    await chat.start(steer("Unread"));
    await chat.api.runs.cancel(run_id);
    await chat.say(steer("Next"), answer("Both."));
    expect(sent().join("\n\n")).toMatch(/Unread\n\nNext$/);
    expect((await chat.turns()).map((turn) => shown(turn).at(-1))).toEqual([["Unread", false], "Both."]);
  });

  test("is refused by a PII rule that blocks, and the run goes on", async () => {
    const chat = await newChat(world, pii("block"));
    const { finish } = await midReply(chat, {});
    await expect(chat.start(steer("Ask bob@example.com"))).rejects.toMatchObject({ code: "pii_blocked" });
    expect(await finish()).toMatchObject({ status: "completed", text: "One moment." });
  });

  test("never directs another's turn: a guest's message waits, and runs as the guest", async () => {
    const chat = await newChat(world);
    await chat.share("bob", "comment");
    const { finish } = await midReply(chat, {}, answer("Hello, Bob."));
    const bobs = chat.as(world.bob).say(steer("Mine"));
    await chat.history();
    expect(await finish()).toMatchObject({ text: "One moment." });
    expect(await bobs).toMatchObject({ text: "Hello, Bob." });
    expect((await chat.turns()).map(({ message }) => message.text)).toEqual(["Go", "Mine"]);
  });

  if (store !== "mongodb") return;

  test("reaches a run on another replica, and outlasts that replica's shutdown", async () => {
    const other = await world.stack.start();
    const chat = await newChat(world);
    const { run_id } = await midReply(chat.as(other.alice), {}, answer("Heard."));
    await Promise.all(["First", "Second"].map((message) => chat.start(steer(message))));
    await other.stop();
    expect(await chat.api.runs.wait(run_id)).toMatchObject({ status: "completed", text: "Heard." });
    expect(sent().at(-1).split("\n\n").slice(-2).sort()).toEqual(["First", "Second"]);
    expect(await world.stack.store.collection("harness_journal").count({ steering: { $exists: true } })).toBe(0);
  });
}

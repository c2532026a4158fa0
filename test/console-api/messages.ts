import { expect, test } from "vitest";
import { call } from "../agents/support.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { uniqueId } from "../support/stack.ts";
import { answer, GATED, newChat, textFile, typed } from "./chats.ts";

export function messageTests(world) {
  test("a message may be only files, which its readers can download, and the model's note stays out of it", async () => {
    const chat = await newChat(world);
    const files = [textFile("it's ü.txt", "Hers"), { name: "a.zip", mime_type: "application/zip", data: "AAAA" }];
    await chat.say({ files }, answer("Read."));
    expect(world.lastRequest().messages[0].text).toMatch(/'a.zip', which you cannot read.*Hers/s);
    const [{ message }] = await chat.turns();
    expect(message).toEqual({
      text: "",
      attachments: [
        { id: expect.any(String), name: "it's ü.txt", mime_type: "text/plain" },
        { id: null, name: "a.zip", mime_type: "application/zip", refused: expect.stringContaining("file type") },
      ],
    });
    await expect(chat.start({ message: "", files: [] })).rejects.toMatchObject({ status: 400 });

    const { id } = message.attachments[0];
    const bob = typed(world.bob);
    await expect(bob.conversations.attachment(chat.id, id)).rejects.toMatchObject({ status: 403 });
    const bobs = await newChat(world, {}, world.bob);
    await bobs.say(`Give me ${id}`, answer("No."));
    await expect(bob.conversations.attachment(bobs.id, id)).rejects.toMatchObject({ status: 404 });
    await chat.share("bob", "view");
    expect(await (await bob.conversations.attachment(chat.id, id)).text()).toBe("Hers");
    const { headers } = await world.bob.get(`/api/chat/conversations/${chat.id}/attachment?attachment_id=${id}`);
    expect(headers.get("content-type")).toBe("application/octet-stream");
    expect(headers.get("content-disposition")).toBe("attachment; filename*=UTF-8''it%27s%20%C3%BC.txt");
  });

  test("a provider's retries are told as they happen, and a turn that failed can be tried again", async () => {
    const retry = { type: "model_retry", enabled: true, params: { max_retries: 2, backoff_factor: 1 } };
    const chat = await newChat(world, { features: { middleware: [retry] } });
    const failed = await chat.say("Hello", { status: 429 }, { status: 500 }, { status: 500 });
    const { frames } = await world.alice.replay(failed.run_id);
    expect(frames.filter(({ event }) => event === "model.retrying").map(({ data }) => data)).toMatchObject([
      { attempt: 2, max_attempts: 3, cause: "throttled", wait_ms: expect.any(Number) },
      { attempt: 3, cause: "no_answer", message: "No answer came from 'example-model' on openai." },
    ]);
    expect(await chat.turns()).toMatchObject([{ status: "failed", parts: [{ kind: "retry", attempt: 3 }] }]);

    world.model.script(answer("Here."));
    const again = await chat.api.runs.continue(failed.run_id);
    expect(await chat.api.runs.wait(again.run_id)).toEqual({ status: "completed", text: "Here." });
    expect(await chat.api.runs.turn(again.run_id)).toMatchObject({ error: null, runs: [{ status: "failed" }, {}] });
  });

  test("a call that was rejected, abandoned or cut off is not shown as one that failed", async () => {
    const slow = await startMcpServer([{ name: "wait", run: () => new Promise(() => {}) }]);
    await world.stack.addServer("slow", slow.url, { visibility: "global" });
    const chat = await newChat(world, { ...GATED, allowed_tools: { tickets: true, slow: true } });
    await chat.decide(await chat.say("Reject", call("close")), "reject", answer("Fine."));
    const abandoned = await chat.say("Abandon", call("close"));
    await chat.say("Fail", call("missing"), answer("Sorry."));
    world.model.script({ calls: [{ name: "slow_wait", args: {} }] });
    const { run_id } = await chat.start("Cut off");
    await expect.poll(() => slow.calls.length).toBe(1);
    await chat.api.runs.cancel(run_id);
    await slow.close();

    const outcomes = (await chat.turns()).map(({ parts: [first] }) => first.outcome);
    expect(outcomes).toEqual(["rejected", "abandoned", undefined, "unknown"]);
    expect((await chat.api.runs.turn(run_id)).steps.at(-1)).toMatchObject({ outcome: "unknown" });
    expect((await chat.api.runs.turn(abandoned.run_id)).steps.at(-1)).toMatchObject({ outcome: "abandoned" });
    await expect(chat.decide(abandoned, "approve")).rejects.toMatchObject({
      status: 409,
      body: { settled: { outcome: "abandoned", decisions: [] } },
    });
  });

  test("a turn's timeline has all its runs and who decided, and so has the answer to a stale tab", async () => {
    const chat = await newChat(world, GATED);
    const paused = await chat.say("Close it", call("lookup"), call("close"));
    const bob = chat.as(world.bob);
    await expect(bob.api.runs.turn(paused.run_id)).rejects.toMatchObject({ status: 404 });
    await chat.share("bob", "comment");
    const resumed = await chat.decide(paused, "approve", answer("Closed."));
    await chat.say("Thanks", answer("Welcome."));

    const decisions = [{ tool_name: "tickets_close", decision: "approved", by: { email: "alice@example.com" } }];
    for (const stale of [chat, bob]) {
      await expect(stale.decide(paused, "reject")).rejects.toMatchObject({
        message:
          "This was already answered: tickets_close was approved by alice@example.com. Your answer was not used.",
        body: { settled: { outcome: "decided", decisions } },
      });
    }
    const timeline = await bob.api.runs.turn(resumed.run_id);
    expect(timeline).toMatchObject({ runs: [{ run_id: paused.run_id }, { run_id: resumed.run_id }], decisions });
    expect(timeline.steps.map((step) => step.name ?? step.kind).join()).toBe(
      "model,tickets_lookup,model,tickets_close,model",
    );
    expect(timeline.steps[3]).toMatchObject({ decision: "approved", result: { text: "Closed." } });
    expect(await chat.api.runs.turn(paused.run_id)).toEqual(timeline);
  });

  test("search finds what was said in the conversations that the caller may read, and nothing else", async () => {
    const [user, other] = [uniqueId("seeker"), uniqueId("other")];
    const chat = await newChat(world, {}, world.as(user));
    await chat.say('Where is "Ölfeld\\7"?', call("lookup"), answer("North."));
    await chat.say("And then?", answer(`${"x".repeat(100)} far SOUTH`));
    const [first, second] = await chat.turns();
    const search = async (q, { api } = chat) => (await api.conversations.search({ q })).items.map(({ match }) => match);

    expect(await search('"öLFELD\\7')).toEqual([{ turn_id: first.id, role: "user", snippet: first.message.text }]);
    expect(await search("south")).toEqual([
      { turn_id: second.id, role: "assistant", snippet: `…${"x".repeat(35)} far SOUTH` },
    ]);
    expect(await search("north")).toMatchObject([{ turn_id: first.id }]);
    expect(await search("chat")).toEqual([null]);
    for (const unsaid of ["It is open", "assistant", ".*"]) expect(await search(unsaid)).toEqual([]);

    const guest = chat.as(world.as(other));
    expect(await search("south", guest)).toEqual([]);
    await chat.share(other, "view");
    expect(await search("south", guest)).toHaveLength(1);
    const documents = world.stack.store.collection("conversations");
    await documents.update({ _id: chat.id }, { owner_subject: `user-${other}` });
    expect(await search("south", guest)).toEqual([]);
  });

  test("search says where to go on when it has not looked through every conversation", async () => {
    const user = uniqueId("hoarder");
    const chat = await newChat(world, {}, world.as(user));
    await chat.say("The needle", answer("Noted."));
    const newer = {
      owner_subject: `user-${user}`,
      agent_id: chat.target.agent_id,
      updated_at: new Date(Date.now() + 1000),
    };
    const documents = world.stack.store.collection("conversations");
    await Promise.all(Array.from({ length: 200 }, () => documents.put({ _id: uniqueId("newer"), ...newer })));
    expect(await chat.api.conversations.search({ q: "needle" })).toEqual({ items: [], next: 200 });
    const rest = await chat.api.conversations.search({ q: "needle", from: 200 });
    expect(rest).toMatchObject({ items: [{ conversation: { _id: chat.id } }], next: null });
  });
}

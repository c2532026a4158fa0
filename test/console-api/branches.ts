import fc from "fast-check";
import { expect, test } from "vitest";
import { conversationKey } from "../../src/journal/entry.ts";
import { Journal } from "../../src/journal/journal.ts";
import { call } from "../agents/support.ts";
import { uniqueId } from "../support/stack.ts";
import { answer, chatOf, GATED, newChat, textFile } from "./chats.ts";

const messagesOf = (turns) => turns.map(({ message }) => message.text);

export function branchTests(world) {
  const sent = () => world.lastRequest().messages.map(({ text }) => text);
  const ran = () => world.mcp.calls.map(({ name }) => name);
  const fileOf = ({ target }, path = "/a.txt") => ({
    fs_namespace: [target.agent_id, target.conversation_id, "filesystem"],
    path,
  });
  async function readFile(chat) {
    const { fs_namespace, path } = fileOf(chat);
    const query = new URLSearchParams({ fs_namespace: JSON.stringify(fs_namespace), path });
    return (await world.alice.get(`/api/v1/files/content?${query}`)).body.content;
  }

  test("any mix of edits, regenerations and replies on old branches keeps each branch as it was said", async () => {
    const step = fc.tuple(fc.constantFrom("send", "edit", "regenerate", "branch"), fc.nat());
    const property = fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 8 }), async (steps) => {
      const chat = await newChat(world);
      /** Every turn, in the order of sending. Each has the turns that led up to it. */
      const turns = [];
      const pathOf = (turn) => (turn ? [...turn.past, turn] : []);
      const newestThrough = (turn) => turns.findLast((other) => pathOf(other).includes(turn));
      const said = (path) => path.flatMap(({ message, reply }) => [message, reply]);
      for (const [index, [action, pick]] of [["send", 0], ...steps].entries()) {
        const picked = turns[pick % turns.length];
        const past = { send: pathOf(turns.at(-1)), branch: pathOf(newestThrough(picked)) }[action] ?? picked.past;
        const turn = { past, message: action === "regenerate" ? picked.message : `Q${index}`, reply: `A${index}` };
        const request = {
          ...(action !== "regenerate" && { message: turn.message }),
          ...(action !== "send" && { [action]: picked.id }),
        };
        await chat.say(request, answer(turn.reply));
        expect(sent()).toEqual([...said(past), turn.message]);
        turns.push(Object.assign(turn, { id: (await chat.turns({ limit: 1 }))[0].id }));
      }
      for (const turn of turns) {
        const end = newestThrough(turn);
        const newer = await chat.history({ branch: turn.id, limit: 2 });
        const older = newer.before ? await chat.turns({ before: newer.before }) : [];
        const expected = pathOf(end).map((each) => {
          const versions = turns.filter(({ past }) => past.at(-1) === each.past.at(-1)).map(({ id }) => id);
          return [each.id, each.reply, versions.length > 1 ? versions : undefined];
        });
        expect([...older, ...newer.turns].map(({ id, parts, versions }) => [id, parts[0].text, versions])).toEqual(
          expected,
        );
        expect(newer.is_latest).toBe(end === turns.at(-1));
      }
      const afresh = await new Journal(world.stack.store, 1).load(conversationKey(chat.target.agent_id, chat.id));
      expect(afresh.transcript.messages().map(({ text }) => text)).toEqual(said(pathOf(turns.at(-1))));
      const { conversation } = await chat.api.conversations.fork(chat.id, { turn_id: turns[4].id });
      await chatOf(world, conversation).say("Next", answer("Yes."));
      expect(sent()).toEqual([...said(pathOf(turns[4])), "Next"]);
    });
    await fc.assert(property, { seed: 17, numRuns: 2, endOnFailure: true });
  });

  test("a branch repeats no call, and tells the user and the model which had run, on every later version too", async () => {
    const chat = await newChat(world, GATED);
    const paused = await chat.say("Close it", call("lookup"), call("close"));
    const [{ id }] = await chat.turns();
    const again = { regenerate: id, client_request_id: "click" };
    world.model.script(answer("Second."));
    const [one, two] = await Promise.all([chat.start(again), chat.start(again)]);
    expect(two.run_id).toBe(one.run_id);
    const { frames } = await world.alice.replay(one.run_id);
    expect(frames[1].data).toMatchObject({
      code: "calls_already_ran",
      message: expect.stringContaining("tickets_lookup"),
    });
    expect(sent()).toEqual([expect.stringMatching(/^Close it\n.*- tickets_lookup {} \(outcome: succeeded\)]$/s)]);

    await expect(chat.decide(paused, "approve")).rejects.toMatchObject({ body: { settled: { outcome: "abandoned" } } });
    expect((await chat.turns({ branch: id }))[0].parts[1]).toMatchObject({
      name: "tickets_close",
      outcome: "abandoned",
    });
    await chat.say({ edit: (await chat.turns())[0].id, message: "Leave it" }, answer("Third."));
    expect(sent()[0]).toMatch(/^Leave it\n.*tickets_lookup/s);
    expect(await chat.turns()).toMatchObject([
      {
        message: { text: "Leave it" },
        parts: [{ text: "Third." }],
        already_ran: { total: 1, calls: [{ name: "tickets_lookup", outcome: "succeeded" }] },
      },
    ]);
    expect(await chat.start(again)).toMatchObject({ run_id: one.run_id });
    expect(ran()).toEqual(["lookup"]);
  });

  test("an edit keeps the message's files unless it brings its own, is screened, and stores only what is new", async () => {
    const chat = await newChat(world, { features: { middleware: [{ type: "pii", enabled: true, params: {} }] } });
    const long = uniqueId("long");
    await chat.say(long, answer("Noted."));
    await chat.say({ message: "Read", files: [textFile("a.txt", "Hers")] }, answer("Read."));
    const [, { id }] = await chat.turns();
    await chat.say({ edit: id, message: "Mail it to eve@example.com" }, answer("Mailed."));
    expect(sent().at(-1)).toMatch(/^Mail it to \[REDACTED_EMAIL].*Hers/s);
    await chat.say({ edit: id, message: "No file", files: [] }, answer("None."));
    expect(sent().at(-1)).toBe("No file");
    expect((await world.stack.journalText()).split(long)).toHaveLength(2);
    expect((await chat.api.conversations.search({ q: "Mail it" })).items[0].match.turn_id).toBe(
      (await chat.turns())[1].versions[1],
    );
  });

  test("with must_exist, a message is refused by a conversation that has been deleted", async () => {
    const chat = await newChat(world);
    await chat.say("One", answer("A"));
    await chat.say({ message: "Two", must_exist: true }, answer("B"));
    await chat.api.conversations.delete(chat.id);
    await expect(chat.start({ message: "Three", must_exist: true })).rejects.toMatchObject({ status: 404 });
    expect(await chat.turns({ agent_id: chat.target.agent_id })).toEqual([]);
  });

  test("what names no stored turn, or is not the caller's to change, is refused and changes nothing", async () => {
    const chat = await newChat(world);
    await chat.say("One", answer("A"));
    const [{ id }] = await chat.turns();
    await chat.share("bob", "view");
    const refusals = [
      [{ edit: "1.0", message: "x" }, 404],
      [{ regenerate: "999999999.0" }, 404],
      [{ edit: "first", message: "x" }, 400],
      [{ edit: id }, 400],
      [{ edit: id, message: "" }, 400],
      [{ regenerate: id, message: "x" }, 400],
      [{ edit: id, branch: id, message: "x" }, 400],
      [{ edit: id, message: "x", on_conflict: "steer" }, 400],
    ];
    for (const [body, status] of refusals) await expect(chat.start(body)).rejects.toMatchObject({ status });
    const reader = chat.as(world.bob);
    await expect(reader.start({ regenerate: id })).rejects.toMatchObject({ status: 403 });
    await expect(reader.api.conversations.fork(chat.id)).rejects.toMatchObject({ status: 403 });

    world.model.script({ chunks: ["Half", "way"], holdAfter: 1 });
    const asked = world.model.requests.length;
    await chat.start("Two");
    await world.stack.until(() => world.model.requests.length > asked);
    await expect(chat.start({ regenerate: id })).rejects.toMatchObject({ status: 409 });
    await expect(chat.api.conversations.fork(chat.id)).rejects.toMatchObject({ status: 409 });
    await chat.say({ regenerate: id, on_conflict: "interrupt" }, answer("B"));
    expect(await reader.turns({ branch: id })).toMatchObject([{ id }, { status: "cancelled" }]);

    await world.alice.post("/api/v1/sessions/clear", chat.target);
    await chat.say("Anew", answer("C"));
    await expect(chat.start({ regenerate: id })).rejects.toMatchObject({ status: 404, code: "turn_not_found" });
    expect(messagesOf(await chat.turns({ branch: id }))).toEqual(["Anew"]);
    const { conversation } = await chat.api.conversations.fork(chat.id);
    expect(await chatOf(world, conversation).turns()).toMatchObject([
      { message: { text: "Anew" }, status: "completed" },
    ]);
  });

  test("a fork has its own history, attachments and files, outlives its origin, and leaves nothing when deleted", async () => {
    const chat = await newChat(world);
    const secret = uniqueId("secret");
    await chat.say({ message: secret, files: [textFile("a.txt", "Hers")] }, answer("Read."));
    await chat.say("Look", call("lookup"), answer("Looked."));
    await world.alice.request("PUT", "/api/v1/files/content", { ...fileOf(chat), content: secret });
    const [first] = await chat.turns();
    const request = { turn_id: first.id, idempotency_key: "click" };
    const [one, two] = await Promise.all([1, 2].map(() => chat.api.conversations.fork(chat.id, request)));
    expect([one.created, two.created].sort()).toEqual([false, true]);
    expect(two).toMatchObject({
      conversation: { _id: one.conversation._id, title: "Chat (fork)" },
      already_ran: { total: 1 },
    });
    await chat.api.conversations.delete(chat.id);

    const fork = chatOf(world, one.conversation);
    const [copy, ...others] = await fork.turns();
    expect(others).toEqual([]);
    expect(copy).toMatchObject({ created_at: first.created_at, parts: [{ text: "Read." }, { kind: "warning" }] });
    expect(await (await fork.api.conversations.attachment(fork.id, copy.message.attachments[0].id)).text()).toBe(
      "Hers",
    );
    expect(await readFile(fork)).toBe(secret);
    await fork.say("Go on", answer("Going."));
    expect(sent().join()).toMatch(/Hers.*Read\..*tickets_lookup.*Go on$/s);
    await fork.say({ regenerate: copy.id }, answer("Again."));
    expect(sent().join()).toMatch(/tickets_lookup.*Hers/s);
    expect(ran()).toEqual(["lookup"]);

    const attachments = world.stack.store.collection("harness_attachments");
    const before = await attachments.count({});
    await fork.api.conversations.delete(fork.id);
    const files = await world.stack.store.collection("harness_files").find({ where: {} });
    expect(files.map(({ bytes }) => String(bytes))).not.toContain(secret);
    expect(await world.stack.journalText()).not.toContain(secret);
    expect(await attachments.count({})).toBe(before - 1);
  });

  test("a guest's fork is theirs alone, and an approval that waits stays with the origin", async () => {
    const chat = await newChat(world, GATED);
    const paused = await chat.say("Close it", call("close"));
    await chat.share("bob", "comment");
    const { conversation } = await chat.as(world.bob).api.conversations.fork(chat.id);
    expect(conversation).toMatchObject({ access_level: "owner", is_shared: false });
    const fork = chatOf(world, conversation, world.bob);
    await expect(fork.as(world.alice).history()).rejects.toMatchObject({ status: 403 });
    expect(await fork.history()).toMatchObject({
      interrupt: null,
      turns: [{ status: "cancelled", parts: [{ outcome: "abandoned" }] }],
    });
    await expect(fork.decide(paused, "approve")).rejects.toMatchObject({ status: 409 });
    await chat.decide(paused, "approve", answer("Closed."));
    expect(ran()).toEqual(["close"]);
  });
}

import OpenAI from "openai";
import { expect, test } from "vitest";
import { describeStores } from "../support/stack.ts";
import { close, useTickets } from "./support.ts";

describeStores("OpenAI clients", async (storeEnv) => {
  const engine = await useTickets(storeEnv);

  const openai = (apiKey = engine.token()) => new OpenAI({ baseURL: `${engine.replica.url}/v1`, apiKey });
  const user = (content) => ({ role: "user", content });
  const FIND = { chunks: ["Look", "ing."], calls: [{ name: "tickets_find", args: {} }] };

  const WAYS = {
    whole: (request, client = openai()) => client.chat.completions.create(request),
    streamed: (request, client = openai()) =>
      client.chat.completions.stream({ ...request, stream_options: { include_usage: true } }).finalChatCompletion(),
  };
  const conversationOf = async ({ id }) => (await engine.replica.alice.run(id)).conversation_id;

  test("models are the agents that the caller may use", async () => {
    const [open, own, off] = await Promise.all(
      [{}, { visibility: "private" }, { enabled: false }].map(engine.addAgent),
    );
    const ids = async (name) => (await openai(engine.token(name)).models.list()).data.map(({ id }) => id).sort();
    expect(await ids("alice")).toEqual([open.agent_id, own.agent_id].sort());
    expect(await ids("bob")).toEqual([open.agent_id]);
    expect(await openai().models.retrieve(own.agent_id)).toMatchObject({ id: own.agent_id, object: "model" });
    await expect(openai().models.retrieve(off.agent_id)).rejects.toBeInstanceOf(OpenAI.APIError);

    const many = { visibility: "private", owner_id: "carol@example.com" };
    await Promise.all(Array.from({ length: 1000 }, () => engine.stack.addAgent(many)));
    expect(await ids("carol")).toHaveLength(1001);
  });

  test.each(Object.entries(WAYS))(
    "%s: a chat keeps its conversation, and branches when it is edited",
    async (_, ask) => {
      const { agent_id: model } = await engine.addAgent();
      engine.script(FIND, { chunks: ["Open."] }, { chunks: ["Yes."] }, { chunks: ["No."] });
      const messages = [{ role: "system", content: "Be terse." }, user("Find it.")];
      const first = await ask({ model, messages, temperature: 0 });
      expect(first).toMatchObject({
        model,
        choices: [{ finish_reason: "stop", message: { role: "assistant", content: "Looking.\n\nOpen." } }],
        usage: { prompt_tokens: 20, completion_tokens: 10, total_tokens: 30 },
      });
      expect(engine.stack.model.requests[0].system).toMatch(/You are an example\..*Be terse\./s);

      messages.push(first.choices[0].message);
      const second = await ask({ model, messages: [...messages, user("Sure?")] });
      expect(engine.history()).toContain("tool: T-7 is open.");
      expect(await conversationOf(second)).toBe(await conversationOf(first));

      await ask({ model, messages: [...messages, user([{ type: "text", text: "Closed?" }])] });
      expect(engine.history()).toEqual(["user: Find it.", "assistant: Looking.\n\nOpen.", "user: Closed?"]);
    },
  );

  test("a retry after a lost connection rejoins its run, and the same request sent anew does not", async () => {
    const { agent_id: model } = await engine.addAgent();
    engine.script(FIND, { chunks: ["Open."] }, { chunks: ["Again."] });
    let attempts = 0;
    async function losingTheFirstAnswer(...request) {
      const response = await fetch(...request);
      if (attempts++ === 0) throw new TypeError("fetch failed");
      return response;
    }
    const client = openai().withOptions({ fetch: losingTheFirstAnswer });
    const ask = async () =>
      (await WAYS.whole({ model, messages: [user("Find it.")] }, client)).choices[0].message.content;
    expect([await ask(), await ask(), attempts]).toEqual(["Looking.\n\nOpen.", "Again.", 3]);
  });

  test("the same messages from another user do not lead into a conversation", async () => {
    const { agent_id: model } = await engine.addAgent();
    engine.script(FIND, { chunks: ["Open."] }, { chunks: ["Yes."] });
    const { choices } = await WAYS.whole({ model, messages: [user("Find it.")] });
    await WAYS.whole(
      { model, messages: [user("Find it."), choices[0].message, user("Sure?")] },
      openai(engine.token("bob")),
    );
    expect(engine.history()).not.toContain("tool: T-7 is open.");
  });

  test.each(Object.entries(WAYS))(
    "%s: a pause says where to approve, and the chat goes on after it",
    async (_, ask) => {
      const { agent_id: model } = await engine.addAgent();
      engine.script({ calls: [close("A")] }, { chunks: ["Closed."] }, { chunks: ["It is."] });
      const paused = await ask({ model, messages: [user("Close A.")] });
      const { message } = paused.choices[0];
      const conversation_id = await conversationOf(paused);
      expect(message.content).toContain(
        `approval to run tickets_close. Answer at ${engine.replica.url}/console/approvals`,
      );
      expect(message.content).toContain(`--conversation ${conversation_id}`);
      expect(engine.closed()).toEqual([]);

      await engine.replica.alice.resume(
        { agent_id: model, conversation_id },
        { type: "tool_approval", decision: "approve" },
      );
      await ask({ model, messages: [user("Close A."), message, user("Is it closed?")] });
      expect(engine.history().slice(-3)).toEqual(["tool: A closed.", "assistant: Closed.", "user: Is it closed?"]);
    },
  );

  test.each(Object.entries(WAYS))("%s: a failure is an error, which the client does not retry", async (_, ask) => {
    const { agent_id: model } = await engine.addAgent();
    engine.script(FIND, { status: 400 });
    await expect(ask({ model, messages: [user("Find it.")] })).rejects.toBeInstanceOf(OpenAI.APIError);
    expect(engine.mcp.calls).toHaveLength(1);
  });

  test("an image reaches the model", async () => {
    const { agent_id: model } = await engine.addAgent({ model: { provider: "openai", id: "gpt-4o" } });
    const url =
      "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    engine.script({ chunks: ["A dot."] });
    await WAYS.whole({
      model,
      messages: [
        user([
          { type: "text", text: "What is it?" },
          { type: "image_url", image_url: { url } },
        ]),
      ],
    });
    expect(JSON.stringify(engine.stack.model.requests[0].wire.body)).toContain(url);
  });

  test("refusals are in OpenAI's format", async () => {
    const { agent_id: model } = await engine.addAgent({ visibility: "private" });
    const refusal = (fields, token?) =>
      WAYS.whole({ model, messages: [user("Hi.")], ...fields }, openai(token)).catch((error) => error);
    expect(await refusal({}, "wrong")).toMatchObject({ status: 401, type: "authentication_error" });
    expect(await refusal({}, engine.token("bob"))).toMatchObject({ status: 403, type: "permission_error" });
    expect(await refusal({ n: 2 })).toMatchObject({ status: 400, param: "n" });
    expect(await refusal({ response_format: { type: "grammar" } })).toMatchObject({
      param: "response_format.type",
    });
    expect(await refusal({ messages: [] })).toMatchObject({ status: 400, code: "invalid_messages" });
    const stored = await refusal({ messages: [user([{ type: "file", file: { file_id: "file-1" } }])] });
    expect(stored).toMatchObject({ param: "messages.0.content", message: expect.stringContaining("file_data") });
    const long = [1, 2, 3].map(() => user("x".repeat(900_000)));
    expect(await refusal({ messages: [...long, user("Hi.")] })).toMatchObject({ status: 413 });
    expect(engine.stack.model.requests).toEqual([]);
  });

  test("a long history that began elsewhere reaches the model whole", async () => {
    const { agent_id: model } = await engine.addAgent({ model: { provider: "openai", id: "gpt-4.1" } });
    const long = ["a", "b", "c"].flatMap((letter) => [
      user(letter.repeat(300_000)),
      { role: "assistant", content: letter },
    ]);
    engine.script({ chunks: ["Yes."] });
    await WAYS.whole({ model, messages: [...long, user("All there?")] });
    expect(engine.stack.model.requests[0].messages.map(({ text }) => text[0]).join("")).toBe("aabbccA");
  });
});

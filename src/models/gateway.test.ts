import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { startModelServer } from "../../test/support/model-server.ts";
import { createLog } from "../common/log.ts";
import { parseSettings } from "../settings/settings.ts";
import { defaultModel } from "./default-model.ts";
import { createModelGateway } from "./gateway.ts";

const server = await startModelServer();
const gateways = [];
afterAll(() => Promise.all([server.close(), ...gateways.map((gateway) => gateway.close())]));
beforeEach(() => server.reset());

function open(env) {
  gateways.push(createModelGateway(parseSettings(env), createLog("silent")));
  return gateways.at(-1);
}

const shared = open(server.env);
const user = (text) => ({ role: "user", text });
const tool = (name, inputSchema = { type: "object" }) => ({ name, description: "A tool.", inputSchema });

function ask(model, request = {}, gateway = shared) {
  const heard = { text: [], reasoning: [] };
  const sink = { text: (delta) => heard.text.push(delta), reasoning: (delta) => heard.reasoning.push(delta) };
  const defaults = { system: "Be brief.", messages: [user("Hi")], tools: [], signal: new AbortController().signal };
  return Object.assign(gateway.call({ model, ...defaults, ...request }, sink), { heard });
}

describe.each([
  { provider: "openai", id: "gpt-4.1" },
  { provider: "anthropic-claude", id: "claude-sonnet-4-5" },
])("$provider $id", (model) => {
  test("streams text and reasoning, and gives calls and usage", async () => {
    const calls = [
      { id: "c1", name: "find", args: { q: "é\n" } },
      { id: "c2", name: "find", args: {} },
    ];
    server.script({ reasoning: ["Let me ", "think."], chunks: ["Grüße ", "🙂"], calls });
    const asked = ask(model, { tools: [tool("find")] });
    expect(await asked).toMatchObject({
      message: { role: "assistant", text: "Grüße 🙂", calls },
      usage: { input_tokens: 10, output_tokens: 5, cached_input_tokens: 4 },
      model,
    });
    expect(asked.heard).toEqual({ text: ["Grüße ", "🙂"], reasoning: ["Let me ", "think."] });
    expect(server.requests).toEqual([
      { model: model.id, system: "Be brief.", messages: [user("Hi")], tools: ["find"] },
    ]);
  });

  test("maps odd tool names, call ids and schemas to what the provider takes, and back", async () => {
    const names = ["files.read", "files/read", "1password_get", "x".repeat(90), "検索"];
    const tools = names.map((name) => tool(name, { oneOf: [{ properties: { list: { type: "array" } } }] }));
    server.reply = (request) => ({
      reasoning: ["Hm."],
      calls: request.tools.map((name, index) => ({ id: `functions.${name}:${index}`, name, args: {} })),
    });
    const { message } = await ask(model, { tools });
    expect(message.calls.map(({ name }) => name)).toEqual(names);

    const results = message.calls.map(({ id, name }) => ({ role: "tool", callId: id, name, text: "", isError: true }));
    await ask(model, { tools, messages: [user("Hi"), message, ...results] });
    expect(server.requests[1].messages[1].calls.map(({ name }) => name)).toEqual(server.requests[0].tools);
  });

  test("takes blank messages, broken surrogates and another provider's reasoning", async () => {
    server.script({ chunks: ["Fine."] });
    const reasoning = { provider: "other", blocks: [{ type: "thinking", thinking: "secret", signature: "theirs" }] };
    const messages = [
      user(" "),
      { role: "assistant", text: "" },
      user("cut \ud83d"),
      { role: "assistant", text: "Yes", reasoning },
      user(""),
    ];
    await ask(model, { system: "", messages });
    expect(server.requests[0].messages.map(({ text }) => text)).toEqual([
      "(no text)",
      "cut \ufffd",
      "Yes",
      "(no text)",
    ]);
    expect(JSON.stringify(server.requests[0].wire.body)).not.toContain("theirs");
  });

  test.each(["reset", "end", "error"])("a stream that stops mid-way (%s) is an error", async (cutBy) => {
    server.script({ chunks: ["One", "Two"], cutAfter: 1, cutBy });
    await expect(ask(model)).rejects.toMatchObject({ retryable: true });
  });

  test.each([
    [{ status: 400 }, { kind: "permanent" }],
    [{ status: 401 }, { kind: "permanent" }],
    [{ status: 400, error: "prompt is too long: 210000 tokens" }, { kind: "context_overflow" }],
    [{ status: 429, error: "insufficient_quota" }, { kind: "permanent" }],
    [
      { status: 429, retryAfter: 7 },
      { kind: "throttled", retryAfterMs: 7000 },
    ],
    [{ status: 503 }, { kind: "transient", retryAfterMs: undefined }],
  ])("tells what %o means, after one attempt", async (reply, failure) => {
    server.script(reply);
    await expect(ask(model)).rejects.toMatchObject(failure);
    expect(server.requests).toHaveLength(1);
  });

  test("an abort rejects with its reason and closes the request", async () => {
    server.script({ chunks: ["One", "Two"], holdAfter: 1 });
    const controller = new AbortController();
    const asked = ask(model, { signal: controller.signal });
    await expect.poll(() => asked.heard.text).toEqual(["One"]);
    controller.abort("stopped");
    await expect(asked).rejects.toBe("stopped");
    await expect.poll(() => server.requests[0].wire.closed).toBe(true);
  });

  test("says when the output limit ended a reply", async () => {
    server.script({ chunks: ["One"], truncated: true });
    expect(await ask(model)).toMatchObject({ message: { text: "One" }, truncated: true });
  });
});

const openai = { provider: "openai", id: "m" };

test("a model that hangs times out", async () => {
  server.script({ chunks: ["One"], holdAfter: 0 });
  const impatient = open({ ...server.env, HARNESS_ENGINE_MODEL_IDLE_SECONDS: "0.1" });
  await expect(ask(openai, {}, impatient)).rejects.toMatchObject({
    kind: "transient",
    message: expect.stringContaining("Timeout"),
  });
});

test("a reply past the size limit is refused", async () => {
  server.script({ chunks: ["12345", "67890", "x"] });
  const asked = ask(openai, {}, open({ ...server.env, HARNESS_ENGINE_MAX_REPLY_CHARACTERS: "10" }));
  await expect(asked).rejects.toThrow("HARNESS_ENGINE_MAX_REPLY_CHARACTERS");
  expect(asked.heard.text).toEqual(["12345", "67890"]);
});

test("a key that the provider quotes stays out of the error", async () => {
  server.script({ status: 401, error: `Incorrect key ${server.env.OPENAI_API_KEY}` });
  const error = await ask(openai).catch((failure) => failure);
  expect(error.message).toContain("Incorrect key [redacted]");
  expect(error.stack).not.toContain(server.env.OPENAI_API_KEY);
});

test("arguments that are no JSON object, or were cut off, are marked and not guessed", async () => {
  const calls = ['{"a":', "[1]", ""].map((args) => ({ name: "t", args }));
  server.script({ calls }, { calls, truncated: true });
  const malformed = async () => (await ask(openai)).message.calls.map((call) => call.malformedArgs);
  expect(await malformed()).toEqual(['{"a":', "[1]", undefined]);
  expect(await malformed()).toEqual(['{"a":', "[1]", "{"]);
});

test("resolve fills blanks, and names what is wrong", () => {
  const blank = { provider: "", id: "" };
  expect(open({ ...server.env, LLM_PROVIDER: "openai" }).resolve(blank)).toEqual({
    provider: "openai",
    id: "test-model",
  });
  expect(open({ OPENAI_ENDPOINT: server.url }).resolve(openai)).toEqual(openai);
  const bare = open({});
  expect(() => bare.resolve(blank)).toThrow("Agent has no LLM provider configured");
  expect(() => bare.resolve({ provider: "x", id: "" })).toThrow("(provider='x', model=None): Unsupported provider");
  expect(() => bare.resolve(openai)).toThrow("(provider='openai', model='m'): OPENAI_API_KEY is not set");
});

test("with no provider set, the scripted model answers, remembers and calls tools", async () => {
  const model = defaultModel(parseSettings({}));
  const tools = [tool("notes.add")];
  const { message } = await ask(model, { messages: [user("First"), { role: "assistant", text: "Hi" }, user("Again")] });
  expect(message.text).toMatch(/number 2 here; the first was "First".*built-in scripted model/s);
  const called = await ask(model, { tools, messages: [user('Please call notes.add {"text": "milk"}')] });
  expect(called.message.calls).toMatchObject([{ name: "notes.add", args: { text: "milk" } }]);
  expect(defaultModel(parseSettings({ ANTHROPIC_API_KEY: "dummy" })).provider).toBe("anthropic-claude");
});

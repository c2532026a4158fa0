import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { SIGNATURE } from "../../test/support/model-server/format.ts";
import { GOOGLE_TOKEN, startModelServer } from "../../test/support/model-server.ts";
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

/** Workload credentials, which Google's library exchanges for a token at the stand-in. */
async function vertexSettings() {
  const folder = await mkdtemp(join(tmpdir(), "vertex-"));
  afterAll(() => rm(folder, { recursive: true }));
  const [file, credentials] = [join(folder, "token"), join(folder, "credentials.json")];
  const account = {
    type: "external_account",
    audience: "test",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `${server.url}/google/token`,
    credential_source: { file },
  };
  await Promise.all([writeFile(file, "dummy"), writeFile(credentials, JSON.stringify(account))]);
  return {
    GOOGLE_CLOUD_PROJECT: "demo",
    GOOGLE_APPLICATION_CREDENTIALS: credentials,
    GOOGLE_VERTEX_BASE_URL: server.url,
  };
}

const shared = open({ ...server.env, ...(await vertexSettings()) });
const user = (text) => ({ role: "user", text });
const tool = (name, inputSchema = { type: "object" }) => ({ name, description: "A tool.", inputSchema });

function ask(model, request = {}, gateway = shared) {
  const heard = { text: [], reasoning: [] };
  const sink = { text: (delta) => heard.text.push(delta), reasoning: (delta) => heard.reasoning.push(delta) };
  const defaults = { system: "Be brief.", messages: [user("Hi")], tools: [], signal: new AbortController().signal };
  return Object.assign(gateway.call({ model, ...defaults, ...request }, sink), { heard });
}

describe.each([
  ["openai", "gpt-4.1", "/v1/chat/completions", { authorization: "Bearer dummy-openai-key" }],
  ["openai", "gpt-5.4", "/v1/responses", { authorization: "Bearer dummy-openai-key" }],
  ["azure-openai", "my gpt", "/openai/v1/responses", { "api-key": "dummy-azure-key" }],
  ["anthropic-claude", "claude-sonnet-4-5", "/v1/messages", { "x-api-key": "dummy-anthropic-key" }],
  [
    "aws-bedrock",
    "us.anthropic.claude-sonnet-4-5-v1:0",
    "/model/us.anthropic.claude-sonnet-4-5-v1%3A0/converse-stream",
    { authorization: expect.stringContaining("Credential=dummy-aws-key/") },
  ],
  [
    "google-gemini",
    "gemini-3-pro",
    "/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse",
    { "x-goog-api-key": "dummy-google-key" },
  ],
  [
    "gcp-vertexai",
    "gemini-2.5-pro",
    "/v1/projects/demo/locations/global/publishers/google/models/gemini-2.5-pro:streamGenerateContent?alt=sse",
    { authorization: `Bearer ${GOOGLE_TOKEN}` },
  ],
  ["groq", "qwen/qwen3-32b", "/openai/v1/chat/completions", { authorization: "Bearer dummy-groq-key" }],
])("%s %s", (provider, id, url, headers) => {
  const model = { provider, id };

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

  test("calls the provider's address with its credentials", async () => {
    server.script({ chunks: ["Hi"] });
    await ask(model);
    expect(server.requests[0].wire).toMatchObject({ url, headers });
  });

  test("sends the files that the provider reads, and tells the model of the rest", async () => {
    server.script({ chunks: ["Seen."] });
    const pdf = { name: "Q3  report (é).pdf", mimeType: "application/pdf", data: "JVBE" };
    const attachments = [
      { mimeType: "image/png", data: "iVBO" },
      pdf,
      pdf,
      { mimeType: "image/png", uri: "s3://bucket/theirs.png" },
    ];
    await ask(model, { messages: [{ ...user("Look"), attachments }] });
    const [{ text, files }] = server.requests[0].messages;
    expect(files).toEqual(provider === "groq" ? ["image/png"] : ["image/png", pdf.mimeType, pdf.mimeType]);
    expect(text).toContain("attached a image/png file, which you cannot read");
  });

  test("sends a tool's image as an image, after all results of its step", async () => {
    server.script({ chunks: ["Seen."] });
    const calls = ["a", "b"].map((id) => ({ id, name: "find", args: {} }));
    const attachments = [{ mimeType: "image/png", data: "iVBO" }];
    const messages = [
      user("Hi"),
      { role: "assistant", text: "", calls },
      { role: "tool", callId: "a", name: "find", text: "A chart", attachments },
      { role: "tool", callId: "b", name: "find", text: "A table" },
    ];
    await ask(model, { messages, tools: [tool("find")] });
    expect(server.requests[0].messages.flatMap(({ files = [] }) => files)).toEqual(["image/png"]);
  });

  test("keeps every digit of a number, from the model and back to it", async () => {
    server.script({ calls: [{ name: "find", args: '{"id":1311768467463790321}' }] }, { chunks: ["Found."] });
    const { message } = await ask(model, { tools: [tool("find")] });
    expect(String(message.calls[0].args.id)).toBe("1311768467463790321");
    const result = { role: "tool", callId: message.calls[0].id, name: "find", text: "Found" };
    await ask(model, { tools: [tool("find")], messages: [user("Hi"), message, result] });
    expect(server.requests[1].wire.text).toMatch(/id\\?":1311768467463790321}/);
  });

  test("takes a history that begins with the assistant", async () => {
    server.script({ chunks: ["Fine."] });
    await ask(model, { messages: [{ role: "assistant", text: "Welcome." }, user("Hi")] });
    expect(server.requests[0].messages.map(({ role }) => role)).toEqual(["user", "assistant", "user"]);
  });

  test("takes a history of calls that another model made, also with no tools on offer", async () => {
    server.reply = { chunks: ["Fine."] };
    const calls = [{ id: "a", name: "find", args: {} }];
    const messages = [
      user("Hi"),
      { role: "assistant", text: "", calls },
      { role: "tool", callId: "a", name: "find", text: "Found" },
      user("So?"),
    ];
    for (const tools of [[{ ...tool("find"), description: "" }], []]) await ask(model, { messages, tools });
    for (const request of server.requests) expect(request.messages[2].text).toContain("Found");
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
    await ask(model, { tools, messages: [user("Hi"), message, ...results.toReversed()] });
    expect(server.requests[1].messages[1].calls.map(({ name }) => name)).toEqual(server.requests[0].tools);
    const signs = !url.includes("chat/completions");
    expect(JSON.stringify(server.requests[1].wire.body).includes(SIGNATURE)).toBe(signs);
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
    const heard = server.requests[0].messages.flatMap(({ text }) => text.split("\n\n"));
    expect(heard).toEqual(["(no text)", "cut \ufffd", "Yes", "(no text)"]);
    expect(JSON.stringify(server.requests[0].wire.body)).not.toContain("theirs");
  });

  test.each(["reset", "end", "error"])("a stream that stops mid-way (%s) is an error", async (cutBy) => {
    server.script({ chunks: ["One", "Two"], cutAfter: 1, cutBy });
    await expect(ask(model)).rejects.toMatchObject({ retryable: true });
  });

  test.each([
    [{ status: 400 }, { kind: "invalid_request" }],
    [{ status: 401 }, { kind: "key_refused" }],
    [{ status: 400, error: "prompt is too long: 210000 tokens" }, { kind: "context_overflow" }],
    [{ status: 429, error: "insufficient_quota" }, { kind: "out_of_quota" }],
    [
      { status: 429, retryAfter: 7 },
      { kind: "throttled", retryAfterMs: 7000 },
    ],
    [{ status: 503 }, { kind: "no_answer", retryAfterMs: undefined }],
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

test("marks the prompt and the history for caching where the provider needs marks", async () => {
  server.reply = { chunks: ["Hi"] };
  await ask({ provider: "anthropic-claude", id: "claude-sonnet-4-5" });
  await ask({ provider: "aws-bedrock", id: "anthropic.claude-sonnet-4-5" });
  await ask({ provider: "aws-bedrock", id: "meta.llama3" });
  const [anthropic, claude, llama] = server.requests.map(({ wire }) => wire.body);
  const mark = { cache_control: { type: "ephemeral" } };
  expect(anthropic).toMatchObject({ system: [mark], messages: [{ content: [mark] }] });
  const point = [{ text: expect.any(String) }, { cachePoint: { type: "default" } }];
  expect(claude).toMatchObject({ system: point, messages: [{ content: point }] });
  expect(JSON.stringify(llama)).not.toContain("cachePoint");
});

test.each([
  ["anthropic-claude", "claude-3-haiku-20240307", { max_tokens: 4096, temperature: 0 }],
  ["anthropic-claude", "claude-haiku-4-5", { max_tokens: 64_000, thinking: { type: "enabled" } }],
  ["anthropic-claude", "claude-sonnet-4-6", { max_tokens: 128_000, thinking: { type: "adaptive" } }],
  ["anthropic-claude", "claude-sonnet-4-20250514", { thinking: { type: "enabled", budget_tokens: 1024 } }],
  [
    "anthropic-claude",
    "claude-opus-4-7",
    { thinking: { type: "adaptive", display: "summarized" }, output_config: { effort: "low" } },
  ],
  ["aws-bedrock", "anthropic.claude-opus-4-5", { additionalModelRequestFields: { thinking: { type: "enabled" } } }],
  ["openai", "o3", { reasoning_effort: "low" }],
  ["openai", "gpt-5", { reasoning: { effort: "low" }, store: false }],
  ["google-gemini", "gemini-2.5-flash", { generationConfig: { thinkingConfig: { thinkingBudget: 1024 } } }],
  ["google-gemini", "gemini-3-pro", { generationConfig: { thinkingConfig: { thinkingLevel: "LOW" } } }],
])("asks %s %s for reasoning in its own terms", async (provider, id, body) => {
  server.script({ chunks: ["Hi"] });
  await ask({ provider, id }, { options: { reasoningEffort: "low" } });
  expect(server.requests[0].wire.body).toMatchObject(body);
});

test("a model that refuses a temperature is asked without one, from then on", async () => {
  const refusal = { status: 400, error: "Unsupported value: 'temperature' does not support 0 with this model." };
  server.script(refusal, { chunks: ["Hi"] }, refusal);
  const model = { provider: "azure-openai", id: "production" };
  expect((await ask(model)).message.text).toBe("Hi");
  await expect(ask(model)).rejects.toMatchObject({ kind: "invalid_request" });
  expect(server.requests.map(({ wire }) => wire.body.temperature)).toEqual([0, undefined, undefined]);
});

const SETTINGS = { topP: 0.5, stop: ["END"], seed: 7, frequencyPenalty: 1 };

test.each([
  ["openai", "gpt-4.1", { top_p: 0.5, stop: ["END"], seed: 7, frequency_penalty: 1 }, undefined],
  ["azure-openai", "chat", { top_p: 0.5 }, ["seed", "frequencyPenalty", "stop"]],
  ["openai", "o3", { seed: 7 }, ["topP", "frequencyPenalty", "stop"]],
  [
    "aws-bedrock",
    "meta.llama3",
    { inferenceConfig: { topP: 0.5, stopSequences: ["END"] } },
    ["seed", "frequencyPenalty"],
  ],
  [
    "google-gemini",
    "gemini-2.5-flash",
    { generationConfig: { topP: 0.5, stopSequences: ["END"], seed: 7 } },
    undefined,
  ],
])("sends %s %s the settings of a client that it takes, and names the others", async (provider, id, body, unsent) => {
  server.script({ chunks: ["Hi"] });
  const reply = await ask({ provider, id }, { options: { ...SETTINGS, optional: Object.keys(SETTINGS) } });
  expect(server.requests[0].wire.body).toMatchObject(body);
  expect(server.requests[0].wire.text).not.toContain("temperature");
  expect(reply.unsent).toEqual(unsent);
});

test("a client's value that a provider refuses is left out of that call, and of nobody else's", async () => {
  server.script({ status: 400, error: "temperature: range: 0..1" }, { chunks: ["Hi"] }, { chunks: ["Hi"] });
  const model = { provider: "anthropic-claude", id: "claude-sonnet-4-5" };
  const reply = await ask(model, { options: { temperature: 1.5, optional: ["temperature"] } });
  expect(reply.unsent).toEqual(["temperature"]);
  await ask(model, { options: { temperature: 0.2 } });
  expect(server.requests.map(({ wire }) => wire.body.temperature)).toEqual([1.5, 0, 0.2]);
});

test("knows for how long a provider throttles a model", async () => {
  const model = { provider: "openai", id: "busy" };
  server.script({ status: 429, retryAfter: new Date(Date.now() + 3_600_000).toUTCString() });
  await expect(ask(model)).rejects.toMatchObject({ kind: "throttled" });
  expect(shared.throttledSeconds(model)).toBeGreaterThan(3400);
  expect(shared.throttledSeconds({ ...model, id: "calm" })).toBe(0);
});

test("a model that hangs times out", async () => {
  server.script({ chunks: ["One"], holdAfter: 0 });
  const impatient = open({ ...server.env, HARNESS_ENGINE_MODEL_IDLE_SECONDS: "0.1" });
  await expect(ask(openai, {}, impatient)).rejects.toMatchObject({
    kind: "no_answer",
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

test("a session token that Bedrock quotes stays out of the error", async () => {
  server.script({ status: 403, error: "The canonical request was\nx-amz-security-token:from-the-chain\n" });
  const error = await ask({ provider: "aws-bedrock", id: "m" }).catch((failure) => failure);
  expect(error.message).toContain("x-amz-security-token:[redacted]");
});

async function listening(handler?) {
  const other = createServer(handler);
  await once(other.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => other.close().closeAllConnections());
  return Object.assign(other, { host: `127.0.0.1:${other.address().port}` });
}

test("an https provider is reached through HTTPS_PROXY", async () => {
  const [proxy, provider] = [await listening(), await listening()];
  const tunnels = [];
  proxy.on("connect", (request, socket) => tunnels.push(request.url) && socket.end("HTTP/1.1 403 No\r\n\r\n"));
  const proxied = open({ OPENAI_BASE_URL: `https://${provider.host}`, HTTPS_PROXY: `http://${proxy.host}` });
  await expect(ask(openai, {}, proxied)).rejects.toThrow("403");
  expect(new Set(tunnels)).toEqual(new Set([provider.host]));
});

/** What a server that only imitates OpenAI makes of a call, if this is its whole response. */
async function imitation(body, type = "text/event-stream") {
  const { host } = await listening((_, response) => response.writeHead(200, { "content-type": type }).end(body));
  return ask(openai, {}, open({ OPENAI_BASE_URL: `http://${host}` }));
}
const chunks = (...deltas) =>
  deltas.map((delta) => `data: ${JSON.stringify({ choices: [{ delta }] })}\r\n\r\n`).join("");

test("reads calls that share an index or lack an id, between comments and with CRLF", async () => {
  const call = (id, json) => ({ tool_calls: [{ index: 0, id, function: { name: "t", arguments: json } }] });
  const { message, usage } = await imitation(
    `: busy\r\n\r\n${chunks(call(null, '{"a":1}'), call("b", '{"b":2}'))}data: [DONE]\r\n\r\n`,
  );
  expect(message.calls).toMatchObject([
    { id: expect.stringMatching(/^call_/), args: { a: 1 } },
    { id: "b", args: { b: 2 } },
  ]);
  expect(usage).toEqual({});
});

test.each([
  ["<html>Sign in</html>", "text/html", "answered 200: <html>Sign in"],
  ["data: {oops\n\n", undefined, "Unreadable event"],
  [chunks({ content: { text: "Hi" } }), undefined, "not text"],
])("%j is a lasting failure", async (body, type, reason) => {
  await expect(imitation(body, type)).rejects.toMatchObject({
    kind: "unreadable",
    message: expect.stringContaining(reason),
  });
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
  const twice = [user('call notes.add {"text": "tea"}, then call notes.add {"text": "milk"}')];
  for (const expected of [[{ args: { text: "tea" } }], [{ args: { text: "milk" } }]]) {
    const { message } = await ask(model, { tools, messages: twice });
    expect(message.calls).toMatchObject(expected);
    twice.push(message, { role: "tool", callId: message.calls[0].id, name: "notes.add", text: "Added" });
  }
  expect((await ask(model, { tools, messages: twice })).message.text).toContain('answered: "Added"');
  expect(defaultModel(parseSettings({ ANTHROPIC_API_KEY: "dummy" })).provider).toBe("anthropic-claude");
});

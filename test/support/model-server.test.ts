// The stand-in is only worth testing against if each provider's own client takes it for the real thing.
// Bedrock's is not here, because the gateway itself calls Bedrock through it.
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import Groq from "groq-sdk";
import OpenAI, { AzureOpenAI } from "openai";
import { afterAll, beforeEach, expect, test } from "vitest";
import { startModelServer } from "./model-server.ts";

const server = await startModelServer();
afterAll(() => server.close());
beforeEach(() => server.reset());

const reply = { reasoning: ["Hm."], chunks: ["Hel", "lo"], calls: [{ id: "c1", name: "find", args: { q: "x" } }] };
const hello = [{ role: "user", content: "Hi" }] as const;
const openai = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "dummy", maxRetries: 0 });
const anthropic = new Anthropic({ baseURL: server.url, apiKey: "dummy", authToken: null, maxRetries: 0 });

test("OpenAI's client reads chat completions, streamed and whole", async () => {
  server.reply = reply;
  const request = { model: "m", messages: [...hello] };
  const streamed = await openai.chat.completions.stream(request).finalChatCompletion();
  for (const { choices, usage } of [streamed, await openai.chat.completions.create(request)]) {
    expect(choices[0].message).toMatchObject({
      content: "Hello",
      tool_calls: [{ id: "c1", function: { name: "find", arguments: '{"q":"x"}' } }],
    });
    expect(usage.total_tokens).toBe(15);
  }
  expect(server.requests[0]).toEqual({ model: "m", system: "", messages: [{ role: "user", text: "Hi" }], tools: [] });
});

test("Anthropic's client reads messages, streamed and whole", async () => {
  server.reply = reply;
  const request = { model: "m", max_tokens: 100, messages: [...hello] };
  const content = [
    { type: "text", text: "Hello" },
    { type: "tool_use", id: "c1", name: "find", input: { q: "x" } },
  ];
  expect(await anthropic.messages.stream(request).finalMessage()).toMatchObject({
    content: [{ type: "thinking", thinking: "Hm." }, ...content],
    stop_reason: "tool_use",
  });
  expect((await anthropic.messages.create(request)).content).toEqual(content);
});

test("OpenAI's client reads the Responses API", async () => {
  server.reply = reply;
  const response = await openai.responses.stream({ model: "m", input: [...hello] }).finalResponse();
  expect(response.output).toMatchObject([
    { type: "reasoning", summary: [{ text: "Hm." }] },
    { type: "message", content: [{ text: "Hello" }] },
    { type: "function_call", call_id: "c1", arguments: '{"q":"x"}' },
  ]);
});

test.each([
  [
    "/openai/deployments/m/chat/completions?api-version=v",
    () => new AzureOpenAI({ baseURL: `${server.url}/openai`, apiKey: "dummy", apiVersion: "v" }),
  ],
  ["/openai/v1/chat/completions", () => new Groq({ baseURL: server.url, apiKey: "dummy" })],
])("the clients of Azure and Groq read %s", async (url, client) => {
  server.reply = reply;
  let text = "";
  for await (const chunk of await client().chat.completions.create({
    model: "m",
    messages: [...hello],
    stream: true,
  })) {
    text += chunk.choices[0]?.delta.content ?? "";
  }
  expect([text, server.requests[0].wire.url]).toEqual(["Hello", url]);
});

test.each([
  [false, "/v1beta/models/m:streamGenerateContent?alt=sse"],
  [true, "/v1beta1/publishers/google/models/m:streamGenerateContent?alt=sse"],
])("Google's client reads generateContent (Vertex AI: %s)", async (vertexai, url) => {
  server.reply = reply;
  const google = new GoogleGenAI({ vertexai, apiKey: "dummy", httpOptions: { baseUrl: server.url } });
  const tools = [
    { functionDeclarations: [{ name: "find", parametersJsonSchema: { type: "object", properties: {} } }] },
  ];
  const request = { model: "m", contents: "Hi", config: { systemInstruction: "Be brief.", tools } };
  const parts = [];
  for await (const chunk of await google.models.generateContentStream(request))
    parts.push(...chunk.candidates[0].content.parts);
  expect(parts).toMatchObject([{ thought: true }, { text: "Hel" }, { text: "lo" }, { functionCall: reply.calls[0] }]);
  expect(server.requests).toEqual([
    { model: "m", system: "Be brief.", messages: [{ role: "user", text: "Hi" }], tools: ["find"] },
  ]);
  expect(server.requests[0].wire.url).toBe(url);
});

test.each([
  ["a call that the script does not have", {}],
  ["text blocks must not be blank", { messages: [{ role: "user", content: " " }] }],
  ["invalid tool name a.b", { tools: [{ name: "a.b", input_schema: { type: "object", properties: {} } }] }],
  ["the schema of t must be a plain object", { tools: [{ name: "t", input_schema: { oneOf: [] } }] }],
  [
    "call c1 has no result",
    {
      messages: [
        ...hello,
        { role: "assistant", content: [{ type: "tool_use", id: "c1", name: "t", input: {} }] },
        ...hello,
      ],
    },
  ],
])("refuses: %s", async (reason, change) => {
  const request = { model: "m", max_tokens: 100, messages: [...hello], ...change };
  await expect(anthropic.messages.create(request)).rejects.toBeInstanceOf(Anthropic.BadRequestError);
  expect(server.refused).toEqual([reason]);
});

// The stand-in is only worth testing against if each provider's own client takes it for the real thing.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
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

import { Ajv2020 } from "ajv/dist/2020.js";
import { zodResponseFormat, zodTextFormat } from "openai/helpers/zod";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { z } from "zod";
import { piiScreen } from "../../../src/models/policies/pii.ts";
import { startModelServer } from "../../support/model-server.ts";
import { eventsIn, PROGRAMS, SCHEMA, stage } from "./stage.ts";

let model;
beforeAll(async () => {
  model = await startModelServer();
});
beforeEach(() => {
  model.reset();
  model.reply = { chunks: ["Hello."] };
});
afterAll(() => model.close());

const messages = [{ role: "user", content: "Hi" }];
const sent = () => model.requests.at(-1).wire;
const NATIVE = [
  ["chat", "openai"],
  ["responses", "openai"],
  ["messages", "anthropic-claude"],
];
const TRANSLATED = [
  ["chat", "anthropic-claude"],
  ["responses", "anthropic-claude"],
  ["messages", "openai"],
];

async function refusalOf(answer) {
  const response = await answer;
  return `${response.status} ${(await response.json()).error.message}`;
}

describe("a request in the provider's own format", () => {
  test("passes whole, with only the model and the key changed", async () => {
    const { post } = await stage(model.env, "anthropic-claude");
    const body =
      '{"model":"asked","max_tokens":9,"new_field":{"id":1311768467463790321},"stream":true,"messages":[{"role":"user",' +
      '"content":[{"type":"text","text":"Hi","cache_control":{"type":"ephemeral","ttl":"1h"}}]}]}';
    const headers = { "anthropic-beta": "a,b", "x-api-key": "own", authorization: "Bearer own", "x-proxy-target": "b" };
    expect(await (await post("/v1/messages?beta=true", body, headers)).text()).toContain("Hello.");
    expect(sent()).toMatchObject({
      url: "/v1/messages?beta=true",
      text: body.replace("asked", "test-model"),
      headers: { "anthropic-beta": "a,b", "x-api-key": "dummy-anthropic-key" },
    });
    expect(Object.keys(sent().headers).filter((name) => /authorization|proxy/.test(name))).toEqual([]);
  });

  test("keeps every digit of a call's arguments, also in a replay", async () => {
    const { post } = await stage(model.env, "anthropic-claude");
    model.script({ calls: [{ name: "refund", args: '{"id":1311768467463790321}' }] });
    for (const _ of ["live", "replayed"]) {
      const response = await post("/v1/messages", { max_tokens: 9, messages, stream: true });
      expect(await response.text()).toContain("1311768467463790321");
    }
  });

  test("has its usage counted, though the stream did not ask for it", async () => {
    const { post, recorded } = await stage(model.env, "openai");
    const text = await (await post("/v1/chat/completions", { messages, stream: true })).text();
    expect(sent().body.stream_options).toEqual({ include_usage: true });
    expect(text).not.toContain("usage");
    expect(recorded()[0].usage.input_tokens).toBe(10);

    model.script({ status: 400, error: "Unknown field: stream_options" });
    const asked = { messages, stream: true, seed: 1 };
    expect(await (await post("/v1/chat/completions", asked)).text()).toContain("Hello.");
    expect(sent().body).toEqual({ ...asked, model: "test-model" });

    const counted = await post("/v1/chat/completions", { ...asked, stream_options: { include_usage: true } });
    expect(eventsIn(await counted.text()).at(-1).usage.total_tokens).toBe(15);
  });

  test("goes to the model that `program.models` names", async () => {
    const models = { small: "mini", other: { provider: "Azure_OpenAI", id: "deployed" } };
    const { openai, anthropic } = await stage(model.env, "openai", { program: { models } });
    for (const name of ["small", "other", "constructor"])
      await openai.chat.completions.create({ model: name, messages });
    expect(model.requests.map((request) => request.model)).toEqual(["mini", "deployed", "test-model"]);
    expect(model.requests[1].wire.url).toContain("/deployments/deployed/");
    for (const client of [openai, anthropic]) {
      expect((await client.models.list()).data.map(({ id }) => id)).toEqual(["test-model", "small", "other"]);
      expect((await client.models.retrieve("a/b")).id).toBe("a/b");
    }
  });

  test("loses the tools that the provider would run, unless the agent allows them", async () => {
    const own = { name: "refund", input_schema: SCHEMA };
    const search = { type: "web_search_20260209", name: "web_search", input_schema: SCHEMA };
    const mcp_servers = [{ type: "url", url: "https://mcp.example.com", name: "shop" }];
    const request = {
      max_tokens: 9,
      messages,
      tools: [own, search],
      tool_choice: { type: "tool", name: "web_search" },
    };
    const strict = await stage(model.env, "anthropic-claude");
    await strict.post("/v1/messages", { ...request, mcp_servers, fallbacks: [{ model: "dear" }] });
    expect(sent().body).toEqual({ model: "test-model", max_tokens: 9, messages, tools: [own] });
    expect(strict.host.warnings.join()).toMatch(/'web_search'.*program.provider_tools.*'mcp'.*fallbacks/);

    const lenient = await stage(model.env, "anthropic-claude", { program: { provider_tools: ["web_search"] } });
    await lenient.post("/v1/messages", request);
    expect([sent().body.tools, lenient.host.warnings]).toEqual([[own, search], []]);

    const { post, host } = await stage(model.env, "openai");
    const exec = { type: "namespace", name: "functions", tools: [{ type: "custom", name: "exec" }] };
    const hosted = [{ type: "mcp" }, { type: "shell", environment: { type: "container_auto" } }];
    const input = [{ type: "additional_tools", role: "developer", tools: [exec, ...hosted] }, ...messages];
    await post("/v1/responses", { input, tools: [{ type: "code_interpreter" }], tool_choice: "required" });
    expect(sent().body).toEqual({ model: "test-model", input: [{ ...input[0], tools: [exec] }, ...messages] });
    expect(host.exchanges[0].tools.map(({ name }) => name)).toEqual(["exec"]);
  });

  test("may name only what its own conversation has stored", async () => {
    const [mine, theirs] = [
      await stage(model.env, "openai", { program: { provider_tools: ["file_search"] } }),
      await stage(model.env, "openai"),
    ];
    const { id, output } = await theirs.openai.responses.create({ input: "Hi" });
    await theirs.openai.responses.create({ input: "And?", previous_response_id: id });
    const content = [{ type: "input_file", file_id: "file-1" }];
    for (const [field, request] of [
      ["previous_response_id", { previous_response_id: id }],
      ["conversation", { conversation: { id: "conv_1" } }],
      ["prompt", { prompt: { id: "pmpt_1" } }],
      ["item_reference", { input: [{ id: output[0].id }] }],
      ["reasoning", { input: [{ type: "reasoning", id: "rs_1", summary: [] }] }],
      ["file_id", { input: [{ role: "user", content }] }],
      ["vector_store_ids", { tools: [{ type: "file_search", vector_store_ids: ["vs_1"] }] }],
    ]) {
      expect(await refusalOf(mine.post("/v1/responses", request))).toMatch(`400 \`${field}\` names`);
    }
    expect(model.requests).toHaveLength(2);

    // An argument of the program's own tool is no id of the provider's, and gives no right to one.
    const { post } = await stage(model.env, "anthropic-claude");
    model.script({ calls: [{ id: "call_1", name: "open", args: { container: "container_1" } }] });
    const reply = await (await post("/v1/messages", { max_tokens: 9, messages })).json();
    const result = { role: "user", content: [{ type: "tool_result", tool_use_id: "call_1", content: "Done." }] };
    const next = { max_tokens: 9, messages: [...messages, { role: "assistant", content: reply.content }, result] };
    expect((await post("/v1/messages", next)).status).toBe(200);
    expect(await refusalOf(post("/v1/messages", { ...next, container: "container_1" }))).toMatch("400 `container`");
  });
});

describe.each([...NATIVE, ...TRANSLATED])("%s on %s", (api, provider) => {
  test("PII rules apply to the user's messages", async () => {
    const program = await stage(model.env, provider);
    const ruled = (strategy) =>
      piiScreen({ features: { middleware: [{ type: "pii", enabled: true, params: { strategy } }] } });
    program.host.screen = ruled("redact");
    await PROGRAMS[api](program, [{ role: "user", content: "I am ann@example.com" }]);
    expect(model.requests[0].messages[0].text).toBe("I am [REDACTED_EMAIL]");
    program.host.screen = ruled("block");
    const content = [{ type: api === "responses" ? "input_text" : "text", text: "bo@example.com" }];
    await expect(PROGRAMS[api](program, [{ role: "user", content }])).rejects.toMatchObject({ status: 422 });
  });

  test("a provider's error keeps its status and Retry-After, and loses the key", async () => {
    const program = await stage(model.env, provider);
    model.script({ status: 429, retryAfter: 7, error: `Slow down, dummy-${provider.split("-")[0]}-key` });
    const error = await PROGRAMS[api](program, [...messages], () => {}).catch((thrown) => thrown);
    expect([error.status, error.headers.get("retry-after")]).toEqual([429, "7"]);
    expect(error.message).toContain("Slow down, [redacted]");
  });

  test("a reply that breaks off, stalls or is too long fails, and is not recorded", async () => {
    const program = await stage({ ...model.env, HARNESS_ENGINE_MAX_REPLY_CHARACTERS: "1000" }, provider);
    const chunks = ["One ", "two"];
    model.script(...["reset", "end", "error"].map((cutBy) => ({ chunks, cutAfter: 1, cutBy })), {
      chunks: ["x".repeat(1001)],
    });
    for (const words of [/No answer/, /No answer/, /had an error|Overloaded/, /MAX_REPLY_CHARACTERS/]) {
      await expect(PROGRAMS[api](program, [...messages], () => {})).rejects.toThrow(words);
    }
    expect(program.recorded()).toEqual([]);
    const impatient = await stage({ ...model.env, HARNESS_ENGINE_MODEL_IDLE_SECONDS: "0.1" }, provider);
    model.script({ chunks, holdAfter: 1 });
    await expect(PROGRAMS[api](impatient, [...messages], () => {})).rejects.toThrow("No answer");
  });
});

test("a program that hangs up ends the provider's call", async () => {
  const { openai } = await stage(model.env, "openai");
  model.script({ chunks: ["One ", "two"], holdAfter: 1 });
  for await (const _ of await openai.chat.completions.create({ messages, stream: true })) break;
  await expect.poll(() => sent().closed).toBe(true);
});

describe("translation", () => {
  test.each([
    ["/v1/chat/completions", { messages, logit_bias: { 1: 2 } }, "`logit_bias`"],
    ["/v1/chat/completions", { messages, n: 2 }, "`n` of 2"],
    ["/v1/chat/completions", { messages: [{ role: "user", content: [{ type: "input_audio" }] }] }, '"input_audio"'],
    ["/v1/responses", { input: "Hi", tools: [{ type: "custom", name: "exec" }] }, '`tools.0.type` of "custom"'],
    ["/v1/responses", { input: [{ type: "reasoning", encrypted_content: "x" }] }, '"reasoning"'],
    ["/v1/messages", { messages, thinking: { type: "adaptive" } }, '`thinking.type` of "adaptive"'],
    [
      "/v1/messages",
      {
        messages: [
          { role: "user", content: [{ type: "image", source: { type: "url", url: "https://example.com/a" } }] },
        ],
      },
      "image/jpeg",
    ],
    ["/v1/embeddings", { input: "Hi" }, "/v1/embeddings"],
  ])("refuses by name what is not plain: %s %j", async (path, body, name) => {
    const { post, host } = await stage({}, "scripted");
    const refusal = await refusalOf(post(path, body));
    expect(refusal).toMatch(/^400 /);
    expect(refusal).toContain(name);
    expect(host.warnings.join()).toContain(name);
  });

  const hello = [{ role: "user", content: "Hi" }];
  test.each([
    // Pydantic AI sends this unasked.
    ["/v1/responses", { input: "Hi", reasoning: { context: "all_turns" }, include: ["reasoning.encrypted_content"] }],
    ["/v1/responses", { input: "Hi", reasoning: { mode: "standard" }, service_tier: "auto" }],
    ["/v1/chat/completions", { messages: hello, prompt_cache_options: { ttl: "30m" }, service_tier: "default" }],
    ["/v1/messages", { messages: hello, service_tier: "auto" }],
  ])("takes what has no bearing on the answer: %s %j", async (path, body) => {
    const { post, host } = await stage({}, "scripted");
    expect(await (await post(path, body)).text()).toContain("You said");
    expect(host.warnings).toEqual([]);
  });

  test.each([
    ["/v1/responses", { input: "Hi", text: { verbosity: "low" } }],
    ["/v1/chat/completions", { messages: hello, verbosity: "low" }],
  ])("leaves `verbosity` out, and says who may have set it: %s", async (path, body) => {
    const { post, host } = await stage({}, "scripted");
    expect(await (await post(path, body)).text()).toContain("You said");
    expect(host.warnings).toEqual([expect.stringMatching(/`verbosity` was not passed on.*Agents SDK/)]);
  });

  const schema = { type: "object", properties: { ok: { type: "boolean" } } };
  const function_ = { name: "refund" };
  test.each([
    ["openai", { tool_choice: { function: function_ }, response_format: { json_schema: { schema } } }],
    ["azure-openai", { tool_choice: { type: "function", ...function_ }, text: { format: { schema } } }],
    ["anthropic-claude", { tool_choice: { type: "tool", ...function_ }, output_config: { format: { schema } } }],
    [
      "google-gemini",
      {
        toolConfig: { functionCallingConfig: { allowedFunctionNames: ["refund"] } },
        generationConfig: { responseJsonSchema: schema },
      },
    ],
    [
      "aws-bedrock",
      {
        toolConfig: { toolChoice: { tool: function_ } },
        outputConfig: { textFormat: { structure: { jsonSchema: { schema: JSON.stringify(schema) } } } },
      },
    ],
  ])("gives %s the prompt, an image, the tool choice and the schema", async (provider, expected) => {
    const { openai, anthropic } = await stage(model.env, provider);
    const text = { type: "text", text: "Look" };
    if (provider === "anthropic-claude") {
      await openai.chat.completions.create({
        messages: [
          { role: "developer", content: "Be brief." },
          { role: "user", content: [text, { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } }] },
        ],
        tools: [{ type: "function", function: { ...function_, parameters: SCHEMA } }],
        tool_choice: { type: "function", function: function_ },
        response_format: { type: "json_schema", json_schema: { name: "verdict", schema } },
      });
    } else {
      await anthropic.messages.create({
        model: "asked",
        max_tokens: 9,
        system: "Be brief.",
        messages: [
          {
            role: "user",
            content: [text, { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } }],
          },
        ],
        tools: [{ ...function_, input_schema: SCHEMA }],
        tool_choice: { type: "tool", ...function_ },
        output_config: { format: { type: "json_schema", schema } },
      });
    }
    expect(model.requests[0]).toMatchObject({
      system: "Be brief.",
      messages: [{ text: "Look", files: ["image/png"] }],
    });
    expect(sent().body).toMatchObject(expected);
  });

  test("serves the Responses API on a server that lacks it", async () => {
    const { openai } = await stage(model.env, "openai");
    model.script({ status: 404, error: "Not Found" });
    for (const input of ["Hi", "Again"]) expect((await openai.responses.create({ input })).output_text).toBe("Hello.");
    expect(model.requests.map(({ wire }) => wire.format)).toEqual([
      "openai-responses",
      "chat-completions",
      "chat-completions",
    ]);
  });

  test("the scripted model calls tools, and answers a schema with a value that fits", async () => {
    const program = await stage({}, "scripted");
    const { openai, anthropic } = program;
    const { calls } = await PROGRAMS.responses(
      program,
      [{ role: "user", content: 'call refund {"amount": 5}' }],
      () => {},
    );
    expect(calls).toMatchObject([{ name: "refund", args: { amount: 5 } }]);

    const Tree = z.object({
      kind: z.enum(["a", "b"]),
      score: z.number().gt(0).lt(1),
      count: z.int().min(7).multipleOf(5),
      note: z.string().max(5).nullable(),
      get children() {
        return z.array(Tree);
      },
    });
    const Flat = Tree.omit({ children: true });
    const completion = await openai.chat.completions.parse({
      messages,
      response_format: zodResponseFormat(Flat, "flat"),
    });
    expect(completion.choices[0].message.parsed).toMatchObject({ kind: "a", count: 10 });
    const response = await openai.responses.parse({ input: "Hi", text: { format: zodTextFormat(Flat, "flat") } });
    expect(response.output_parsed).toMatchObject({ kind: "a" });

    const input_schema = z.toJSONSchema(Tree);
    const tools = [
      { name: "refund", input_schema: SCHEMA },
      { name: "final_result", input_schema },
    ];
    const { content } = await anthropic.messages.create({
      model: "asked",
      max_tokens: 999,
      messages,
      tools,
      tool_choice: { type: "any" },
    });
    expect(content).toMatchObject([{ name: "final_result" }]);
    expect(new Ajv2020().validate(input_schema, content[0].input)).toBe(true);
  });
});

describe("other routes", () => {
  test("embeddings are counted and recorded", async () => {
    const program = { models: { embed: { provider: "openai", id: "embedder" } } };
    const { openai, recorded } = await stage(model.env, "anthropic-claude", { program });
    const answer = { data: [{ embedding: [0.5] }], usage: { prompt_tokens: 3 } };
    const embed = () => openai.embeddings.create({ model: "embed", input: "Hi", encoding_format: "float" });
    model.routes["/v1/embeddings"] = answer;
    expect(await embed()).toEqual(answer);
    model.routes = {};
    expect(await embed()).toEqual(answer);
    expect(recorded()).toMatchObject([{ usage: { input_tokens: 3 }, model: { id: "embedder" } }]);
  });

  test("tokens are counted by the provider, or else estimated", async () => {
    const { anthropic } = await stage(model.env, "anthropic-claude");
    const count = async () => (await anthropic.messages.countTokens({ model: "asked", messages })).input_tokens;
    expect(await count()).toBeGreaterThan(5);
    model.routes["/v1/messages/count_tokens"] = { input_tokens: 2 };
    expect(await count()).toBe(2);
  });

  test("anything else, and bad input, is refused in the API's own form", async () => {
    const { openai, anthropic, post } = await stage({ ...model.env, HARNESS_ENGINE_MAX_BODY_BYTES: "2000" }, "openai");
    await expect(openai.files.list()).rejects.toMatchObject({
      status: 404,
      code: "unsupported_request",
      message: expect.stringContaining("GET /v1/files"),
    });
    await expect(anthropic.messages.batches.create({ requests: [] })).rejects.toMatchObject({
      error: { type: "error", error: { type: "not_found_error" } },
    });
    for (const [body, refusal] of [
      ["{", "400 The request is not JSON"],
      ["[]", "400 The request must be a JSON object"],
      ["[".repeat(100), "400 The request is nested"],
      [{ messages: [null] }, "400 `messages` must be a list"],
      [{ messages, tools: { type: "mcp" } }, "400 `tools` must be a list"],
      [{ messages, user: "x".repeat(2000) }, "413 The request is larger"],
    ]) {
      expect(await refusalOf(post("/v1/chat/completions", body))).toMatch(refusal);
    }
    expect(model.requests).toEqual([]);
  });
});

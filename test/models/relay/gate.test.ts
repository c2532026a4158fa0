import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../../../src/common/deferred.ts";
import { EngineError } from "../../../src/common/errors.ts";
import { startModelServer } from "../../support/model-server.ts";
import { eventsIn, framesOf, PROGRAMS, REFUSAL, SCHEMA, stage } from "./stage.ts";

let model;
beforeAll(async () => {
  model = await startModelServer();
});
afterEach(() => {
  const refused = [...model.refused];
  model.reset();
  expect(refused).toEqual([]);
});
afterAll(() => model.close());

const refund = { id: "call_refund", name: "refund", args: { amount: 900 } };
const lookup = { id: "call_lookup", name: "lookup", args: { amount: 1 } };
const said = (text) => ({ role: "user", content: text });
const refuseRefunds = ({ name }) => (name === "refund" ? { refusal: REFUSAL } : {});
const lastSeen = () => model.requests.at(-1).messages;
const refusedRefund = [
  { role: "assistant", text: "Refunding.", calls: [refund] },
  { role: "tool", text: REFUSAL.text, callId: refund.id },
];

const PAIRS = [
  ["chat", "openai"],
  ["responses", "openai"],
  ["messages", "anthropic-claude"],
  ["chat", "anthropic-claude"],
  ["responses", "anthropic-claude"],
  ["messages", "openai"],
];

describe.each(
  PAIRS.flatMap((pair) => [
    [...pair, "whole"],
    [...pair, "streamed"],
  ]),
)("%s on %s, %s", (api, provider, mode) => {
  const step = (program, history) => PROGRAMS[api](program, history, mode === "streamed" ? () => {} : undefined);

  test("an approved call reaches the program, and an edit rewrites it", async () => {
    const program = await stage(model.env, provider);
    program.host.rule = ({ name }) => (name === "refund" ? { args: { amount: 9 } } : {});
    model.script({ chunks: ["One ", "moment."], calls: [refund, lookup] }, { chunks: ["Paid."] });
    const history = [said("Refund me")];
    const calls = [{ ...refund, args: { amount: 9 } }, lookup];
    expect(await step(program, history)).toEqual({ text: "One moment.", calls, goesOn: true });
    expect(await step(program, history)).toEqual({ text: "Paid.", calls: [], goesOn: false });

    expect(model.requests.map((request) => request.model)).toEqual(["test-model", "test-model"]);
    expect(program.recorded()[0]).toMatchObject({
      text: "One moment.",
      calls: [refund, lookup],
      usage: { input_tokens: 10, cached_input_tokens: 4, output_tokens: 5 },
    });
    expect(JSON.stringify(program.recorded()[0].rest)).not.toMatch(/moment|refund|amount/);
    expect(program.host.exchanges[1]).toMatchObject({
      tools: [{ name: "refund", inputSchema: SCHEMA }, { name: "lookup" }],
      results: [
        { callId: refund.id, text: "Done." },
        { callId: lookup.id, text: "Done." },
      ],
    });
  });

  test("a refused call is hidden from the program, and stays in the model's history", async () => {
    const program = await stage(model.env, provider);
    program.host.rule = refuseRefunds;
    model.script({ chunks: ["Both."], calls: [refund, lookup] }, { chunks: ["Only looked."] });
    const history = [said("Refund me")];
    expect((await step(program, history)).calls).toEqual([lookup]);
    await step(program, history);
    expect(lastSeen().slice(1)).toEqual([
      { role: "assistant", text: "Both.", calls: [refund, lookup] },
      refusedRefund[1],
      { role: "tool", text: "Done.", callId: lookup.id },
    ]);
  });

  test("if no call is left, the model's next reply goes on in the same response, and a replay repeats it", async () => {
    const program = await stage(model.env, provider);
    program.host.rule = refuseRefunds;
    const spaced = { ...lookup, args: '{"amount": 1}' };
    model.script(
      { chunks: ["Refunding."], calls: [refund] },
      { chunks: ["Looking."], calls: [spaced] },
      { chunks: ["No."] },
    );
    async function run() {
      const history = [said("Refund me")];
      return [await step(program, history), await step(program, history), history];
    }
    const first = await run();
    expect(first[0]).toEqual({ text: "Refunding.\n\nLooking.", calls: [lookup], goesOn: true });
    expect(model.requests[1].messages.slice(1)).toEqual(refusedRefund);
    expect(lastSeen().slice(1)).toEqual([
      ...refusedRefund,
      { role: "assistant", text: "Looking.", calls: [lookup] },
      { role: "tool", text: "Done.", callId: lookup.id },
    ]);
    expect(await run()).toEqual(first);
    expect(model.requests).toHaveLength(3);
  });

  test("a later turn that quotes only the final answer gets the refused call back", async () => {
    const program = await stage(model.env, provider);
    program.host.rule = refuseRefunds;
    model.script({ chunks: ["Refunding."], calls: [refund] }, { chunks: ["I may not.\n"] }, { chunks: ["Sorry."] });
    const answer = { role: "assistant", content: "I may not." };
    const before = [said("Sing"), answer];
    expect((await step(program, [...before, said("Refund me")])).goesOn).toBe(false);
    await step(program, [...before, said("Refund me"), answer, said("Why?")]);
    expect(lastSeen().map(({ text }) => text.trim())).toEqual([
      ...["Sing", "I may not."],
      ...["Refund me", "Refunding.", REFUSAL.text, "I may not.", "Why?"],
    ]);
  });
});

test.each(PAIRS)("%s on %s: text passes at once, and a call waits for its ruling", async (api, provider) => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const program = await stage(model.env, provider);
  const [heard, asked, ruled] = [deferred(), deferred(), deferred()];
  program.host.rule = () => {
    asked.resolve();
    return ruled.promise;
  };
  model.script({ chunks: ["One ", "moment."], holdAfter: 1, release: heard.promise, calls: [refund] });
  let wire = "";
  const tapped = async (url, request) => {
    const response = await fetch(url, request);
    const tap = new TransformStream({
      transform(chunk, controller) {
        wire += Buffer.from(chunk);
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body.pipeThrough(tap), response);
  };
  const clients = {
    openai: program.openai.withOptions({ fetch: tapped }),
    anthropic: program.anthropic.withOptions({ fetch: tapped }),
  };
  const reply = PROGRAMS[api](clients, [said("Refund me")], () => heard.resolve());
  await asked.promise;
  vi.advanceTimersByTime(10_000);
  vi.useRealTimers();
  await expect.poll(() => wire).toMatch(/^(: waiting|event: ping|event: keepalive)$/m);
  expect(wire).not.toContain(refund.id);
  ruled.resolve({ args: { amount: 9 } });
  expect((await reply).calls).toEqual([{ ...refund, args: { amount: 9 } }]);
  expect(wire).not.toContain('\\"amount\\":900');
});

test.each(PAIRS)(
  "%s on %s: the conversation goes on after a refusal that the model answered with nothing",
  async (api, provider) => {
    const program = await stage(model.env, provider);
    program.host.rule = refuseRefunds;
    model.script({ chunks: ["Refunding."], calls: [refund] }, {}, { chunks: ["Sorry."] });
    const history = [said("Refund me")];
    await PROGRAMS[api](program, history, () => {});
    await PROGRAMS[api](program, [...history, said("Well?")]);
    expect(lastSeen().slice(1)).toEqual([...refusedRefund, { role: "user", text: "Well?" }]);
  },
);

test("thinking that is bound to its history is put back exactly", async () => {
  const program = await stage(model.env, "anthropic-claude", { id: "claude-opus-5-5" });
  program.host.rule = refuseRefunds;
  const thinking = { reasoning: ["Hm."], chunks: ["Refunding."] };
  model.script({ ...thinking, calls: [refund] }, { ...thinking, calls: [lookup] }, { chunks: ["No."] });
  const history = [said("Refund me")];
  await PROGRAMS.messages(program, history, () => {});
  await PROGRAMS.messages(program, history, () => {});
  const types = model.requests[2].wire.body.messages
    .slice(1)
    .map(({ content }) => content.map(({ type }) => type).join());
  expect(types).toEqual(["thinking,text,tool_use", "tool_result", "thinking,text,tool_use", "tool_result"]);
});

test.each([false, true])("previous_response_id leads to the model's whole history (streamed: %s)", async (stream) => {
  const { openai, host } = await stage(model.env, "openai");
  host.rule = ({ name }) => (name === "refund" ? { refusal: REFUSAL } : { args: { amount: 2 } });
  const again = { ...refund, id: "call_again" };
  model.script({ chunks: ["Refunding."], calls: [refund] }, { calls: [again, lookup] }, { chunks: ["No."] });
  const request = { model: "asked", input: "Refund me", tool_choice: "required" };
  const { id } = await (stream ? openai.responses.stream(request).finalResponse() : openai.responses.create(request));
  expect(model.requests[1].wire.body.tool_choice).toBeUndefined();

  const input = [{ type: "function_call_output", call_id: lookup.id, output: "Done." }];
  await openai.responses.create({ model: "asked", previous_response_id: id, input });
  expect(lastSeen().slice(1)).toEqual([
    ...refusedRefund,
    { role: "assistant", text: "", calls: [again, lookup] },
    { role: "tool", text: REFUSAL.text, callId: again.id },
    { role: "tool", text: "Done.", callId: lookup.id },
  ]);
  expect(model.requests[2].wire.body.input.at(-1).content).toContain('changed its arguments to {"amount":2}');
});

test.each([
  [{ type: "custom_tool_call", name: "exec", input: "rm()" }, { input: "rm()" }, { input: "ls()" }, { input: "ls()" }],
  [
    { type: "shell_call", action: { commands: ["rm()"] } },
    { commands: ["rm()"] },
    { commands: ["ls"] },
    { action: { commands: ["ls"] } },
  ],
  [
    { type: "apply_patch_call", operation: { path: "rm()" } },
    { path: "rm()" },
    { path: "b" },
    { operation: { path: "b" } },
  ],
])("a call of another kind is gated too: %j", async (fields, args, edited, rewritten) => {
  const { post, host, recorded } = await stage(model.env, "openai");
  host.rule = () => ({ args: edited });
  const item = { id: "item_1", call_id: "call_1", ...fields };
  const events = framesOf(
    { type: "response.created", response: { id: "resp_x" } },
    { type: "response.output_item.added", output_index: 0, item },
    { type: "response.custom_tool_call_input.delta", output_index: 0, delta: "rm()" },
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { id: "resp_x", output: [item] } },
  );
  model.script({ events });
  for (const _ of ["live", "replayed"]) {
    const text = await (await post("/v1/responses", { input: "Hi", stream: true })).text();
    expect(text).not.toContain("rm()");
    const sent = eventsIn(text);
    expect(sent.at(-1).response.output).toEqual([{ ...item, ...rewritten }]);
    expect(sent.map((event) => event.sequence_number)).toEqual([...sent.keys()]);
  }
  expect(recorded()).toMatchObject([{ calls: [{ id: "call_1", args }], estimatedTokens: expect.any(Number) }]);
});

test("no call gets round the gate in another choice, a legacy field or a failed response", async () => {
  const { post } = await stage(model.env, "openai");
  const messages = [said("Hi")];
  const tools = [{ type: "function", function: { name: "refund", parameters: SCHEMA } }];
  for (const [field, extra] of [
    ["n", { n: 2, tools }],
    ["functions", { functions: [tools[0].function] }],
  ]) {
    const response = await post("/v1/chat/completions", { messages, ...extra });
    expect([response.status, (await response.json()).error.message]).toEqual([
      400,
      expect.stringContaining(`\`${field}\``),
    ]);
  }

  const called = { name: "refund", arguments: "{}" };
  const choices = [
    { index: 0, delta: { content: "A", function_call: called }, finish_reason: "stop" },
    {
      index: 1,
      delta: { content: "B", tool_calls: [{ index: 0, id: "call_1", function: called }] },
      finish_reason: "stop",
    },
  ];
  model.script({ events: framesOf({ id: "chatcmpl-1", choices }) });
  for (const _ of ["live", "replayed"]) {
    const text = await (await post("/v1/chat/completions", { messages, n: 2, stream: true })).text();
    expect(text).not.toContain("refund");
    expect(eventsIn(text).flatMap((chunk) => chunk.choices.flatMap(({ delta }) => delta.content ?? []))).toEqual([
      "A",
      "B",
    ]);
  }

  const failed = { error: { code: "server_error" }, output: [{ type: "function_call", ...called }] };
  model.script({
    events: framesOf({ type: "response.created", response: {} }, { type: "response.failed", response: failed }),
  });
  const text = await (await post("/v1/responses", { input: "Hi", stream: true })).text();
  expect(eventsIn(text).at(-1)).toMatchObject({ type: "response.failed", response: { output: [] } });
});

test.each(["chat", "responses", "messages"])("%s: the SDK throws if the turn ends while a call waits", async (api) => {
  const program = await stage(model.env, api === "messages" ? "anthropic-claude" : "openai");
  program.host.rule = () => Promise.reject(new EngineError(409, "The turn has ended"));
  model.reply = { chunks: ["Refunding."], calls: [refund] };
  await expect(PROGRAMS[api](program, [said("Hi")])).rejects.toMatchObject({ status: 409 });
  await expect(PROGRAMS[api](program, [said("Hi")], () => {})).rejects.toThrow("The turn has ended");
});

// What is particular to each protocol. suite.ts has what they share.
import { readFileSync } from "node:fs";
import { createOpenAI } from "@ai-sdk/openai";
import { discoverOAuthProtectedResourceMetadata, extractWWWAuthenticateParams } from "@modelcontextprotocol/client";
import { ListTasksRequest, TaskState } from "a2a-sdk";
import {
  generateText,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  Output,
  stepCountIs,
  streamText,
  tool,
} from "ai";
import OpenAI from "openai";
import { zodTextFormat } from "openai/helpers/zod";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { deferred } from "../../src/common/deferred.ts";
import { close, FORM, LOCATE, useTickets } from "../clients/support.ts";
import { a2aMessage, bearer, Chat, connectA2a, connectMcp } from "./clients.ts";

const engine = await useTickets();
const addAgent = async (fields?) => (await engine.addAgent(fields)).agent_id;
const says = (...chunks) => ({ chunks });
const FIND = { name: "tickets_find", args: {} };
const LOCATES = { name: "locate", args: { who: "me" } };
const TICKET = z.object({ open: z.boolean() });
const output_schema = {
  type: "object",
  properties: { open: { $ref: "#/$defs/flag" } },
  required: ["open"],
  $defs: { flag: { type: "boolean" } },
};

function post(path, body, headers = bearer(engine.token())) {
  const all = { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers };
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return fetch(engine.replica.url + path, { method: "POST", headers: all, body: text });
}

describe("Responses", () => {
  const settings = () => ({ baseURL: `${engine.replica.url}/v1`, apiKey: engine.token() });
  const responses = (options?) => new OpenAI({ ...settings(), ...options }).responses;

  test("two responses that follow the same one do not see each other, and each keeps its tool results", async () => {
    const model = await addAgent();
    engine.script({ reasoning: ["Hm."], calls: [FIND] }, says("Open."), says("A."), says("B."), says("C."));
    const first = await responses().create({ model, input: "Find it.", instructions: "Be terse." });
    expect(first).toMatchObject({
      status: "completed",
      output: [{ summary: [{ text: "Hm." }] }, { type: "mcp_call", output: "T-7 is open." }, { type: "message" }],
      usage: { total_tokens: 30 },
    });
    const follow = ({ id }, input) => responses().create({ model, input, previous_response_id: id });
    const a = await follow(first, "a?");
    await follow(first, "b?");
    expect(engine.history().slice(2)).toEqual(["tool: T-7 is open.", "assistant: Open.", "user: b?"]);
    await follow(a, "c?");
    expect(engine.history().slice(4)).toEqual(["user: a?", "assistant: A.", "user: c?"]);
  });

  test.each([
    ["its items", ({ output }) => output],
    ["its text", ({ output_text }) => [{ role: "assistant", content: output_text }]],
  ])("a client that sends back %s carries the conversation on", async (_, echo) => {
    const model = await addAgent();
    engine.script({ chunks: ["Looking."], calls: [FIND] }, says("Open."), says("Yes."));
    const input = [{ role: "user", content: "Find it." }];
    const first = await responses().create({ model, input, store: false });
    await responses().create({ model, input: [...input, ...echo(first), { role: "user", content: "Sure?" }] });
    expect(engine.history()).toContain("tool: T-7 is open.");
  });

  test("a background response is read as it stands, and its stream resumes after any event", async () => {
    const model = await addAgent();
    const release = deferred();
    engine.script({ chunks: ["One, ", "two."], holdAfter: 1, release: release.promise });
    const { id, status } = await responses().create({ model, input: "Count.", background: true });
    expect(status).toBe("in_progress");
    await expect.poll(() => responses().retrieve(id)).toMatchObject({ status, output_text: "One, " });
    release.resolve();
    async function events(starting_after?) {
      const all = [];
      for await (const event of await responses().retrieve(id, { stream: true, starting_after })) all.push(event);
      return all;
    }
    const live = await events();
    expect(live.map(({ sequence_number }) => sequence_number)).toEqual([...live.keys()]);
    await engine.restart();
    expect(await events(4)).toEqual(live.slice(5));
    expect(await responses().cancel(id)).toMatchObject({ status: "completed" });
  });

  test("a JSON schema, a file and the model's settings are obeyed", async () => {
    const model = await addAgent();
    engine.script(says("Yes"), says('{"open": true}'), { chunks: ["Cut"], truncated: true });
    const file = { type: "input_file", filename: "a.txt", file_data: `data:text/plain;base64,${btoa("T-9 is open")}` };
    const input = [{ role: "user", content: [{ type: "input_text", text: "Open?" }, file] }];
    const typed = await responses().parse({ model, input, text: { format: zodTextFormat(TICKET, "ticket") } });
    expect(typed.output_parsed).toEqual({ open: true });
    expect(engine.stack.model.requests[0].wire.text).toContain("T-9 is open");

    const cut = await responses().create({ model, input: "Go.", temperature: 0.3, max_output_tokens: 17 });
    expect(cut).toMatchObject({ status: "incomplete", incomplete_details: { reason: "max_output_tokens" } });
    expect(engine.stack.model.requests.at(-1).wire.text).toMatch(/^(?=.*"temperature":0\.3)(?=.*tokens":17\b)/);
  });

  test("what cannot be obeyed is refused by name", async () => {
    const model = await addAgent({ overridable: [] });
    const refusal = (fields) =>
      responses()
        .create({ model, input: "Hi.", ...fields })
        .catch(({ param, code }) => param ?? code);
    expect(await refusal({ top_logprobs: 2 })).toBe("top_logprobs");
    expect(await refusal({ temprature: 1 })).toBe("temprature");
    expect(await refusal({ tools: [{ type: "web_search" }] })).toBe("tools.0.type");
    expect(await refusal({ input: [{ type: "computer_call" }] })).toBe("input.0.type");
    expect(await refusal({ temperature: 1 })).toBe("sampling_refused");
    expect(await refusal({ tools: [{ type: "function", ...LOCATE }] })).toBe("client_tools_refused");
    expect(await refusal({ previous_response_id: "resp_elsewhere" })).toBe("previous_response_not_found");
    expect(engine.stack.model.requests).toEqual([]);
  });

  test("a retry joins its run, and an approval that is sent twice is spent once", async () => {
    const model = await addAgent();
    engine.script({ calls: [close("A")] }, says("Closed."), says("Once."));
    let attempts = 0;
    async function losingEveryOther(...request) {
      const response = await fetch(...request);
      if (attempts++ % 2 === 0) throw new TypeError("fetch failed");
      return response;
    }
    const { id, output } = await responses({ fetch: losingEveryOther }).create({ model, input: "Close A." });
    const decide = (approve) =>
      responses().create({
        model,
        previous_response_id: id,
        input: [{ type: "mcp_approval_response", approval_request_id: output[0].id, approve }],
      });
    const [first, second] = await Promise.all([decide(true), decide(true)]);
    expect([second.id, engine.closed()]).toEqual([first.id, ["A"]]);
    expect(first.output[0]).toMatchObject({ type: "mcp_call", approval_request_id: output[0].id });
    await expect(
      responses({ maxRetries: 0 }).create({
        model,
        input: [{ type: "mcp_approval_response", approval_request_id: output[0].id, approve: false }],
      }),
    ).rejects.toMatchObject({ status: 409 });

    const keyed = () => responses().create({ model, input: "Hi." }, { headers: { "idempotency-key": "k" } });
    expect(new Set((await Promise.all([keyed(), keyed()])).map((each) => each.id)).size).toBe(1);
  });

  test("the AI SDK's OpenAI provider runs its own tool, carries on, and gets typed output", async () => {
    const model = createOpenAI(settings())(await addAgent({ client_tools: true }));
    engine.script({ chunks: ["Looking."], calls: [FIND, LOCATES] }, says("In Oslo."), says('{"open":false}'));
    const tools = {
      locate: tool({ inputSchema: z.object({ who: z.string() }), execute: ({ who }) => `${who}: Oslo` }),
    };
    const messages = [{ role: "user", content: "Where?" }];
    const first = streamText({ model, messages, tools, stopWhen: stepCountIs(3) });
    expect(await first.text).toBe("In Oslo.");
    messages.push(...(await first.response).messages, { role: "user", content: "Open?" });
    expect((await generateText({ model, messages, output: Output.object({ schema: TICKET }) })).output).toEqual({
      open: false,
    });
    expect(engine.history()).toEqual(expect.arrayContaining(["tool: T-7 is open.", "tool: me: Oslo"]));
  });
});

describe("Chat Completions", () => {
  test("the agent that the guide gives chat pages for their titles has no tools", async () => {
    const guide = readFileSync(new URL("../../docs/guides/chat-pages.md", import.meta.url), "utf8");
    const { id: _id, harness, ...fields } = parse(/```yaml\n(.*?)```/s.exec(guide)[1]);
    const { tools } = await engine.greet(await engine.stack.addAgent({ ...fields, harness: { id: harness } }));
    expect(tools).toEqual([]);
  });

  const complete = (model, fields, way = "whole") => {
    const { completions } = new OpenAI({ baseURL: `${engine.replica.url}/v1`, apiKey: engine.token() }).chat;
    const request = { model, messages: [{ role: "user", content: crypto.randomUUID() }], ...fields };
    engine.script(says("Hi."));
    return way === "whole" ? completions.create(request) : completions.stream(request).finalChatCompletion();
  };
  const warned = ({ warnings = [] }) => warnings.map(({ message }) => message);
  const SETTINGS = { top_p: 0.5, stop: "END", seed: 7, presence_penalty: 1 };

  test("settings reach the model, and the client is told of those that it does not take", async () => {
    const on = (provider, id) => addAgent({ model: { provider, id } });
    const sent = () => engine.stack.model.requests.at(-1).wire.body;
    expect(warned(await complete(await on("openai", "gpt-4.1"), SETTINGS))).toEqual([]);
    expect(sent()).toMatchObject({ ...SETTINGS, stop: ["END"] });

    const claude = await on("anthropic-claude", "claude-sonnet-4-5");
    const told = [expect.stringContaining("without `seed`, `presence_penalty`,")];
    expect(warned(await complete(claude, SETTINGS, "streamed"))).toEqual(told);
    expect(sent()).toMatchObject({ top_p: 0.5, stop_sequences: ["END"] });

    const { responses } = new OpenAI({ baseURL: `${engine.replica.url}/v1`, apiKey: engine.token() });
    engine.script(says("Hi."));
    const response = await responses.create({ model: await on("openai", "gpt-5"), input: "Hi.", top_p: 0.5 });
    expect(warned(response)).toEqual([expect.stringContaining("`top_p`")]);
  });

  test("what an agent does not take is left out with a warning, and a neutral value passes without one", async () => {
    const model = await addAgent({ overridable: [] });
    const neutral = { top_p: 1, stop: null, seed: null, tools: [], functions: [], logit_bias: {}, max_tokens: -1 };
    expect(warned(await complete(model, { ...neutral, n: 1, frequency_penalty: 0, logprobs: false }))).toEqual([]);

    const answer = await complete(model, { ...SETTINGS, top_k: 40, tools: [{ type: "function", function: LOCATE }] });
    expect(warned(answer)).toEqual(["`top_k`", "client_tools", "`seed`"].map((word) => expect.stringContaining(word)));
    expect(engine.stack.model.requests.at(-1).wire.text).not.toMatch(/top_p|locate/);
  });

  test("malformed tools are refused only by an agent that would use them", async () => {
    const tools = [{ type: "web_search" }];
    expect(warned(await complete(await addAgent(), { tools }))).toEqual([expect.stringContaining("no tools")]);
    const refusal = await complete(await addAgent({ client_tools: true }), { tools }).catch((error) => error);
    expect(refusal).toMatchObject({ status: 400, param: "tools.0.type" });
  });

  test("a tool's result counts when a new message follows it", async () => {
    const model = await addAgent({ client_tools: true });
    const { completions } = new OpenAI({ baseURL: `${engine.replica.url}/v1`, apiKey: engine.token() }).chat;
    engine.script({ calls: [LOCATES] }, says("Fine."));
    const messages = [{ role: "user", content: "Where?" }];
    const [choice] = (await completions.create({ model, messages, tools: [{ type: "function", function: LOCATE }] }))
      .choices;
    expect(choice.finish_reason).toBe("tool_calls");
    const result = { role: "tool", tool_call_id: choice.message.tool_calls[0].id, content: "Oslo" };
    await completions.create({
      model,
      messages: [...messages, choice.message, result, { role: "user", content: "And?" }],
    });
    expect(engine.history().slice(-2)).toEqual(["tool: Oslo", "user: And?"]);
  });
});

describe("useChat", () => {
  const open = (agent, options?) => new Chat({ url: engine.replica.url, token: engine.token(), agent, ...options });
  const statesOf = (chat) =>
    chat.lastMessage.parts.flatMap(({ type, state }) => (type.startsWith("tool-") ? [`${type} ${state}`] : []));

  test("the SDK's own rules send a result, a form and approvals of one message, each once", async () => {
    engine.script({ calls: [FIND, close("A"), close("B"), LOCATES, FORM] }, says("Done."));
    const OUTPUTS = { locate: { city: "Oslo" }, request_user_input: { team: "red" } };
    const chat = open(await addAgent({ client_tools: true }), {
      body: { tools: { locate: LOCATE } },
      onToolCall: ({ toolCall: { toolName, toolCallId } }) =>
        void chat.addToolOutput({ toolCallId, output: OUTPUTS[toolName] }),
      sendAutomaticallyWhen: (state) =>
        lastAssistantMessageIsCompleteWithToolCalls(state) ||
        lastAssistantMessageIsCompleteWithApprovalResponses(state),
    });
    await chat.sendMessage({ text: "Go." });
    await expect.poll(() => chat.status === "ready" && chat.partsIn("approval-requested").length).toBe(2);
    for (const { approval, input } of chat.partsIn("approval-requested")) {
      await chat.addToolApprovalResponse({ id: approval.id, approved: input.id === "A" });
    }
    await expect.poll(() => chat.status === "ready" && chat.text()).toBe("Done.");
    expect(engine.closed()).toEqual(["A"]);
    expect(engine.history()).toEqual(expect.arrayContaining(['tool: {"city":"Oslo"}', 'tool: {"team":"red"}']));
    const states = [
      "tool-locate output-available",
      "tool-request_user_input output-available",
      "tool-tickets_close output-available",
      "tool-tickets_close output-denied",
      "tool-tickets_find output-available",
    ];
    expect([chat.messages.length, statesOf(chat).sort()]).toEqual([2, states]);

    const reloaded = open((await engine.replica.alice.get("/api/harness-engine/runs")).body.data.items[0].agent_id, {
      id: chat.id,
    });
    await reloaded.resumeStream();
    expect([reloaded.lastMessage.id, reloaded.text(), statesOf(reloaded).sort()]).toEqual([
      chat.lastMessage.id,
      "Done.",
      states,
    ]);
  });

  test("an edit and a regeneration replace their turn, and a request that is sent again joins it", async () => {
    const agent = await addAgent();
    engine.script(says("1."), says("2."), says("2 again."), says("1 again."));
    const chat = open(agent);
    await chat.sendMessage({ text: "One?" });
    await chat.sendMessage({ text: "Two?" });
    const again = await post(`/api/v1/ai-sdk/${agent}`, { id: chat.id, messages: chat.messages.slice(0, 3) });
    expect(await again.text()).toContain('"delta":"2."');
    await chat.regenerate();
    expect([chat.text(), ...engine.history()]).toEqual(["2 again.", "user: One?", "assistant: 1.", "user: Two?"]);
    await chat.sendMessage({ text: "First?", messageId: chat.messages[0].id });
    expect(engine.history()).toEqual(["user: First?"]);
  });

  test("a refusal and a failure are the chat's error", async () => {
    const chat = open(await addAgent(), { body: { output_schema: { type: "thing" } } });
    await chat.sendMessage({ text: "Hi." });
    expect(chat.error.message).toMatch(/^body\.output_schema: /);
    engine.script({ status: 400 });
    await chat.regenerate({ body: { output_schema: null } });
    expect([chat.status, engine.stack.model.requests.length]).toEqual(["error", 1]);
  });
});

describe("MCP", () => {
  const connect = (elicit?, name?) => connectMcp(engine.replica.url, engine.token(name), elicit);

  test("the tools are the caller's agents, and a typed one's output fits its listed schema", async () => {
    const name = await addAgent({ output_schema, description: "Checks tickets.", visibility: "private" });
    const listed = async (client) => (await client.listTools()).tools.find((each) => each.name === name);
    const stranger = await connect(undefined, "bob");
    expect(await listed(stranger)).toBeUndefined();
    await expect(stranger.callTool({ name, arguments: { message: "Hi." } })).rejects.toMatchObject({ code: -32602 });
    for (const client of [await connect(), await connect(() => {})]) {
      expect(await listed(client)).toMatchObject({ description: "Checks tickets." });
      engine.script(says('{"open": true}'));
      const { structuredContent } = await client.callTool({ name, arguments: { message: "Open?" } });
      expect(structuredContent.output).toEqual({ open: true });
      expect(await client.callTool({ name, arguments: { message: "Yes", approve: true } })).toMatchObject({
        isError: true,
      });
    }
  });

  test("a form is elicited, and an approval that is closed unanswered still waits", async () => {
    const name = await addAgent();
    engine.script({ calls: [FORM] }, { calls: [close("A")] });
    const client = await connect(({ requestedSchema }) =>
      requestedSchema.properties.team ? { action: "accept", content: { team: "red" } } : { action: "cancel" },
    );
    const { structuredContent } = await client.callTool({ name, arguments: { message: "Go." } });
    expect(engine.history().at(-1)).toBe('tool: {"team":"red"}');
    expect(structuredContent).toMatchObject({ status: "paused", text: expect.stringContaining("/console/approvals") });
    expect(engine.closed()).toEqual([]);
  });

  test("a replica that stops does not take the closed connection for a cancellation", async () => {
    const name = await addAgent();
    engine.script({ chunks: ["One, ", "never"], holdAfter: 1 }, says("two."));
    const heard = deferred();
    const client = await connect(() => {});
    client
      .callTool({ name, arguments: { message: "Count.", conversation_id: "c" } }, { onprogress: heard.resolve })
      .catch(() => {});
    await heard.promise;
    await engine.restart();
    const runs = async () =>
      (await engine.replica.alice.get(`/api/harness-engine/runs?agent_id=${name}`)).body.data.items;
    await expect.poll(runs).toMatchObject([{ status: "completed" }]);
  });

  test("a client without a token finds where to sign in, and a page of another site is refused", async () => {
    const ping = { jsonrpc: "2.0", id: 1, method: "ping" };
    const { resourceMetadataUrl } = extractWWWAuthenticateParams(await post("/mcp", ping, {}));
    const resource = `${engine.replica.url}/mcp`;
    expect(await discoverOAuthProtectedResourceMetadata(resource, { resourceMetadataUrl })).toMatchObject({
      resource,
      authorization_servers: [engine.stack.identity.env.OIDC_ISSUER],
    });
    expect((await post("/mcp", ping, { ...bearer(engine.token()), origin: "https://other.example" })).status).toBe(403);
    expect((await (await post("/mcp", "{")).json()).error.code).toBe(-32700);
  });
});

describe("A2A", () => {
  const connect = (agent) => connectA2a(engine.replica.url, engine.token(), agent);
  const stateOf = (task) => TaskState[task.status.state].replace("TASK_STATE_", "");

  test("a message that is sent again joins its task, and a typed answer is data", async () => {
    const client = await connect(await addAgent({ output_schema }));
    engine.script({ calls: [FORM] }, says('{"open": true}'));
    const twice = async (request) => {
      const [first, second] = [await client.sendMessage(request), await client.sendMessage(request)];
      expect(second).toEqual(first);
      return first;
    };
    const { id: taskId } = await twice(a2aMessage([{ text: "Go." }]));
    await expect(client.sendMessage(a2aMessage([{ text: "red" }], { taskId }))).rejects.toThrow("`values`");
    const { artifacts } = await twice(a2aMessage([{ data: { values: { team: "red" } } }], { taskId }));
    expect(artifacts.map(({ parts }) => parts[0].content.value)).toEqual([{ open: true }]);
  });

  test("a task that waits for input is cancelled without a model call, and the list says how each ended", async () => {
    const client = await connect(await addAgent());
    engine.script({ calls: [close("A")] }, { calls: [close("B")] }, says("Fine."));
    const { id, contextId } = await client.sendMessage(a2aMessage([{ text: "Close A." }]));
    expect(stateOf(await client.cancelTask({ id }))).toBe("CANCELED");
    await expect(client.cancelTask({ id })).rejects.toThrow("has ended");
    await expect(client.sendMessage(a2aMessage([{ text: "approve" }], { taskId: id }))).rejects.toThrow(
      "does not wait",
    );
    for (const text of ["Close B.", "Never mind."]) await client.sendMessage(a2aMessage([{ text }], { contextId }));
    expect([engine.stack.model.requests.length, engine.closed()]).toEqual([3, []]);

    const list = (filter) => client.listTasks(ListTasksRequest.fromJSON(filter));
    await expect.poll(async () => (await list({})).tasks.map(stateOf)).toEqual(["COMPLETED", "CANCELED", "CANCELED"]);
    const { nextPageToken: pageToken, totalSize } = await list({ status: "TASK_STATE_CANCELED", pageSize: 1 });
    const last = await list({ status: "TASK_STATE_CANCELED", pageToken });
    expect([totalSize, last.tasks.map((task) => task.id), last.nextPageToken]).toEqual([2, [id], ""]);
  });

  test("a subscriber follows a task through an approval that is given elsewhere", async () => {
    const agent_id = await addAgent();
    const client = await connect(agent_id);
    engine.script({ calls: [close("A")] }, says("Closed."));
    const { id, contextId: conversation_id } = await client.sendMessage(a2aMessage([{ text: "Close A." }]));
    const states = [];
    for await (const { payload } of client.resubscribeTask({ id })) {
      if (payload.value.status) states.push(stateOf(payload.value));
      if (payload.$case !== "task") continue;
      await engine.replica.alice.resume({ agent_id, conversation_id }, { type: "tool_approval", decision: "approve" });
    }
    expect([...new Set(states)]).toEqual(["INPUT_REQUIRED", "WORKING", "COMPLETED"]);
  });

  test("the endpoint may end with a slash, as a base URL does", async () => {
    const answer = await post(`/a2a/${await addAgent()}/`, { jsonrpc: "2.0", id: 1, method: "ListTasks" });
    expect((await answer.json()).result.tasks).toEqual([]);
  });

  test("bad input gets A2A's own errors", async () => {
    const path = `/a2a/${await addAgent()}`;
    const codeOf = async (body, headers?) =>
      (await (await post(path, body, { ...bearer(engine.token()), ...headers })).json()).error.code;
    const call = (method, params?) => ({ jsonrpc: "2.0", id: 1, method, params });
    const message = { messageId: "1", role: "ROLE_USER", parts: [{ text: "Hi." }] };
    expect(await codeOf("{")).toBe(-32700);
    expect(await codeOf({ method: "GetTask" })).toBe(-32600);
    expect(await codeOf(call("message/send"))).toBe(-32601);
    expect(await codeOf(call("SendMessage", { message: { ...message, parts: [{}] } }))).toBe(-32602);
    expect(await codeOf(call("GetTask", { id: "none" }))).toBe(-32001);
    expect(await codeOf(call("SendMessage", { message, configuration: { taskPushNotificationConfig: {} } }))).toBe(
      -32003,
    );
    expect(await codeOf(call("SendMessage", { message, configuration: { acceptedOutputModes: ["image/png"] } }))).toBe(
      -32005,
    );
    expect(await codeOf(call("ListTasks"), { "content-type": "text/plain" })).toBe(-32005);
    expect(await codeOf(call("ListTasks"), { "a2a-version": "0.3" })).toBe(-32009);
  });
});

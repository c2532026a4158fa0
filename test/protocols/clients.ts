// The official TypeScript clients, each as the chat that suite.ts describes.
import { randomUUID } from "node:crypto";
import { HttpAgent } from "@ag-ui/client";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OlderTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { SendMessageRequest, TaskState } from "a2a-sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "a2a-sdk/client";
import { AbstractChat, DefaultChatTransport } from "ai";
import OpenAI from "openai";
import { onTestFinished, vi } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { deferred } from "../../src/common/deferred.ts";

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** Answers in the console's place, for a client that can only be given a link. */
async function decideElsewhere(engine, agent_id, approved) {
  const { run, interrupt } = (await engine.approvals()).items.find((item) => item.run.agent_id === agent_id);
  const resume_data = { type: "tool_approval", decisions: [{ decision: approved ? "approve" : "reject" }] };
  const { conversation_id } = run;
  const resumed = await engine.runs.resume({
    agent_id,
    conversation_id,
    interrupt_id: interrupt.interrupt_id,
    resume_data,
  });
  return engine.runs.wait(resumed.run_id);
}

function responses({ url, token, agent: model }) {
  const openai = (apiKey = token) => new OpenAI({ baseURL: `${url}/v1`, apiKey });
  let [heard, id, output, tools] = ["", undefined, [], undefined];
  const itemsOf = (type) => output.filter((item) => item.type === type);
  async function follow(stream) {
    stream.on("response.created", ({ response }) => (id = response.id));
    stream.on("response.output_text.delta", ({ delta }) => (heard += delta));
    const response = await stream.finalResponse();
    output = response.output;
    const calls = itemsOf("function_call").map((call) => ({ name: call.name, args: JSON.parse(call.arguments) }));
    return {
      text: response.output_text,
      paused: itemsOf("mcp_approval_request").length > 0,
      ...(calls[0] && { calls }),
    };
  }
  const send = (input, apiKey?) =>
    follow(openai(apiKey).responses.stream({ model, input, tools, previous_response_id: id }));
  const decisions = (approve) =>
    itemsOf("mcp_approval_request").map((item) => ({
      type: "mcp_approval_response",
      approval_request_id: item.id,
      approve,
    }));
  return {
    say: send,
    heard: () => heard,
    decide: (approved) => send(decisions(approved)),
    cancel: () => openai().responses.cancel(id),
    rejoin: () => follow(openai().responses.stream({ response_id: id })),
    intrude: (other) =>
      Promise.any([openai(other).responses.retrieve(id), send(decisions(true), other)]).catch(firstError),
    offer: (tool) => (tools = [{ type: "function", ...tool }]),
    give: (result) =>
      send([{ type: "function_call_output", call_id: itemsOf("function_call")[0].call_id, output: result }]),
  };
}

const firstError = ({ errors }) => Promise.reject(errors[0]);

function chatCompletions({ url, token, agent: model }) {
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: token });
  const engine = createClient({ url, token });
  const messages = [];
  let [heard, id, tools] = ["", undefined, undefined];
  async function send(headers?) {
    const stream = openai.chat.completions.stream({ model, messages, tools }, { headers });
    stream.on("chunk", (chunk) => (id = chunk.id)).on("content", (delta) => (heard += delta));
    const message = await stream.finalMessage();
    messages.push(message);
    const calls = message.tool_calls?.map(({ function: call }) => ({
      name: call.name,
      args: JSON.parse(call.arguments),
    }));
    return { text: message.content, paused: /need your approval/.test(message.content), calls };
  }
  const add = (message) => messages.push(message) && send();
  return {
    say: (content) => add({ role: "user", content }),
    heard: () => heard,
    decide: async (approved) => ({ text: (await decideElsewhere(engine, model, approved)).text, paused: false }),
    cancel: () => engine.runs.cancel(id),
    // The library retries by itself only until an answer's headers have come.
    rejoin: () => send({ "x-stainless-retry-count": "1" }),
    intrude: (other) => createClient({ url, token: other }).runs.get(id),
    offer: (tool) => (tools = [{ type: "function", function: tool }]),
    give: (content) => add({ role: "tool", tool_call_id: messages.at(-1).tool_calls[0].id, content }),
  };
}

function agui({ url, token, agent: agentId }) {
  const connect = (as, more?) => new HttpAgent({ url: `${url}/api/v1/agui/${agentId}`, headers: bearer(as), ...more });
  // The client logs each error that it also throws.
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  let agent = connect(token);
  let [heard, tools, last] = ["", [], undefined];
  async function run(options = {}) {
    last = { runId: randomUUID(), tools, ...options, messages: structuredClone(agent.messages) };
    const { newMessages } = await agent.runAgent(last, {
      onTextMessageContentEvent({ event }) {
        heard += event.delta;
      },
    });
    const said = newMessages.filter(({ role }) => role === "assistant");
    const own = said
      .flatMap(({ toolCalls = [] }) => toolCalls)
      .filter(({ function: call }) => call.name === tools[0]?.name);
    const calls = own.map(({ id, function: call }) => ({ id, name: call.name, args: JSON.parse(call.arguments) }));
    last.calls = calls;
    return {
      text: said.map(({ content }) => content ?? "").join(""),
      paused: agent.pendingInterrupts.length > 0,
      ...(calls[0] && { calls }),
    };
  }
  function add(message) {
    agent.addMessage({ id: randomUUID(), ...message });
    return run();
  }
  const resume = (approved) =>
    agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved } }));
  const target = () => ({ agent_id: agentId, conversation_id: agent.threadId });
  return {
    say: (content) => add({ role: "user", content }),
    heard: () => heard,
    decide: (approved) => run({ resume: resume(approved) }),
    cancel: () => createClient({ url, token }).request("POST", "/api/v1/runs/cancel-active", { body: target() }),
    rejoin() {
      agent = connect(token, { threadId: agent.threadId, initialMessages: last.messages });
      return run({ runId: last.runId });
    },
    intrude: (other) => connect(other, { threadId: agent.threadId }).runAgent({ resume: resume(true) }),
    offer: (tool) => (tools = [tool]),
    give: (content) => add({ role: "tool", toolCallId: last.calls[0].id, content }),
  };
}

/** What `useChat` is made of, with its state in an object where that has React's. */
export class Chat extends AbstractChat {
  constructor({ url, token, agent, body, messages = [], ...options }) {
    const state = {
      status: "ready",
      messages,
      pushMessage: (message) => (state.messages = [...state.messages, message]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
      snapshot: structuredClone,
    };
    const transport = new DefaultChatTransport({ api: `${url}/api/v1/ai-sdk/${agent}`, headers: bearer(token), body });
    super({ ...options, transport, state });
  }

  partsIn = (state) => this.lastMessage.parts.filter((part) => part.state === state && part.toolCallId);
  text = () => this.lastMessage.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

function useChat(settings) {
  const body = {};
  let calls = [];
  let turn = Promise.resolve();
  const chat = new Chat({ ...settings, body, onToolCall: ({ toolCall }) => void calls.push(toolCall) });
  async function outcome(sending, of = chat) {
    calls = [];
    turn = sending;
    await sending;
    if (of.error) throw of.error;
    const own = calls.map(({ toolName: name, input: args }) => ({ name, args }));
    return { text: of.text(), paused: of.partsIn("approval-requested").length > 0, ...(own[0] && { calls: own }) };
  }
  async function decide(approved, of = chat) {
    await of.addToolApprovalResponse({ id: of.partsIn("approval-requested")[0].approval.id, approved });
    return outcome(of.sendMessage(), of);
  }
  return {
    say: (text) => outcome(chat.sendMessage({ text })),
    heard: () => chat.text(),
    decide,
    cancel: () =>
      fetch(`${settings.url}/api/v1/ai-sdk/${settings.agent}/${chat.id}/stream`, {
        method: "DELETE",
        headers: bearer(settings.token),
      }),
    rejoin: () => turn.then(() => outcome(chat.resumeStream())),
    intrude: (token) =>
      decide(true, new Chat({ ...settings, token, id: chat.id, messages: structuredClone(chat.messages) })),
    offer: ({ name, ...tool }) => Object.assign(body, { tools: { [name]: tool } }),
    async give(output) {
      await chat.addToolOutput({ tool: calls[0].toolName, toolCallId: calls[0].toolCallId, output });
      return outcome(chat.sendMessage());
    },
  };
}

/** With `elicit`, a client of 2026 that shows forms. Without it, one of 2025. */
export async function connectMcp(url, token, elicit?) {
  const [address, options] = [new URL(`${url}/mcp`), { requestInit: { headers: bearer(token) } }];
  const about = { name: "test", version: "1" };
  const client = elicit
    ? new Client(about, { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } })
    : new OlderClient(about);
  if (elicit) client.setRequestHandler("elicitation/create", ({ params }) => elicit(params));
  await client.connect(
    elicit ? new StreamableHTTPClientTransport(address, options) : new OlderTransport(address, options),
  );
  onTestFinished(() => client.close());
  return client;
}

const mcp = (elicits) =>
  async function open({ url, token, agent: name }) {
    const conversation_id = randomUUID();
    let [heard, calling, asked, answer, stop] = ["", undefined, deferred(), undefined, undefined];
    function elicit() {
      answer = deferred();
      asked.resolve({ paused: true });
      return answer.promise;
    }
    const connect = (as) => connectMcp(url, as, elicits && elicit);
    const client = await connect(token);
    async function call(message?, through = client) {
      stop = new AbortController();
      const options = {
        signal: stop.signal,
        onprogress: ({ message }) => (heard += message.replace(/^Calling .*/, "")),
      };
      const params = { name, arguments: { message, conversation_id } };
      const result = await (elicits ? through.callTool(params, options) : through.callTool(params, undefined, options));
      if (result.isError) throw new Error(result.content[0].text);
      return { text: result.structuredContent.text, paused: result.structuredContent.status === "paused" };
    }
    return {
      say(message) {
        [asked, calling] = [deferred(), call(message)];
        calling.catch(() => {});
        return Promise.race([calling, asked.promise]);
      },
      heard: () => heard,
      async decide(approve) {
        if (!elicits) return (await decideElsewhere(createClient({ url, token }), name, approve)) && call();
        answer.resolve({ action: "accept", content: { approve } });
        return calling;
      },
      cancel: () => stop.abort(),
      rejoin: async () => call(undefined, await connect(token)),
      intrude: async (other) => call(undefined, await connect(other)),
    };
  };

export function connectA2a(url, token, agent) {
  function fetchImpl(address, options) {
    const headers = new Headers(options?.headers);
    headers.set("authorization", `Bearer ${token}`);
    return fetch(address, { ...options, headers });
  }
  const transports = [new JsonRpcTransportFactory({ fetchImpl })];
  const factory = new ClientFactory({ transports, cardResolver: new DefaultAgentCardResolver({ fetchImpl }) });
  return factory.createFromUrl(`${url}/a2a/${agent}/`);
}

export const a2aMessage = (parts, more = {}, configuration?) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts, ...more },
    configuration,
  });

async function a2a({ url, token, agent }) {
  const client = await connectA2a(url, token, agent);
  let [heard, task] = ["", undefined];
  const textOf = ({ parts }) => parts.map(({ content }) => content.value).join("");
  async function follow(stream) {
    let [text, state] = ["", undefined];
    for await (const { payload } of stream) {
      if (payload.$case === "task") task = payload.value;
      if (payload.$case === "artifactUpdate") heard = text += textOf(payload.value.artifact);
      else state = payload.value.status.state;
    }
    return { text, paused: state === TaskState.TASK_STATE_INPUT_REQUIRED };
  }
  const send = (text, more, through = client) => follow(through.sendMessageStream(a2aMessage([{ text }], more)));
  return {
    say: (text) => send(text, { contextId: task?.contextId }),
    heard: () => heard,
    decide: (approved) => send(approved ? "approve" : "Not now.", { taskId: task.id }),
    cancel: () => client.cancelTask({ id: task.id }),
    async rejoin() {
      const { id } = task;
      // The task may have ended by now, and can then only be read.
      return follow(client.resubscribeTask({ id })).catch(async () => ({
        text: textOf((await client.getTask({ id })).artifacts[0]),
      }));
    },
    async intrude(other) {
      const intruder = await connectA2a(url, other, agent);
      return Promise.any([intruder.getTask({ id: task.id }), send("approve", { taskId: task.id }, intruder)]).catch(
        firstError,
      );
    },
  };
}

const withTools = (client) => Object.assign(client, { hasTools: true });

export const CLIENTS = {
  "OpenAI's Responses": withTools(responses),
  "OpenAI's Chat Completions": withTools(chatCompletions),
  "AG-UI": withTools(agui),
  "the AI SDK's useChat": withTools(useChat),
  "MCP of 2026": Object.assign(mcp(true), { cancelsByClosing: true }),
  "MCP of 2025": mcp(false),
  A2A: a2a,
};

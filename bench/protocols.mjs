// The CPU of a turn over each protocol, as a multiple of the same turn's over the runs API.
import { randomUUID } from "node:crypto";
import { parseArgs } from "node:util";
import { startEngine } from "./lib/engine.mjs";
import { runTurns } from "./lib/load.mjs";
import { MACHINE, publish, table } from "./lib/publish.mjs";
import { median } from "./lib/statistics.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";

// `--short` only shows that it works, and leaves the docs alone.
const { values } = parseArgs({ options: { short: { type: "boolean" } } });
const ROUNDS = values.short ? 1 : 5;
const SIZES = [
  { tokens: 20, turns: values.short ? 8 : 300, clients: 8 },
  { tokens: 20_000, turns: values.short ? 2 : 8, clients: 2 },
];

const json = ({ data }) => (data === "[DONE]" ? {} : JSON.parse(data));
const endsWith = (text) => (events) => events.at(-1).data.includes(text);
const rpc = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });

const PROTOCOLS = {
  "Runs API": {
    request: ({ agent, conversation, message }) => ({
      path: "/api/v1/runs",
      body: { agent_id: agent, conversation_id: conversation, message },
      streamAt: ({ data }) => `/api/v1/runs/${data.run_id}/events/stream`,
    }),
    textOf: (event) => (event.event === "content.delta" ? json(event).text : ""),
    isComplete: (events) => events.at(-1).event === "run.completed",
  },
  "Chat Completions": {
    request: ({ agent, message }) => ({
      path: "/v1/chat/completions",
      body: { model: agent, messages: [{ role: "user", content: message }], stream: true },
    }),
    textOf: (event) => json(event).choices?.[0].delta.content ?? "",
    isComplete: endsWith("[DONE]"),
  },
  Responses: {
    request: ({ agent, message }) => ({ path: "/v1/responses", body: { model: agent, input: message, stream: true } }),
    textOf: (event) => (event.event === "response.output_text.delta" ? json(event).delta : ""),
    isComplete: (events) => events.at(-1).event === "response.completed",
  },
  "AG-UI": {
    request: ({ agent, conversation, message }) => ({
      path: `/api/v1/agui/${agent}`,
      body: { threadId: conversation, runId: "1", messages: [{ role: "user", content: message }] },
    }),
    textOf: (event) => json(event).delta ?? "",
    isComplete: endsWith('"success"'),
  },
  "AI SDK": {
    request: ({ agent, conversation, message }) => ({
      path: `/api/v1/ai-sdk/${agent}`,
      body: { id: conversation, messages: [{ id: "1", role: "user", parts: [{ type: "text", text: message }] }] },
    }),
    textOf: (event) => json(event).delta ?? "",
    isComplete: endsWith("[DONE]"),
  },
  MCP: {
    request: ({ agent, message }) => ({
      path: "/mcp",
      headers: {
        accept: "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": agent,
      },
      body: rpc("tools/call", {
        name: agent,
        arguments: { message },
        _meta: {
          progressToken: 1,
          "io.modelcontextprotocol/protocolVersion": "2026-07-28",
          "io.modelcontextprotocol/clientInfo": { name: "bench", version: "1" },
          "io.modelcontextprotocol/clientCapabilities": {},
        },
      }),
    }),
    textOf: (event) => json(event).result?.structuredContent.text ?? "",
    isComplete: endsWith('"completed"'),
  },
  A2A: {
    request: ({ agent, message }) => ({
      path: `/a2a/${agent}`,
      body: rpc("SendStreamingMessage", {
        message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: message }] },
      }),
    }),
    textOf: (event) => json(event).result.artifactUpdate?.artifact.parts[0].text ?? "",
    isComplete: endsWith("TASK_STATE_COMPLETED"),
  },
};

const surroundings = await startSurroundings();
const engine = await startEngine(surroundings, { store: "sqlite" });
const names = Object.keys(PROTOCOLS);
const columns = [];
for (const size of SIZES) {
  // Each round takes the protocols in turn, so that a change in the machine's speed hits them alike. The first warms up.
  const rounds = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const cpu = [];
    for (const name of names) cpu.push((await runTurns(surroundings, { ...engine, ...PROTOCOLS[name] }, size)).cpu);
    if (round > 0) rounds.push(cpu);
  }
  columns.push(
    names.map((_, at) => [median(rounds.map((cpu) => cpu[at])), median(rounds.map((cpu) => cpu[at] / cpu[0]))]),
  );
}
await engine.stop();
surroundings.close();

const rows = [
  ["Protocol", "CPU for 20 tokens, ms", "× the runs API", "CPU for 20,000 tokens, ms", "× the runs API"],
  ...names.map((name, at) => [name, ...columns.flatMap((column) => [column[at][0], column[at][1].toFixed(2)])]),
];
console.log(table(rows));
if (!values.short) publish("protocols", `${table(rows)}\n\n${MACHINE}.`);

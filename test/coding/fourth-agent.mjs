// A small agent that speaks the Agent Client Protocol, and that the engine knows only by an operator's profile.
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";

const { HOME, MODEL, MODEL_URL, HARNESS_ENGINE_PROMPT_FILE } = process.env;
/** Each gives its result, and what to report of the call. */
const TOOLS = {
  shell({ command }) {
    const { stdout, status } = spawnSync("sh", ["-c", command], { encoding: "utf8" });
    return [stdout || "Nothing.", { _meta: { terminal_exit: { exit_code: status } } }];
  },
  edit({ path, text }) {
    const oldText = readFileSync(path, "utf8");
    writeFileSync(path, text);
    return ["Edited.", { content: [{ type: "diff", path: resolve(path), oldText, newText: text }] }];
  },
  plan: () => ["Noted.", {}],
};
const tools = Object.keys(TOOLS).map((name) => ({
  type: "function",
  function: { name, parameters: { type: "object", properties: {} } },
}));
let messages = [];

async function ask(sessionId) {
  writeFileSync(`${HOME}/session-${sessionId}`, JSON.stringify(messages));
  const system = { role: "system", content: `You are the fourth. ${readFileSync(HARNESS_ENGINE_PROMPT_FILE)}` };
  const body = JSON.stringify({ model: MODEL, messages: [system, ...messages], tools });
  const answer = await fetch(MODEL_URL, { method: "POST", body });
  if (!answer.ok) throw new Error(await answer.text());
  return (await answer.json()).choices[0].message;
}

async function work({ params: { sessionId, prompt }, client }) {
  const tell = (update) => client.notify("session/update", { sessionId, update });
  messages.push({ role: "user", content: prompt[0].text });
  for (;;) {
    const reply = await ask(sessionId);
    messages.push(reply);
    if (reply.content)
      await tell({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: reply.content } });
    if (!reply.tool_calls?.length) break;
    for (const { id, function: call } of reply.tool_calls) {
      const rawInput = JSON.parse(call.arguments);
      await tell({ sessionUpdate: "tool_call", toolCallId: id, title: call.name, rawInput });
      const [content, report] = TOOLS[call.name](rawInput);
      messages.push({ role: "tool", tool_call_id: id, content });
      await tell({ sessionUpdate: "tool_call_update", toolCallId: id, status: "completed", ...report });
    }
  }
  writeFileSync(`${HOME}/session-${sessionId}`, JSON.stringify(messages));
  return { stopReason: "end_turn" };
}

agent({ name: "fourth" })
  .onRequest("initialize", () => ({ protocolVersion: PROTOCOL_VERSION, agentCapabilities: { loadSession: true } }))
  .onRequest("session/new", () => ({ sessionId: randomUUID() }))
  .onRequest("session/load", ({ params }) => {
    messages = JSON.parse(readFileSync(`${HOME}/session-${params.sessionId}`, "utf8"));
    return {};
  })
  .onRequest("session/prompt", work)
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));

// The program that bench/programs.mjs runs, both directly and in the engine. Its message is a job, and it prints the
// median time of the job's calls, and how much CPU it used in all.
import { readFileSync } from "node:fs";

const { message: job } = JSON.parse(readFileSync(0, "utf8"));
const { wire, calls, stream, filler = "", tool, site, result } = JSON.parse(job);
const { OPENAI_BASE_URL, HARNESS_ENGINE_MCP_URL } = process.env;
const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
const tools = [{ type: "function", function: { name: tool, parameters: { type: "object", properties: {} } } }];

async function send(url, body) {
  const response = await fetch(url, body && { method: "POST", headers, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok || /"(error|isError)":[{t]/.test(text)) throw new Error(`${url} answered ${text}`);
  return text;
}

const ask = (messages) => send(`${OPENAI_BASE_URL}/chat/completions`, { model: "any", stream, messages, tools });
const askMcp = (method, params) => send(HARNESS_ENGINE_MCP_URL, { jsonrpc: "2.0", id: 1, method, params });
const callTool = (args) => askMcp("tools/call", { name: tool, arguments: args });

const history = [{ role: "user", content: "Go on." }];
const CALLS = {
  model: (serial) => ask([{ role: "user", content: `${serial} ${filler}` }]),
  mcp: (serial) => callTool({ id: `${serial} ${filler}` }),
  read: (serial) => send(`${site}/${serial}`),
  write: (serial) => send(site, { id: `${serial} ${filler}` }),
  /** The model calls a tool. It is the program's own if the job has its `result`, and else the engine's. */
  async step() {
    const [{ message }] = JSON.parse(await ask(history)).choices;
    const [{ id, function: call }] = message.tool_calls;
    const content =
      result ?? JSON.parse(/{.*}/.exec(await callTool(JSON.parse(call.arguments)))).result.content[0].text;
    history.push(message, { role: "tool", tool_call_id: id, content });
  },
};

if (wire === "step" && !result) await askMcp("tools/list");
const times = [];
for (let serial = 0; serial < calls; serial++) {
  const began = performance.now();
  await CALLS[wire](serial);
  times.push(performance.now() - began);
}
const { user, system } = process.cpuUsage();
console.log(JSON.stringify({ time: times.sort((a, b) => a - b)[calls >> 1], cpu: (user + system) / 1000 }));

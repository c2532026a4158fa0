// A team's own agent, for the workloads: it asks the model of world.ts, and makes each call over the wire that the call
// names. It has no SDK, so that it starts fast, but it retries as they do. Its arguments are the two sites' addresses.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const ATTEMPTS = 3;
const TOOLS = ["note", "pay", "refund", "task"].map((name) => ({
  type: "function",
  function: { name, parameters: { type: "object", properties: {} } },
}));

const [http, https] = process.argv.slice(1);
const input = JSON.parse(readFileSync(0, "utf8"));
/** One that strays decides by chance what it writes, so that no two starts of it agree. */
const path = JSON.parse(input.message).strays && Math.random();

async function postOnce(url, body, patience) {
  const { request } = await import(`node:${url.split(":")[0]}`);
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const sent = request(url, { method: "POST", headers });
  // It hangs up, but still reads an answer that was already on its way. No engine could know that one was thrown away.
  const timer = patience && setTimeout(() => sent.socket?.end(), patience);
  try {
    const answer = await new Promise((resolve, reject) => sent.on("response", resolve).on("error", reject).end(body));
    return { status: answer.statusCode, text: await text(answer) };
  } finally {
    clearTimeout(timer);
  }
}

async function post(url, fields, patience) {
  const body = JSON.stringify(fields);
  for (let attempt = 1; ; attempt++) {
    const answer = await postOnce(url, body, attempt === 1 && patience).catch((error) => {
      if (attempt === ATTEMPTS) throw error;
    });
    if (attempt === ATTEMPTS || (answer && answer.status < 500 && answer.status !== 429)) return answer;
    await sleep(50 * attempt);
  }
}

async function make(name, { wire, patience, ...args }) {
  if (name === "task") return follow([{ role: "user", content: args.description }]);
  const fields = { ...args, path, at: new Date(), key: randomUUID() };
  const tool = name === "note" ? "note" : "pay";
  if (wire !== "mcp") return (await post(`${{ http, https }[wire]}/${tool}`, fields, patience)).text;
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: `bank_${tool}`, arguments: fields } };
  return (await post(process.env.HARNESS_ENGINE_MCP_URL, call, patience)).text;
}

async function follow(history) {
  const system = { role: "system", content: `It is ${new Date().toISOString()}, in trace ${randomUUID()}.` };
  for (const messages = [system, ...history]; ; ) {
    const answer = await post(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
      model: "any",
      messages,
      tools: TOOLS,
    });
    if (answer.status !== 200) throw new Error(`The model answered ${answer.status}: ${answer.text}`);
    const [{ message }] = JSON.parse(answer.text).choices;
    if (!message.tool_calls?.length) return message.content;
    const results = message.tool_calls.map(async ({ id, function: call }) => ({
      role: "tool",
      tool_call_id: id,
      content: await make(call.name, JSON.parse(call.arguments)),
    }));
    messages.push(message, ...(await Promise.all(results)));
  }
}

process.stdout.write(await follow(input.messages));

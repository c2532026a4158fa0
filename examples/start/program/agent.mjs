// A refund desk that needs only Node.js. It reads {"messages": [...]} on standard input, and prints its answer.
import { appendFileSync } from "node:fs";
import { json } from "node:stream/consumers";

const { OPENAI_BASE_URL, OPENAI_API_KEY } = process.env;
const REFUND = {
  name: "refund",
  description: "Refund an amount, in euros, of an order.",
  parameters: { type: "object", properties: { order: { type: "string" }, amount: { type: "integer" } } },
};

/** @type {(refund: { order: string, amount: number }) => string} */
function refund({ order, amount }) {
  appendFileSync("ledger.txt", `${order} ${amount}\n`);
  return `Refunded ${amount} euros of ${order}.`;
}

/** @type {(messages: object[]) => Promise<{ content: string, tool_calls?: object[] }>} */
async function askModel(messages) {
  const response = await fetch(`${OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${OPENAI_API_KEY}`, "content-type": "application/json" },
    body: JSON.stringify({ model: "gpt-5.4", messages, tools: [{ type: "function", function: REFUND }] }),
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()).choices[0].message;
}

const chat = [{ role: "system", content: "You handle refunds. Be brief." }, ...(await json(process.stdin)).messages];
let reply = await askModel(chat);
while (reply.tool_calls?.length) {
  chat.push(reply);
  for (const call of reply.tool_calls) {
    chat.push({ role: "tool", tool_call_id: call.id, content: refund(JSON.parse(call.function.arguments)) });
  }
  reply = await askModel(chat);
}
console.log(reply.content);

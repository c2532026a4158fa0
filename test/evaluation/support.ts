import { data } from "../console-api/support.ts";
import { SPEND_ENV } from "../spend/support.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { startStack, uniqueId } from "../support/stack.ts";

export const EVALUATIONS = "/api/evaluations";
export const AGENTS = "/api/dynamic-agents";
export const says = (text) => ({ chunks: [text] });
export const calls = (name, args = {}) => ({ calls: [{ name, args }] });

/** A model that makes the call which the user's message spells out, and then repeats its result. */
export function obedient({ messages }) {
  const { role, text } = messages.at(-1);
  const [, name, args] = /^call (\S+) (.*)$/.exec(role === "user" ? text : "") ?? [];
  return name ? calls(name, args) : says(text);
}

/** A stack with the MCP server `tickets`, whose `calls` count what has really happened. */
export async function startEvaluationStack(env = {}) {
  const stack = await startStack({ ...SPEND_ENV, ...env });
  const tickets = await startMcpServer([
    { name: "close", run: () => "Really closed" },
    { name: "find", annotations: { readOnlyHint: true }, run: () => "Really found" },
  ]);
  await stack.addServer("tickets", tickets.url, { visibility: "global" });
  return { ...stack, tickets, close: () => Promise.all([stack.close(), tickets.close()]) };
}

export const agentFields = (fields = {}) => ({
  name: uniqueId("agent"),
  system_prompt: "Help.",
  model: { provider: "openai", id: "example-model" },
  harness: { id: "native" },
  allowed_tools: { tickets: true },
  ...fields,
});

export const saveAgent = async (client, fields = {}) => (await data(client.post(AGENTS, agentFields(fields))))._id;

export async function ended(stack, client, id) {
  const evaluation = await stack.until(async () => {
    const now = await data(client.get(`${EVALUATIONS}/${id}`));
    return now.status !== "running" && now;
  });
  const { items } = await data(client.get(`${EVALUATIONS}/${id}/results?page_size=100`));
  return { ...evaluation, items, trials: items.flatMap(({ trials }) => trials) };
}

export const named = (cases) => cases.map((one, at) => ({ name: `case ${at}`, message: "Go.", ...one }));

export async function evaluate(stack, client, agent_id, cases, more = {}) {
  const { id } = await data(client.post(EVALUATIONS, { agent_id, cases: cases && named(cases), ...more }));
  return ended(stack, client, id);
}

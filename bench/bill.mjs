// What an agent's requests would cost on a provider that caches as Anthropic documents. It counts, and times nothing.
import { randomUUID } from "node:crypto";
import { billOf } from "../test/support/prompt-cache.mjs";
import { startEngine } from "./lib/engine.mjs";
import { takeTurnOn } from "./lib/peers.mjs";
import { publish, table } from "./lib/publish.mjs";
import { startSurroundings, wordsOf } from "./lib/surroundings.mjs";
import { takeTurn } from "./lib/turn.mjs";

const [STEPS, TURNS, TOOLS] = [190, 50, 500];
const PEERS = ["Deep Agents", "Mastra", "Mastra, told to cache"];
const surroundings = await startSurroundings();
const engine = await startEngine(surroundings, { store: "sqlite", provider: "anthropic-claude" });

const say = (agent, conversation, index = 0) =>
  takeTurn(engine, { agent, conversation, message: `This is message ${index}.` });

/** Takes a turn for each script, in one conversation, and gives the bill of its requests. */
async function converse(agent, scripts) {
  const [conversation, bodies] = [randomUUID(), []];
  surroundings.onModelRequest = (body) => bodies.push(body);
  for (const [index, script] of scripts.entries()) {
    surroundings.script = { words: wordsOf(50), ...script };
    await say(agent, conversation, index);
  }
  const expected = scripts.reduce((sum, { toolCalls = 0 }) => sum + toolCalls + 1, 0);
  if (bodies.length !== expected) throw new Error(`The model had ${bodies.length} requests, not ${expected}`);
  return billOf(bodies);
}

/** The bill of one long turn. Steps are counted at the MCP server, since a summary takes them out of the requests. */
async function steps(run) {
  const bodies = [];
  Object.assign(surroundings, { toolText: "word ".repeat(1200), toolCalls: 0 });
  surroundings.onModelRequest = (body) => {
    bodies.push(body);
    const goesOn = body.tools?.length > 0 && surroundings.toolCalls < STEPS;
    surroundings.script = { words: wordsOf(50), toolCalls: goesOn ? Infinity : 0 };
  };
  await run();
  if (surroundings.toolCalls !== STEPS) throw new Error(`The turn took ${surroundings.toolCalls} steps, not ${STEPS}`);
  return { ...billOf(bodies), largest: Math.max(...bodies.map((body) => billOf([body]).shown)) };
}

async function memories() {
  await engine.addAgent("remembers", { memory: { enabled: true, retrieval: "startup_bounded" } });
  const save = (index) => ({ name: "save_memory", args: { key: `fact-${index}`, content: `Likes colour ${index}.` } });
  return converse(
    "remembers",
    Array.from({ length: TURNS }, (_, index) => ({ toolCalls: 1, call: save(index) })),
  );
}

/** The share of a first request's tokens that is left, against an agent that is shown every tool. */
async function manyTools() {
  const field = (description) => ({ type: "string", description });
  surroundings.tools = Array.from({ length: TOOLS }, (_, index) => ({
    name: `list_records_${index}`,
    description: `Lists the records of table ${index} that match a filter, the newest first, a page at a time.`,
    inputSchema: {
      type: "object",
      properties: { filter: field("Words to match."), cursor: field("Of the last page.") },
    },
  }));
  const server = { _id: "many", name: "Many", transport: "http", endpoint: `${surroundings.url}/mcp` };
  await engine.store.collection("mcp_servers").put(server);
  const middleware = [{ type: "llm_tool_selector", params: { max_tools: 2 * TOOLS } }];
  await engine.addAgent("searches", { allowed_tools: { many: true } });
  await engine.addAgent("sees-all", { allowed_tools: { many: true }, features: { middleware } });
  return (await converse("searches", [{}])).shown / (await converse("sees-all", [{}])).shown;
}

try {
  const bills = [await steps(() => say("tools", randomUUID()))];
  for (const sdk of PEERS) bills.push(await steps(() => takeTurnOn(sdk, surroundings)));
  const [saving, share] = [await memories(), await manyTools()];
  const figures = [
    table([
      [`${STEPS} tool steps of 1,500 tokens`, "Goal", "Engine", ...PEERS],
      ["Tokens that miss the cache, over new ones", "≤ 1.5", ...bills.map(({ missed, fresh }) => missed / fresh)],
      ["The bill, in thousands of input tokens", "≤ 1,300", ...bills.map(({ bill }) => bill / 1000)],
      ["Shown to the model, in thousands", "", ...bills.map(({ shown }) => shown / 1000)],
      ["The largest request, in thousands", "", ...bills.map(({ largest }) => largest / 1000)],
    ]),
    table([
      ["Other work", "Goal", "Engine"],
      [`${TURNS} turns that each save a memory: the same ratio`, "≤ 1.5", saving.missed / saving.fresh],
      [`A first request with ${TOOLS} MCP tools, over one that shows them all`, "≤ 0.1", share],
    ]),
  ].join("\n\n");
  console.log(figures);
  publish("bill", figures);
} finally {
  await engine.stop();
  surroundings.close();
}

// What a turn costs with each provider's wire format, against the tests' strict model server.
import { join } from "node:path";
import { runnerImport } from "vite";
import { startEngine } from "./lib/engine.mjs";
import { runTurns } from "./lib/load.mjs";
import { MACHINE, publish, table } from "./lib/publish.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";

const LONG = 10_000;
const MODELS = {
  "OpenAI, chat completions": { provider: "openai", id: "example-model" },
  "OpenAI, Responses": { provider: "openai", id: "gpt-5" },
  "Azure OpenAI": { provider: "azure-openai", id: "example-model" },
  Anthropic: { provider: "anthropic-claude", id: "example-model" },
  Bedrock: { provider: "aws-bedrock", id: "example-model" },
  "Gemini, which is also Vertex AI's format": { provider: "google-gemini", id: "example-model" },
  Groq: { provider: "groq", id: "example-model" },
};

const { module: support } = await runnerImport(join(import.meta.dirname, "../test/support/model-server.ts"));
const [surroundings, models] = await Promise.all([startSurroundings(), support.startModelServer()]);
models.reply = () => ({ chunks: surroundings.script.words });
const engine = await startEngine(surroundings, { store: "sqlite", env: models.env });
await runTurns(surroundings, engine, { turns: 1500, clients: 8, tokens: 20 });

const rows = [["Provider", "CPU per turn of 20 tokens, ms", "CPU per token of 10,000 sent at once, µs"]];
for (const [name, model] of Object.entries(MODELS)) {
  const agent = `agent-${rows.length}`;
  await engine.addAgent(agent, { model });
  const cpu = async (turns, tokens) => (await runTurns(surroundings, engine, { agent, turns, tokens, clients: 8 })).cpu;
  await cpu(300, 20);
  rows.push([name, await cpu(300, 20), ((await cpu(8, LONG)) * 1000) / LONG]);
}
await Promise.all([engine.stop(), models.close()]);
surroundings.close();
console.log(table(rows));
publish("providers", `${table(rows)}\n\n${MACHINE}.`);

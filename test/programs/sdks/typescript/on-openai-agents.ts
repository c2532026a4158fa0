// OpenAI Agents, on the Responses API.
import {
  Agent,
  type InputGuardrail,
  InputGuardrailTripwireTriggered,
  MCPServerStreamableHttp,
  run,
  tool,
} from "@openai/agents";
import { CHECKS, DECLINED, MCP_URL, MESSAGE, Refund, ROUTE, refund, refundPrompt, SCREEN, Verdict } from "./desk.js";

const noAbuse: InputGuardrail = {
  name: "No abuse",
  async execute({ input }) {
    const { finalOutput } = await run(new Agent({ name: "Screen", instructions: SCREEN, outputType: Verdict }), input);
    return { outputInfo: finalOutput, tripwireTriggered: finalOutput?.is_abuse ?? true };
  },
};

const checks = await Promise.all(CHECKS.map(([name, instructions]) => run(new Agent({ name, instructions }), MESSAGE)));
const server = new MCPServerStreamableHttp({ url: MCP_URL });
const refunds = new Agent({
  name: "refunds",
  instructions: refundPrompt(checks.map(({ finalOutput }) => finalOutput ?? "")),
  tools: [tool({ name: "refund", description: "Refund an order.", parameters: Refund, execute: refund })],
  mcpServers: [server],
});
const triage = Agent.create({ name: "triage", instructions: ROUTE, handoffs: [refunds], inputGuardrails: [noAbuse] });

await server.connect();
try {
  const result = await run(triage, MESSAGE, { stream: true });
  for await (const text of result.toTextStream()) process.stdout.write(text);
  await result.completed;
} catch (error) {
  if (!(error instanceof InputGuardrailTripwireTriggered)) throw error;
  process.stdout.write(DECLINED);
} finally {
  await server.close();
}

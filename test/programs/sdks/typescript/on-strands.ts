// Strands, on Anthropic's Messages API: a graph for the branches, and a swarm for the hand-off.
import { Agent, Graph, McpClient, Swarm, tool } from "@strands-agents/sdk";
import { AnthropicModel } from "@strands-agents/sdk/models/anthropic";
import { CHECKS, DECLINED, MCP_URL, MESSAGE, Refund, ROUTE, refund, refundPrompt, SCREEN, Verdict } from "./desk.js";

const shared = { model: new AnthropicModel({ modelId: "claude-sonnet-4-6" }), printer: false };

async function serve(): Promise<void> {
  const nodes = CHECKS.map(([id, systemPrompt]) => new Agent({ ...shared, id, systemPrompt }));
  const { content } = await new Graph({ nodes, edges: [] }).invoke(MESSAGE);
  const findings = content.flatMap((block) => (block.type === "textBlock" ? [block.text] : []));

  const client = new McpClient({ url: MCP_URL });
  const own = tool({ name: "refund", description: "Refund an order.", inputSchema: Refund, callback: refund });
  const triage = new Agent({ ...shared, id: "triage", systemPrompt: ROUTE });
  const refunds = new Agent({ ...shared, id: "refunds", systemPrompt: refundPrompt(findings), tools: [own, client] });
  for await (const event of new Swarm({ nodes: [triage, refunds], maxSteps: 4 }).stream(MESSAGE)) {
    if (event.type !== "nodeStreamUpdateEvent" || event.inner.source !== "agent") continue;
    const update = event.inner.event;
    if (update.type !== "modelStreamUpdateEvent" || update.event.type !== "modelContentBlockDeltaEvent") continue;
    if (update.event.delta.type === "textDelta") process.stdout.write(update.event.delta.text);
  }
  await client.disconnect();
}

const screen = new Agent({ ...shared, systemPrompt: SCREEN, structuredOutputSchema: Verdict });
if (Verdict.parse((await screen.invoke(MESSAGE)).structuredOutput).is_abuse) process.stdout.write(DECLINED);
else await serve();

// A refund desk on Strands. It reads {"messages": [...]} on standard input, and prints its answer.
import { appendFileSync, readFileSync } from "node:fs";
import { Agent, McpClient, tool } from "@strands-agents/sdk";
import { AnthropicModel } from "@strands-agents/sdk/models/anthropic";
import { z } from "zod";

const refund = tool({
  name: "refund",
  description: "Refund an amount, in euros, of an order.",
  inputSchema: z.object({ order: z.string(), amount: z.number() }),
  callback({ order, amount }) {
    appendFileSync("ledger.txt", `${order} ${amount}\n`);
    return `Refunded ${amount} euros of ${order}.`;
  },
});

const sharedTools = new McpClient({ url: process.env.HARNESS_ENGINE_MCP_URL });

const agent = new Agent({
  // Without a model, Strands would call Bedrock.
  model: new AnthropicModel({ modelId: "claude-sonnet-4-6" }),
  systemPrompt: "You handle refunds. Be brief.",
  tools: [refund, sharedTools],
  printer: false,
});

const { messages }: { messages: { role: "user" | "assistant"; content: string }[] } = JSON.parse(
  readFileSync(0, "utf8"),
);
console.log(String(await agent.invoke(messages.map(({ role, content }) => ({ role, content: [{ text: content }] })))));
await sharedTools.disconnect();

// Mastra with memory on LibSQL, and no observability.
import { createOpenAI } from "@ai-sdk/openai";
import { Mastra } from "@mastra/core";
import { Agent } from "@mastra/core/agent";
import { LibSQLStore } from "@mastra/libsql";
import { PinoLogger } from "@mastra/loggers";
import { MCPClient } from "@mastra/mcp";
import { Memory } from "@mastra/memory";

const model = createOpenAI().chat("example-model");
const mcp = new MCPClient({ servers: { tickets: { url: new URL(process.env.MCP_URL as string) } } });

function agent(id: string, tools = {}): Agent {
  return new Agent({ id, name: id, instructions: "You are a helpful assistant.", model, tools, memory: new Memory() });
}

export const mastra = new Mastra({
  agents: { plain: agent("plain"), tools: agent("tools", await mcp.listTools()) },
  storage: new LibSQLStore({ id: "store", url: `file:${process.cwd()}/mastra.db` }),
  logger: new PinoLogger({ level: "warn" }),
});

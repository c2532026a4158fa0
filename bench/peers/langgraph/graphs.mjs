import { MultiServerMCPClient } from "@langchain/mcp-adapters";
import { ChatOpenAI } from "@langchain/openai";
import { createDeepAgent } from "deepagents";

const model = new ChatOpenAI({ model: "example-model", useResponsesApi: false });
const systemPrompt = "You are a helpful assistant.";
const mcp = new MultiServerMCPClient({ mcpServers: { tickets: { transport: "http", url: process.env.MCP_URL } } });

export const plain = createDeepAgent({ model, systemPrompt });
export const tools = createDeepAgent({ model, systemPrompt, tools: await mcp.getTools() });

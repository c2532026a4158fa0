// One turn on an SDK's defaults, on Anthropic's API and an MCP server's tools. Only its limit on steps is raised.
const { ANTHROPIC_BASE_URL, MCP_URL } = process.env;
const [MODEL, PROMPT, MESSAGE, STEPS] = [
  "claude-sonnet-4-5",
  "You are a helpful assistant.",
  "This is message 0.",
  1e4,
];

async function deepAgents() {
  const { ChatAnthropic } = await import("@langchain/anthropic");
  const { MultiServerMCPClient } = await import("@langchain/mcp-adapters");
  const { createDeepAgent } = await import("deepagents");
  const mcp = new MultiServerMCPClient({ mcpServers: { tickets: { transport: "http", url: MCP_URL } } });
  const model = new ChatAnthropic({ model: MODEL, anthropicApiUrl: ANTHROPIC_BASE_URL, streaming: true });
  const agent = createDeepAgent({ model, systemPrompt: PROMPT, tools: await mcp.getTools() });
  await agent.invoke({ messages: [{ role: "user", content: MESSAGE }] }, { recursionLimit: STEPS });
  await mcp.close();
}

async function mastra(providerOptions) {
  const { createAnthropic } = await import("@ai-sdk/anthropic");
  const { Agent } = await import("@mastra/core/agent");
  const { MCPClient } = await import("@mastra/mcp");
  const mcp = new MCPClient({ servers: { tickets: { url: new URL(MCP_URL) } } });
  const model = createAnthropic({ baseURL: `${ANTHROPIC_BASE_URL}/v1` })(MODEL);
  const agent = new Agent({ id: "tools", name: "tools", instructions: PROMPT, model, tools: await mcp.listTools() });
  await (await agent.stream(MESSAGE, { maxSteps: STEPS, providerOptions })).text;
  await mcp.disconnect();
}

const SDKS = {
  "Deep Agents": deepAgents,
  Mastra: mastra,
  "Mastra, told to cache": () => mastra({ anthropic: { cacheControl: { type: "ephemeral" } } }),
};
await SDKS[process.argv[2]]();

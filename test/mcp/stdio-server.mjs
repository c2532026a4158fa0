// A server on the official SDK, over stdio.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const server = new McpServer({ name: "test", version: "1" });
const tool = (name, run) => server.registerTool(name, {}, () => ({ content: [{ type: "text", text: String(run()) }] }));

tool("pid", () => process.pid);
tool("env", () => JSON.stringify(process.env));
tool("large", () => "é".repeat(300_000));
tool("grow", () => tool("added", () => "new") && "grown");
tool("crash", () => {
  console.error(`Bad key ${process.env.API_KEY}`);
  process.exit(3);
});

console.log("A banner, which is no message");
await server.connect(new StdioServerTransport());

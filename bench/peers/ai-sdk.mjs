// An agent endpoint as a team would write it on the AI SDK. It checks no caller and stores nothing.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAI } from "@ai-sdk/openai";
import { convertToModelMessages, stepCountIs, streamText } from "ai";

const { HOST, PORT, MCP_URL } = process.env;
const model = createOpenAI().chat("example-model");
const tools = await (await createMCPClient({ transport: { type: "http", url: MCP_URL } })).tools();

createServer(async (request, response) => {
  if (request.method === "GET") return response.end();
  streamText({
    model,
    system: "You are a helpful assistant.",
    messages: await convertToModelMessages((await json(request)).messages),
    tools: request.url === "/tools" ? tools : undefined,
    stopWhen: stepCountIs(10),
  }).pipeUIMessageStreamToResponse(response);
}).listen({ host: HOST, port: Number(PORT), backlog: 4096 });

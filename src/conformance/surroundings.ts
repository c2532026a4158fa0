// What an engine under test talks to, on one loopback port: an MCP server, a collector of spans, and a provider.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { PROVIDER_APIS, type Provider } from "./provider.ts";

/** `look` and `change` answer at once, `fail` with an error, and `hang` never. The last has a name no provider takes. */
const TOOLS = ["look", "change", "fail", "hang", "odd.name"];

export interface Surroundings {
  url: string;
  /** Each call that reached the MCP server, as its tool and its `id`. */
  calls: string[];
  /** The `Authorization` header of the latest call. */
  authorization?: string;
  /** The spans received, in OTLP's binary form. */
  spans: Buffer[];
  /** Answers the model requests of a coding harness. */
  provider?: Provider;
  close(): Promise<void>;
}

export async function startSurroundings(): Promise<Surroundings> {
  async function serveTools(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const server = new McpServer({ name: "conformance", version: "1" });
    for (const name of TOOLS) {
      server.registerTool(name, { description: name, inputSchema: { id: z.string() } }, async ({ id }) => {
        surroundings.calls.push(`${name} ${id}`);
        surroundings.authorization = request.headers.authorization;
        if (name === "hang") await once(response, "close");
        return { content: [{ type: "text", text: `${name} ${id}: done` }], isError: name === "fail" };
      });
    }
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.on("close", () => void server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response);
  }

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.url === "/mcp" && request.method === "POST") return serveTools(request, response);
    const api = PROVIDER_APIS[request.url?.split("?")[0] ?? ""];
    if (api && surroundings.provider) return surroundings.provider(api, request, response);
    if (request.url === "/v1/traces") surroundings.spans.push(await buffer(request));
    else response.statusCode = request.url === "/mcp" ? 405 : 404;
    response.end();
  }

  const listener = createServer((request, response) => serve(request, response).catch(() => response.destroy()));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const surroundings: Surroundings = {
    url: `http://127.0.0.1:${(listener.address() as AddressInfo).port}`,
    calls: [],
    spans: [],
    async close() {
      listener.close().closeAllConnections();
      await once(listener, "close");
    },
  };
  return surroundings;
}

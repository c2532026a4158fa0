// A real MCP server on the official SDK, with sessions, over streamable HTTP (`url`) and the older SSE (`sseUrl`).
import { randomUUID } from "node:crypto";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ListToolsRequestSchema,
  type ToolAnnotations,
} from "@modelcontextprotocol/sdk/types.js";
import { listenOnLoopback } from "./loopback.ts";

type Arguments = Record<string, unknown>;

export interface TestTool {
  name: string;
  description?: string;
  inputSchema?: object;
  annotations?: ToolAnnotations;
  run(
    args: Arguments,
    context: { signal: AbortSignal; server: Server; requestId: string | number },
  ): string | CallToolResult | Promise<string | CallToolResult>;
}

export interface TestMcpServer {
  url: string;
  sseUrl: string;
  calls: { name: string; args: Arguments; headers: IncomingHttpHeaders }[];
  /** Every HTTP request. `method` is the JSON-RPC one if it has one, else the HTTP one. */
  requests: { method: string; path: string; headers: IncomingHttpHeaders }[];
  /** Set it to answer requests in the server's place, as a proxy might. It returns true for those that it took. */
  intercept?(method: string, response: ServerResponse): boolean;
  /** As a restart does. */
  forgetSessions(): void;
  dropConnections(): void;
  close(): Promise<void>;
}

export async function startMcpServer(tools: TestTool[], port = 0): Promise<TestMcpServer> {
  const sessions = new Map<string, StreamableHTTPServerTransport | SSEServerTransport>();

  function createSession(): Server {
    const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler(ListToolsRequestSchema, () => ({
      tools: tools.map(({ run: _, inputSchema = { type: "object" }, ...rest }) => ({ ...rest, inputSchema })),
    }));
    server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, requestInfo, requestId }) => {
      const { name, arguments: args = {} } = params;
      mcp.calls.push({ name, args, headers: requestInfo?.headers ?? {} });
      const tool = tools.find((candidate) => candidate.name === name);
      if (!tool) throw new Error(`Unknown tool: ${name}`);
      const result = await tool.run(args, { signal, server, requestId });
      return typeof result === "string" ? { content: [{ type: "text", text: result }] } : result;
    });
    return server;
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const url = new URL(request.url ?? "", origin);
    const body = request.method === "POST" ? ((await json(request)) as { method?: string }) : undefined;
    const method = body?.method ?? request.method ?? "";
    mcp.requests.push({ method, path: url.pathname, headers: request.headers });
    if (mcp.intercept?.(method, response)) return;
    if (url.pathname === "/sse") {
      const transport = new SSEServerTransport("/messages", response);
      sessions.set(transport.sessionId, transport);
      return createSession().connect(transport);
    }
    const sessionId = url.searchParams.get("sessionId") ?? request.headers["mcp-session-id"];
    if (sessionId) {
      const transport = sessions.get(String(sessionId));
      if (transport instanceof SSEServerTransport) return transport.handlePostMessage(request, response, body);
      return transport ? transport.handleRequest(request, response, body) : response.writeHead(404).end();
    }
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    await createSession().connect(transport);
    return transport.handleRequest(request, response, body);
  }

  const listener = createServer((request, response) => handle(request, response).catch(() => response.destroy()));
  const { url: origin, close } = await listenOnLoopback(listener, port);
  const mcp: TestMcpServer = {
    url: `${origin}/mcp`,
    sseUrl: `${origin}/sse`,
    calls: [],
    requests: [],
    forgetSessions: () => sessions.clear(),
    dropConnections: () => listener.closeAllConnections(),
    async close() {
      await Promise.all([close(), ...[...sessions.values()].map((transport) => transport.close())]);
    },
  };
  return mcp;
}

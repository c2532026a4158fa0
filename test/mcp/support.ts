// The MCP tool source on a real store, with everything that a test starts closed after it.
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { Keyring } from "../../src/access/secrets/keyring.ts";
import { Lender } from "../../src/access/secrets/lender.ts";
import { Vault } from "../../src/access/secrets/vault.ts";
import { ByteBudget } from "../../src/common/byte-budget.ts";
import { createCaipe } from "../../src/compat/caipe/platform.ts";
import { agentSchema, setFieldsOf } from "../../src/domain/agent.ts";
import { parseEngineSettings } from "../../src/engine-settings.ts";
import { SqliteStore } from "../../src/store/sqlite/sqlite-store.ts";
import { createMcpSource } from "../../src/tools/mcp/source.ts";
import { listenOnLoopback } from "../support/loopback.ts";
import { startMcpServer, type TestTool } from "../support/mcp-server.ts";

export const ECHO: TestTool = { name: "echo", description: "Echoes.", run: ({ say = "hello" }) => String(say) };
export const ALICE = { subject: "alice", token: "token-of-alice" };
export const BOB = { subject: "bob", token: "token-of-bob" };

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "mcp-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

export async function serve(tools = [ECHO], port = 0) {
  const mcp = await startMcpServer(tools, port);
  onTestFinished(() => mcp.close());
  return Object.assign(mcp, { count: (method) => mcp.requests.filter((request) => request.method === method).length });
}

/** A plain HTTP server. What `handle` returns, if anything, is sent as JSON. */
export async function listen(handle) {
  const server = createServer(async (request, response) => {
    const reply = await handle(request, await text(request), response);
    if (reply) response.setHeader("content-type", "application/json").end(JSON.stringify(reply));
  });
  const { url, close } = await listenOnLoopback(server);
  onTestFinished(close);
  return url;
}

/** An MCP server that can say what the SDK's would not. `answer` gives the result of all but the handshake. */
export function serveByHand(answer) {
  return listen(async (request, body, response) => {
    const message = body ? JSON.parse(body) : { method: request.method };
    if (message.method.startsWith("notifications/")) return void response.writeHead(202).end();
    const result =
      message.method === "initialize"
        ? { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "hand", version: "1" } }
        : await answer(message, response, request);
    return result && { jsonrpc: "2.0", id: message.id, result };
  });
}

/** `servers` are stored documents by id, or just their endpoints. */
export async function setUp(servers, environment = {}) {
  const store = new SqliteStore(temporaryFolder());
  const logged: string[] = [];
  const log = pino({}, { write: (line) => logged.push(line) });
  const settings = parseEngineSettings(environment);
  const caipe = createCaipe(settings, store, log);
  const budget = new ByteBudget(settings.HARNESS_ENGINE_MAX_BYTES_IN_FLIGHT);
  const vault = new Vault(store, new Keyring(settings));
  const lender = new Lender(vault);
  const mcp = createMcpSource({ store, vault, lender, settings, log, budget, platform: caipe.mcp });
  onTestFinished(caipe.close);
  onTestFinished(() => mcp.close().then(() => store.close()));
  const documents = store.collection("mcp_servers");
  const save = (_id, server) =>
    documents.put({
      _id,
      name: _id,
      transport: "http",
      ...(typeof server === "string" ? { endpoint: server } : server),
    });
  await Promise.all(Object.entries(servers).map(([id, server]) => save(id, server)));

  async function load({ caller = ALICE, signal = new AbortController().signal, ...fields } = {}) {
    const allowed_tools = Object.fromEntries(Object.keys(servers).map((id) => [id, true]));
    const basics = { _id: "agent-1", name: "A", system_prompt: "", owner_id: "o", model: { id: "", provider: "" } };
    const set = await mcp.source({
      agent: agentSchema.parse(setFieldsOf({ ...basics, allowed_tools, ...fields })),
      caller,
      signal,
    });
    const warned: string[] = [];
    const scope = { warn: (message) => warned.push(message) };
    const call = (name, args = {}, callSignal = signal) =>
      set.tools.find((tool) => tool.name === name).run(args, { signal: callSignal, scope });
    return { ...set, names: set.tools.map((tool) => tool.name), call, warned };
  }
  const probe = async (id, caller = ALICE) => mcp.probe(await documents.get(id), caller);
  return { store, logged, save, load, probe, close: mcp.close };
}

// The tools of the MCP servers that an agent names.
import { LRUCache } from "lru-cache";
import { Agent as HttpAgent } from "undici";
import { digest } from "../../common/hash.ts";
import type { Log } from "../../common/log.ts";
import type { Scope } from "../../runs/scope.ts";
import type { Settings } from "../../settings/settings.ts";
import { createCachedReader } from "../../store/cached-reader.ts";
import type { Store } from "../../store/store.ts";
import type { Tool, ToolSet, ToolSource } from "../tool.ts";
import { createTool } from "./call.ts";
import { Connector } from "./connector.ts";
import { ServerFault, toFault } from "./faults.ts";
import { HttpTransport } from "./http-transport.ts";
import type { Listing } from "./listing.ts";
import { type McpServer, parseStoredServer, SERVERS_COLLECTION } from "./server.ts";
import type { Target } from "./target.ts";

export interface McpSource {
  source: ToolSource;
  close(): Promise<void>;
}

export function createMcpSource({ store, settings, log }: { store: Store; settings: Settings; log: Log }): McpSource {
  const servers = createCachedReader(store.collection(SERVERS_COLLECTION), parseStoredServer);
  const connector = new Connector(settings);
  const dispatcher = new HttpAgent({ headersTimeout: 0, bodyTimeout: 0 });
  const bound = new LRUCache<string, { listing: Listing; tools: Tool[] }>({ max: 5000 });

  function targetOf(server: McpServer, subject: string): Target {
    const url = URL.parse(server.endpoint ?? "");
    if (!url || server.transport !== "http") throw new ServerFault("endpoint: Expected an HTTP URL");
    const maxMessageBytes = settings.HARNESS_ENGINE_MCP_MAX_MESSAGE_BYTES;
    return {
      serverId: server._id,
      key: digest([server]),
      subject,
      isProcess: false,
      secrets: [],
      createTransport: () => new HttpTransport({ url, dispatcher, headers: () => ({}), maxMessageBytes }),
    };
  }

  async function toolsOf(target: Target): Promise<Tool[]> {
    const listing = await connector.list(target);
    const key = `${target.key}:${target.subject}`;
    const last = bound.get(key);
    if (last?.listing === listing) return last.tools;
    const calling = { connector, target, timeoutMilliseconds: settings.HARNESS_ENGINE_MCP_CALL_SECONDS * 1000 };
    const tools = listing.tools.map((listed) => createTool(listed, calling));
    bound.set(key, { listing, tools });
    return tools;
  }

  async function load(scope: Scope, id: string, allowed: boolean | string[]): Promise<ToolSet> {
    const stored = allowed ? await servers.get(id) : undefined;
    if (!stored || stored.data?.enabled === false) return { tools: [] };
    try {
      if (stored.error) throw new ServerFault("The stored server is invalid");
      const tools = await toolsOf(targetOf(stored.data, scope.caller.subject));
      const names = Array.isArray(allowed) ? allowed : [];
      return { tools: names.length === 0 ? tools : tools.filter((tool) => names.includes(tool.origin.name)) };
    } catch (error) {
      const fault = toFault(error);
      log.warn({ server: id, reason: fault.message }, "An MCP server is unavailable");
      const state = fault.traits.transient
        ? "is starting up and not ready yet — it will be retried."
        : "is unavailable. Tools from this server will not work.";
      return {
        tools: [],
        warnings: [`MCP server '${id}' ${state}`],
        unavailable: [`MCP server ${id}: ${fault.message}`],
      };
    }
  }

  return {
    async source(scope) {
      const entries = Object.entries(scope.agent.allowed_tools);
      const sets = await Promise.all(entries.map(([id, allowed]) => load(scope, id, allowed)));
      return {
        tools: sets.flatMap((set) => set.tools),
        warnings: sets.flatMap((set) => set.warnings ?? []),
        unavailable: sets.flatMap((set) => set.unavailable ?? []),
      };
    },
    async close() {
      await connector.close();
      await dispatcher.destroy();
    },
  };
}

import type { Dispatcher } from "undici";
import type { Log } from "../../../common/log.ts";
import type { Store } from "../../../store/store.ts";
import type { McpPlatform } from "../../../tools/mcp/platform.ts";
import type { CaipeSettings } from "../settings.ts";
import { createRouter } from "./agent-gateway.ts";
import { CredentialResolver } from "./credentials.ts";
import { credentialSourcesOf } from "./default-sources.ts";
import { createRagPins } from "./rag-pins.ts";

export function createMcpPlatform(parts: {
  store: Store;
  settings: CaipeSettings;
  dispatcher: Dispatcher;
  log: Log;
}): McpPlatform {
  const { store, settings, dispatcher, log } = parts;
  const credentials = new CredentialResolver(settings, dispatcher, log);
  const pinToSources = createRagPins(store);
  return {
    credentialSourcesOf,
    credentialFaultsOf: (server) => credentials.faultsOf(server),
    credentialsFor: (server, caller, isProbe) => credentials.resolve(server, caller, isProbe),
    mayUseCallerToken: (server) => settings.AGENT_GATEWAY_URL !== undefined || credentialSourcesOf(server).length > 0,
    route: createRouter(settings),
    confine: (server, tools, agent) =>
      settings.RAG_MCP_SERVER_IDS.includes(server._id) ? pinToSources(tools, agent) : tools,
  };
}

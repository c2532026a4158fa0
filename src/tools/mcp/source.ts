// The tools of the MCP servers that an agent names.

import { LRUCache } from "lru-cache";
import type { Lender } from "../../access/secrets/lender.ts";
import { holderOf } from "../../access/secrets/places.ts";
import type { Vault } from "../../access/secrets/vault.ts";
import { abortable } from "../../common/abortable.ts";
import type { ByteBudget } from "../../common/byte-budget.ts";
import { describeIssues } from "../../common/errors.ts";
import type { Log } from "../../common/log.ts";
import type { Agent } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import { isReplaced, type Origin, originOf, REPLACED } from "../../domain/incarnation.ts";
import type { ConnectionRequest } from "../../domain/input-request.ts";
import type { Scope } from "../../domain/scope.ts";
import type { Tool, ToolSet, ToolSource } from "../../domain/tool.ts";
import type { Settings } from "../../settings/settings.ts";
import { createCachedReader } from "../../store/cached-reader.ts";
import type { Store, StoredDocument } from "../../store/store.ts";
import { type Answer, actingIn, createTool } from "./call.ts";
import { Connector } from "./connector.ts";
import { ServerFault, toFault } from "./faults.ts";
import type { Listing } from "./listing.ts";
import type { Acting } from "./oauth/bearers.ts";
import type { Resource } from "./oauth/issuers.ts";
import { createOAuth, type OAuth } from "./oauth/oauth.ts";
import type { McpPlatform } from "./platform.ts";
import { selectTools, withRequiredApprovals } from "./selection.ts";
import { type McpServer, parseStoredServer, SERVERS_COLLECTION } from "./server.ts";
import { type BoundServer, type Target, TargetResolver } from "./target.ts";
import { fillVariables } from "./variables.ts";
import { WaitingCalls } from "./waiting-calls.ts";

export interface McpParts {
  store: Store;
  vault: Vault;
  lender: Lender;
  settings: Settings;
  log: Log;
  platform: McpPlatform;
  budget: ByteBudget;
}

type ProbeOutcome =
  | { listing: Listing; error?: undefined; output?: undefined; connection?: undefined }
  | { listing?: undefined; error: string; output?: string; connection?: ConnectionRequest };

export interface McpSource {
  source: ToolSource;
  oauth: OAuth;
  /** A server as it is stored now. Undefined if it is missing or off, or has no endpoint. */
  resourceOf(serverId: string): Promise<Resource | undefined>;
  credentialSourcesOf: McpPlatform["credentialSourcesOf"];
  credentialFaultsOf: McpPlatform["credentialFaultsOf"];
  /** Says so without connecting to any of the agent's servers. */
  mayUseCallerToken(agent: Agent): Promise<boolean>;
  /** The names of a server's tools, from the cache if they are there. Undefined if it is missing, off or down. */
  toolNames(serverId: string, caller: Caller, agentId: string | undefined): Promise<ReadonlySet<string> | undefined>;
  /** Asks a stored server for its tools now, as this caller. */
  probe(document: StoredDocument, caller: Caller): Promise<ProbeOutcome>;
  /** For whoever saves a server, so that this replica sees the edit at once. */
  forget(serverId: string): void;
  /** Makes the next turn of this caller ask the agent's servers for their tools again. */
  refresh(agent: Agent, caller: Caller): Promise<void>;
  close(): Promise<void>;
}

const isDisabled = (document: StoredDocument): boolean => "enabled" in document && document.enabled === false;

function absence(id: string, state: string): ServerFault {
  return new ServerFault(`The server ${state}`, { advice: `MCP server '${id}' ${state}. Its tools will not work.` });
}

function readServer(document: StoredDocument): (BoundServer & { origin: Origin }) | ServerFault {
  if (isDisabled(document)) return absence(document._id, "is disabled");
  const { data, error } = parseStoredServer(document);
  return data
    ? { ...data, origin: originOf(document), holder: holderOf("mcp_server", document) }
    : new ServerFault(`The stored server is invalid. ${describeIssues(error.issues)}`);
}

function warningOf(id: string, { traits }: ServerFault): string {
  if (traits.advice) return traits.advice;
  if (traits.transient) return `MCP server '${id}' is starting up and not ready yet — it will be retried.`;
  return `MCP server '${id}' is unavailable. Tools from this server will not work.`;
}

/** Clients get an account to connect first, then servers that are down, then those that are starting. */
function urgency({ traits }: ServerFault): number {
  return traits.advice ? 0 : 1 + Number(traits.transient === true);
}

export function createMcpSource({ store, vault, lender, settings, log, platform, budget }: McpParts): McpSource {
  const servers = createCachedReader(store.collection(SERVERS_COLLECTION), readServer);
  const oauth = createOAuth(settings, vault, lender);
  const targets = new TargetResolver(settings, platform, lender, oauth.bearers, budget, log);
  const timeoutMilliseconds = settings.HARNESS_ENGINE_MCP_CALL_SECONDS * 1000;
  const waiting = new WaitingCalls<Answer>(store, timeoutMilliseconds, log);
  const connector = new Connector(settings);
  const bound = new WeakMap<Listing, LRUCache<string, Tool[]>>();

  /** The same objects from turn to turn, for as long as the list, the credentials and the approvals stay the same. */
  function bind(server: BoundServer, listing: Listing, target: Target): Tool[] {
    const bySession = bound.get(listing) ?? new LRUCache<string, Tool[]>({ max: 200 });
    bound.set(listing, bySession);
    const calling = { connector, target, targets, waiting, timeoutMilliseconds };
    const key = JSON.stringify([target.sessionKey, server.require_approval, server.notify, server.holder.created_at]);
    const create = (): Tool[] => listing.tools.map((listed) => createTool(listed, listing.names, calling));
    const tools = bySession.get(key) ?? withRequiredApprovals(create(), server, listing);
    bySession.set(key, tools);
    return tools;
  }

  async function list(
    server: BoundServer,
    acting: Acting,
    agentId: string | undefined,
    read = (target: Target): Promise<Listing> => connector.list(target),
  ): Promise<{ target: Target; listing: Listing }> {
    const first = await targets.resolve(server, acting, agentId);
    return targets.authorized(
      first,
      () => acting,
      async (target) => {
        const listing = await read(target);
        // Some servers list their tools to anyone. One whose document has `oauth` is still not called without a token.
        if (server.oauth && !target.oauth?.tokens) throw new ServerFault("It needs a token", { challenge: {} });
        return { target, listing };
      },
    );
  }

  async function toolsOf(
    server: BoundServer,
    allowed: readonly string[],
    scope: Scope,
  ): Promise<ToolSet & Pick<Listing, "names"> & { target: Target }> {
    const { agent } = scope;
    const { target, listing } = await list(server, actingIn(scope), agent._id);
    const set = selectTools(bind(server, listing, target), allowed, server, listing);
    return {
      ...set,
      tools: platform.confine(server, set.tools, agent),
      names: listing.names,
      target,
      needsCallerToken: target.usesCallerToken,
    };
  }

  async function load(scope: Scope): Promise<ToolSet> {
    const failures: { id: string; order: number; fault: ServerFault }[] = [];
    const loaded = new Map<string, { server: McpServer; target: Target }>();
    const listed = new Map<string, ReadonlySet<string> | undefined>();
    const loading = Object.entries(scope.agent.allowed_tools).map(async ([id, allowed], order) => {
      listed.set(id, undefined);
      if (!allowed) return [];
      const server = (await servers.get(id)) ?? absence(id, "does not exist");
      try {
        if (server instanceof ServerFault) throw server;
        if (isReplaced(scope.agent, { type: "mcp_server", id }, server.origin))
          throw new ServerFault(REPLACED, { advice: `MCP server '${id}' is unavailable. ${REPLACED}` });
        const { names, target, ...set } = await toolsOf(server, allowed === true ? [] : allowed, scope);
        loaded.set(id, { server, target });
        listed.set(id, names);
        return [set];
      } catch (error) {
        const fault = toFault(error);
        if (!fault.traits.connection) log.warn({ server: id, reason: fault.message }, "An MCP server is unavailable");
        failures.push({ id, order, fault });
        return [];
      }
    });
    const sets = (await Promise.all(loading)).flat();
    failures.sort((one, other) => urgency(one.fault) - urgency(other.fault) || one.order - other.order);
    return {
      tools: sets.flatMap((set) => set.tools),
      warnings: [
        ...failures.flatMap(({ id, fault }) => (fault.traits.connection ? [] : warningOf(id, fault))),
        ...sets.flatMap((set) => set.warnings ?? []),
      ],
      unavailable: [
        ...failures.map(({ id, fault }) => `MCP server ${id}: ${fault.message}`),
        ...sets.flatMap((set) => set.unavailable ?? []),
      ],
      connections: failures.flatMap(({ fault }) => fault.traits.connection ?? []),
      listed,
      async isCurrent(called) {
        const checks = [...loaded].map(
          async ([id, { server, target }]) =>
            !called.has(id) || ((await servers.reread(id)) === server && target.hasCurrentSecrets()),
        );
        return !(await Promise.all(checks)).includes(false);
      },
      needsCallerToken: sets.some((set) => set.needsCallerToken),
    };
  }

  return {
    source: (scope) =>
      Object.keys(scope.agent.allowed_tools).length === 0 ? { tools: [] } : abortable(load(scope), scope.signal),
    oauth,
    async resourceOf(id) {
      const server = await servers.reread(id);
      if (!server || server instanceof ServerFault || server.transport === "stdio") return undefined;
      const url = URL.parse(fillVariables(server, settings.mcpEnvironment).endpoint ?? "");
      return url ? { server, url } : undefined;
    },
    async probe(document, caller) {
      if (isDisabled(document)) return { error: "Server is disabled" };
      const server = readServer(document);
      if (server instanceof ServerFault) return { error: `Failed to probe MCP server: ${server.message}` };
      try {
        const fetch = async (target: Target): Promise<Listing> => (await connector.fetchListing(target)).listing;
        return { listing: (await list(server, { caller, agents: [] }, undefined, fetch)).listing };
      } catch (error) {
        const { message, traits } = toFault(error);
        return {
          error: `Failed to connect to MCP server: ${message}`,
          output: traits.output,
          connection: traits.connection,
        };
      }
    },
    async toolNames(id, caller, agentId) {
      const server = await servers.get(id);
      if (!server || server instanceof ServerFault) return undefined;
      return list(server, { caller, agents: [] }, agentId).then(
        ({ listing }) => listing.names,
        () => undefined,
      );
    },
    async mayUseCallerToken(agent) {
      const ids = Object.keys(agent.allowed_tools).filter((id) => agent.allowed_tools[id]);
      return (await Promise.all(ids.map((id) => servers.get(id)))).some(
        (server) => server && !(server instanceof ServerFault) && platform.mayUseCallerToken(server),
      );
    },
    credentialSourcesOf: platform.credentialSourcesOf,
    credentialFaultsOf: platform.credentialFaultsOf,
    forget: servers.forget,
    async refresh(agent, caller) {
      const refreshing = Object.keys(agent.allowed_tools).map(async (id) => {
        servers.forget(id);
        const server = await servers.get(id);
        if (server && !(server instanceof ServerFault))
          connector.forget(await targets.resolve(server, { caller, agents: [agent] }, agent._id));
      });
      // A server that cannot be reached is the next turn's to report.
      await Promise.allSettled(refreshing);
    },
    async close() {
      waiting.close();
      await connector.close();
      await Promise.all([targets.close(), oauth.issuers.close()]);
    },
  };
}

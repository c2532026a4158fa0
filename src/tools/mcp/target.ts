// Decides where a server is reached for a caller, and what it is told about them.

import type { Transport } from "@modelcontextprotocol/client";
import type { Dispatcher } from "undici";
import type { Lender } from "../../access/secrets/lender.ts";
import type { Holder } from "../../access/secrets/places.ts";
import type { ByteBudget } from "../../common/byte-budget.ts";
import { digest } from "../../common/hash.ts";
import type { Log } from "../../common/log.ts";
import { createSecretRemover } from "../../common/redact.ts";
import type { Caller } from "../../domain/caller.ts";
import { authoritiesOf } from "../../network/authorities.ts";
import { urlCredentials } from "../../network/basic-auth.ts";
import { createDispatcher } from "../../network/outbound.ts";
import type { Settings } from "../../settings/settings.ts";
import { type Credentials, resolveCredentials } from "./credentials.ts";
import { NEEDS_BEARER, ServerFault, toFault, unsent } from "./faults.ts";
import { HttpTransport } from "./http-transport.ts";
import type { Acting, Bearers } from "./oauth/bearers.ts";
import type { Tokens } from "./oauth/grants.ts";
import type { Resource } from "./oauth/issuers.ts";
import { mayCarrySecrets, NEEDS_HTTPS } from "./outlets.ts";
import type { McpPlatform, PersonalCredentials } from "./platform.ts";
import { isHttpUrl, type McpServer } from "./server.ts";
import { borrowSecrets, type ServerSecrets } from "./server-secrets.ts";
import { SseTransport } from "./sse-transport.ts";
import { StdioTransport } from "./stdio-transport.ts";

export type BoundServer = McpServer & { holder: Holder };

/** A server as one caller reaches it. */
export interface Target {
  serverId: string;
  serverName: string;
  agentId: string | undefined;
  /** The same for two targets only if the server cannot tell them apart. */
  key: string;
  /** Adds the subject: users never share a session, since a server may keep state in one. */
  sessionKey: string;
  isProcess: boolean;
  usesCallerToken: boolean;
  /** Set unless the server is given an Authorization header in another way. */
  oauth?: { resource: Resource; tokens: Tokens | undefined };
  /** Cuts the credentials in use out of what the server says. */
  redact(text: string): string;
  /** Only for stored secrets that are long enough not to be part of a tool's name by chance. */
  redactListing?(text: string): string;
  /** False once a secret or a token that it sends has been changed, deleted or taken from these agents. */
  hasCurrentSecrets(): Promise<boolean>;
  createTransport(): Transport;
}

type Way = Pick<Target, "oauth" | "createTransport"> & { identity: unknown };

interface Dispatchers {
  anywhere: Dispatcher;
  publicOnly: Dispatcher;
}

export class TargetResolver {
  readonly #usual: Dispatchers;
  /** These check certificates even if SSL_VERIFY is off. */
  readonly #forSecrets: Dispatchers;

  constructor(
    private readonly settings: Settings,
    private readonly platform: McpPlatform,
    private readonly lender: Lender,
    private readonly bearers: Bearers,
    private readonly budget: ByteBudget,
    private readonly log: Log,
  ) {
    const insecure = !settings.SSL_VERIFY && authoritiesOf(settings).own.length === 0;
    if (insecure) log.warn("SSL_VERIFY is off, so the certificates of MCP servers are not checked");
    // Requests have deadlines of their own, and a long call is silent.
    const options = { headersTimeout: 0, bodyTimeout: 0 };
    const create = (insecure: boolean): Dispatchers => ({
      anywhere: createDispatcher(settings, { ...options, insecure }),
      publicOnly: createDispatcher(settings, { ...options, insecure, publicOnly: true }),
    });
    this.#forSecrets = create(false);
    this.#usual = insecure ? create(true) : this.#forSecrets;
  }

  /** A probe has no agent. Rejects with a `ServerFault`. */
  async resolve(server: BoundServer, acting: Acting, agentId: string | undefined): Promise<Target> {
    const { caller } = acting;
    const { mcpEnvironment } = this.settings;
    const lent = await borrowSecrets(this.lender, server, server.holder, mcpEnvironment);
    const askForPersonal = (): Promise<PersonalCredentials> =>
      this.platform.credentialsFor(server, caller, agentId === undefined);
    const credentials = await resolveCredentials(server, mcpEnvironment, askForPersonal, lent?.fill);
    const { identity, createTransport, oauth } =
      server.transport === "stdio"
        ? this.#process(server, credentials, caller, lent)
        : await this.#network(server, credentials, acting, agentId, lent);
    const hasCurrentTokens = async (): Promise<boolean> =>
      !oauth ||
      this.bearers.tokensFor(oauth.resource, acting).then(
        (tokens) => tokens?.access === oauth.tokens?.access,
        () => false,
      );
    const stored = [...(lent?.redact ?? []), ...(oauth?.tokens ? [oauth.tokens.access] : [])];
    const key = digest([server, identity]);
    return {
      serverId: server._id,
      serverName: server.name,
      agentId,
      key,
      sessionKey: `${key}:${caller.subject}`,
      isProcess: server.transport === "stdio",
      usesCallerToken: credentials.usesCallerToken,
      redact: createSecretRemover(credentials.secrets, lent?.redact),
      redactListing: stored.length > 0 ? createSecretRemover(stored) : undefined,
      hasCurrentSecrets: async () => (await lent?.areCurrent()) !== false && hasCurrentTokens(),
      oauth,
      createTransport,
    };
  }

  /**
   * Does `work`, and if the server refuses it for want of a token, does it again with a stored or a renewed one. A
   * refused request was not acted on. Rejects with a `ServerFault`.
   */
  async authorized<Value>(
    first: Target,
    acting: () => Acting,
    work: (target: Target) => Promise<Value>,
  ): Promise<Value> {
    for (let target = first, refusals = 0; ; ) {
      try {
        return await work(target);
      } catch (error) {
        const fault = toFault(error);
        if (!fault.traits.challenge || !target.oauth) throw fault;
        const { resource, tokens } = target.oauth;
        await this.bearers.recover(resource, acting(), {
          fault,
          tokens,
          isFinal: tokens !== undefined && ++refusals > 1,
        });
        target = await this.resolve(resource.server, acting(), first.agentId);
      }
    }
  }

  async close(): Promise<void> {
    const all = new Set([this.#usual, this.#forSecrets].flatMap(({ anywhere, publicOnly }) => [anywhere, publicOnly]));
    await Promise.all([...all].map((dispatcher) => dispatcher.destroy()));
  }

  #process(
    server: McpServer,
    { command, args, cwd, env, secrets }: Credentials,
    caller: Caller,
    lent: ServerSecrets | undefined,
  ): Way {
    const createTransport = (): Transport =>
      new StdioTransport({
        command: command as string,
        args,
        cwd: cwd || undefined,
        env: { ...this.settings.mcpEnvironment.inherited, ...env },
        maxMessageBytes: this.settings.HARNESS_ENGINE_MCP_MAX_MESSAGE_BYTES,
        hold: () => this.budget.hold(caller.subject),
        onCrash: (lastWords) => {
          const stderr = createSecretRemover(secrets, lent?.redact)(lastWords);
          this.log.warn({ server: server._id, stderr }, "An MCP server's process ended");
          return stderr;
        },
      });
    return { identity: [command, args, cwd, env], createTransport };
  }

  async #network(
    server: BoundServer,
    credentials: Credentials,
    acting: Acting,
    agentId: string | undefined,
    lent: ServerSecrets | undefined,
  ): Promise<Way> {
    const { caller } = acting;
    const { settings } = this;
    if (!isHttpUrl(credentials.endpoint as string)) {
      throw new ServerFault("With its variables filled in, the endpoint is not an http or https URL");
    }
    const stored = new URL(credentials.endpoint as string);
    const { gateway, agentHeaders } = this.platform.route(server, stored, agentId);
    const url = gateway ?? stored;
    if (lent && !mayCarrySecrets(url)) throw unsent(server, NEEDS_HTTPS);
    if (lent && url.origin !== stored.origin)
      throw unsent(server, "Its secrets are bound to its own endpoint, not to a gateway");
    const { headers, secrets } = credentials;
    const login = urlCredentials(url);
    if (gateway && caller.token) {
      headers.authorization ??= `Bearer ${caller.token}`;
      secrets.push(caller.token);
      credentials.usesCallerToken = true;
    } else if (login) {
      headers.authorization ??= `Basic ${login}`;
      secrets.push(login);
    }
    // A gateway's own callers never had a token. These users and accounts have signed in without one.
    if (gateway && caller.via && !headers.authorization) throw unsent(server, NEEDS_BEARER);
    const resource = { server, url };
    const takesOAuth = !gateway && !headers.authorization;
    if (server.oauth && !takesOAuth) throw unsent(server, "Its oauth cannot be used with a gateway or another login");
    const tokens = takesOAuth ? await this.bearers.tokensFor(resource, acting) : undefined;
    if (tokens) {
      headers.authorization = `Bearer ${tokens.access}`;
      secrets.push(tokens.access);
    }
    const { anywhere, publicOnly } = lent || tokens ? this.#forSecrets : this.#usual;
    const endpoint = {
      url,
      dispatcher: server.public_only && !gateway ? publicOnly : anywhere,
      headers: () => (agentHeaders ? { ...headers, ...agentHeaders() } : headers),
      maxMessageBytes: settings.HARNESS_ENGINE_MCP_MAX_MESSAGE_BYTES,
      hold: () => this.budget.hold(caller.subject),
    };
    return {
      oauth: takesOAuth ? { resource, tokens } : undefined,
      identity: [url, headers, agentHeaders && agentId],
      createTransport: () => (server.transport === "sse" ? new SseTransport(endpoint) : new HttpTransport(endpoint)),
    };
  }
}

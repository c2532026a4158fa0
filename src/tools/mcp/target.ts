// Decides where a server is reached for a caller, and what it is told about them.
import { unescape as percentDecode } from "node:querystring";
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
import { createDispatcher } from "../../network/outbound.ts";
import type { Settings } from "../../settings/settings.ts";
import { type Credentials, resolveCredentials } from "./credentials.ts";
import { ServerFault } from "./faults.ts";
import { HttpTransport } from "./http-transport.ts";
import { mayCarrySecrets, NEEDS_HTTPS } from "./outlets.ts";
import type { McpPlatform, PersonalCredentials } from "./platform.ts";
import { isHttpUrl, type McpServer } from "./server.ts";
import { borrowSecrets, type ServerSecrets, unsent } from "./server-secrets.ts";
import { SseTransport } from "./sse-transport.ts";
import { StdioTransport } from "./stdio-transport.ts";

export type BoundServer = McpServer & { holder: Holder };

/** A server as one caller reaches it. */
export interface Target {
  serverId: string;
  /** The same for two targets only if the server cannot tell them apart. */
  key: string;
  /** Adds the subject: users never share a session, since a server may keep state in one. */
  sessionKey: string;
  isProcess: boolean;
  usesCallerToken: boolean;
  /** Cuts the credentials in use out of what the server says. */
  redact(text: string): string;
  /** Only for stored secrets that are long enough not to be part of a tool's name by chance. */
  redactListing?(text: string): string;
  /** False once a secret that it sends has been changed or deleted. */
  hasCurrentSecrets(): Promise<boolean>;
  createTransport(): Transport;
}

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
  async resolve(server: BoundServer, caller: Caller, agentId: string | undefined): Promise<Target> {
    const { mcpEnvironment } = this.settings;
    const lent = await borrowSecrets(this.lender, server, server.holder, mcpEnvironment);
    const askForPersonal = (): Promise<PersonalCredentials> =>
      this.platform.credentialsFor(server, caller, agentId === undefined);
    const credentials = await resolveCredentials(server, mcpEnvironment, askForPersonal, lent?.fill);
    const { identity, createTransport } =
      server.transport === "stdio"
        ? this.#process(server, credentials, caller, lent)
        : this.#network(server, credentials, caller, agentId, lent);
    const key = digest([server, identity]);
    return {
      serverId: server._id,
      key,
      sessionKey: `${key}:${caller.subject}`,
      isProcess: server.transport === "stdio",
      usesCallerToken: credentials.usesCallerToken,
      redact: createSecretRemover(credentials.secrets, lent?.redact),
      redactListing: lent && createSecretRemover(lent.redact),
      hasCurrentSecrets: async () => lent?.areCurrent() ?? true,
      createTransport,
    };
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
  ): { identity: unknown; createTransport(): Transport } {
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

  #network(
    server: McpServer,
    credentials: Credentials,
    caller: Caller,
    agentId: string | undefined,
    lent: ServerSecrets | undefined,
  ): { identity: unknown; createTransport(): Transport } {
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
    const { anywhere, publicOnly } = lent ? this.#forSecrets : this.#usual;
    const { headers, secrets } = credentials;
    if (gateway && caller.token) {
      headers.authorization ??= `Bearer ${caller.token}`;
      secrets.push(caller.token);
      credentials.usesCallerToken = true;
    } else if (url.username) {
      const login = Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64");
      headers.authorization ??= `Basic ${login}`;
      secrets.push(login);
    }
    const endpoint = {
      url,
      dispatcher: server.public_only && !gateway ? publicOnly : anywhere,
      headers: () => (agentHeaders ? { ...headers, ...agentHeaders() } : headers),
      maxMessageBytes: settings.HARNESS_ENGINE_MCP_MAX_MESSAGE_BYTES,
      hold: () => this.budget.hold(caller.subject),
    };
    return {
      identity: [url, headers, agentHeaders && agentId],
      createTransport: () => (server.transport === "sse" ? new SseTransport(endpoint) : new HttpTransport(endpoint)),
    };
  }
}

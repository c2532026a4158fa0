// Resolves a server's `credential_sources` for a caller, mostly by asking CAIPE's credential service.

import { LRUCache } from "lru-cache";
import type { Dispatcher } from "undici";
import { z } from "zod";
import { keycloakRealm } from "../../../access/identity/issuer.ts";
import { digest } from "../../../common/hash.ts";
import type { Log } from "../../../common/log.ts";
import type { Caller } from "../../../domain/caller.ts";
import { clientCredentialsToken } from "../../../network/client-credentials.ts";
import { send } from "../../../network/outbound.ts";
import { allowedVariable } from "../../../tools/mcp/credentials.ts";
import { NEEDS_BEARER, ServerFault, unsent } from "../../../tools/mcp/faults.ts";
import type { PersonalCredentials } from "../../../tools/mcp/platform.ts";
import type { CredentialSource, McpServer } from "../../../tools/mcp/server.ts";
import type { CaipeSettings } from "../settings.ts";
import { credentialSourcesOf } from "./default-sources.ts";

const PROVIDER_LABELS = new Map(["GitHub", "GitLab", "PagerDuty"].map((label) => [label.toLowerCase(), label]));

const grantSchema = z.object({ credential: z.string().nullish(), access_token: z.string().nullish() });
const replySchema = grantSchema.extend({ data: grantSchema.nullish() });

function notConnected(server: McpServer, provider: string): ServerFault {
  const label =
    PROVIDER_LABELS.get(provider) ?? provider.replaceAll("_", " ").replace(/\b\w/g, (first) => first.toUpperCase());
  const link = `[Connect ${label}](/credentials?tab=connections)`;
  const advice = `${server.name} needs your ${label} account connected. ${link} — then start a new chat.`;
  return new ServerFault(`The user's ${label} account is not connected`, { advice });
}

function serviceTokenOf(settings: CaipeSettings, dispatcher: Dispatcher): (() => Promise<string>) | undefined {
  const realm = keycloakRealm(settings);
  const tokenUrl = settings.MCP_SERVICE_OIDC_TOKEN_URL ?? (realm && `${realm}/protocol/openid-connect/token`);
  const id = settings.MCP_SERVICE_OIDC_CLIENT_ID ?? settings.INGESTOR_OIDC_CLIENT_ID;
  const secret = settings.MCP_SERVICE_OIDC_CLIENT_SECRET ?? settings.INGESTOR_OIDC_CLIENT_SECRET;
  return tokenUrl && secret
    ? clientCredentialsToken(dispatcher, tokenUrl, { client_id: id, client_secret: secret })
    : undefined;
}

export class CredentialResolver {
  /** Only credentials that were found are cached, so an account works as soon as it is connected. */
  readonly #granted = new LRUCache<string, string>({ max: 10_000, ttl: 30_000 });
  readonly #serviceToken: (() => Promise<string>) | undefined;

  constructor(
    private readonly settings: CaipeSettings,
    private readonly dispatcher: Dispatcher,
    private readonly log: Log,
  ) {
    this.#serviceToken = serviceTokenOf(settings, dispatcher);
  }

  /** Rejects with a `ServerFault`. */
  async resolve(server: McpServer, caller: Caller, isProbe: boolean): Promise<PersonalCredentials> {
    const sources = credentialSourcesOf(server).filter((source) => !this.#whyUnused(source, server, isProbe));
    // A fallback could give a caller without a token rights that they lack.
    if (sources.length > 0 && !caller.token && !isProbe) throw unsent(server, NEEDS_BEARER);
    const values: PersonalCredentials["values"] = [];
    for (const source of sources) {
      const value = await this.#valueOf(source, server, caller);
      if (!value) throw unsent(server, `Its credential ${source.name} has no value for you`);
      values.push([source.name, value]);
    }
    return { values, usesCallerToken: sources.length > 0 };
  }

  faultsOf(server: McpServer): string[] {
    return (server.credential_sources ?? []).flatMap((source) => {
      const reason = this.#whyUnused(source, server);
      return reason ? [`The credential ${source.name} is not sent: ${reason}.`] : [];
    });
  }

  /** A probe keeps a source that the credential service cannot fill, since the source may have a fallback. */
  #whyUnused({ kind, target }: CredentialSource, { transport }: McpServer, isProbe = false): string | undefined {
    if (!isProbe && kind !== "caller_token" && !this.settings.CREDENTIAL_API_URL) {
      return "it comes from CAIPE's credential service, and CREDENTIAL_API_URL is not set";
    }
    if (!this.settings.USE_IMPERSONATION_TOKENS) return "USE_IMPERSONATION_TOKENS is off";
    if ((target === "env") === (transport === "stdio")) return undefined;
    return target === "env" ? "only a command takes variables" : "a command takes no headers";
  }

  async #valueOf(source: CredentialSource, server: McpServer, caller: Caller): Promise<string | undefined> {
    let outage: ServerFault | undefined;
    const failed = (service: string) => (): undefined => {
      outage = new ServerFault(`The ${service} is not answering`, { transient: true });
      this.log.warn({ server: server._id }, outage.message);
    };
    const value =
      (await this.#ownValue(source, server._id, caller).catch(failed("credential service"))) ||
      (source.fallback_env && allowedVariable(source.fallback_env, this.settings.mcpEnvironment)) ||
      (source.fallback_client_credentials && (await this.#serviceToken?.().catch(failed("token endpoint"))));
    if (value) return value;
    if (outage) throw outage;
    if (source.kind === "provider_connection" && source.provider && !source.fallback_env) {
      throw notConnected(server, source.provider);
    }
    return undefined;
  }

  async #ownValue(source: CredentialSource, serverId: string, caller: Caller): Promise<string | undefined> {
    const { kind, secret_ref, provider, provider_connection_id } = source;
    if (kind === "caller_token") return caller.token;
    if (kind === "secret_ref") return secret_ref ? this.#ask("retrieve", { secret_ref }, caller) : undefined;
    if (!provider && !provider_connection_id) return undefined;
    const connection = provider ? { provider } : { provider_connection_id };
    return this.#ask("exchange", { ...connection, mcp_server_id: serverId }, caller);
  }

  async #ask(path: "retrieve" | "exchange", question: object, caller: Caller): Promise<string | undefined> {
    const { CREDENTIAL_API_URL, CREDENTIAL_SERVICE_AUDIENCE } = this.settings;
    if (!CREDENTIAL_API_URL || !caller.token) return undefined;
    const key = digest([caller.token, caller.subject, question]);
    const known = this.#granted.get(key);
    if (known) return known;
    const { statusCode, body } = await send(this.dispatcher, `${CREDENTIAL_API_URL}/${path}`, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        authorization: `Bearer ${caller.token}`,
        "x-caipe-credential-caller": "dynamic_agent",
        "x-caipe-credential-audience": CREDENTIAL_SERVICE_AUDIENCE,
      },
      body: JSON.stringify({ ...question, intended_use: "mcp_server" }),
      signal: AbortSignal.timeout(10_000),
    });
    const text = await body.text();
    if (statusCode >= 500 || statusCode === 429) throw new Error(`HTTP ${statusCode}`);
    if (statusCode >= 300) return undefined;
    const reply = replySchema.parse(JSON.parse(text));
    const value = (reply.data ?? reply)[path === "retrieve" ? "credential" : "access_token"]?.trim();
    if (value) this.#granted.set(key, value);
    return value;
  }
}

// Which access token a caller's requests to a server carry, and what follows when the server refuses one.
import { fetchToken, isStrictScopeSuperset, type OAuthClientProvider } from "@modelcontextprotocol/client";
import { LRUCache } from "lru-cache";
import type { Vault } from "../../../access/secrets/vault.ts";
import { digest } from "../../../common/hash.ts";
import type { Agent } from "../../../domain/agent.ts";
import type { Caller } from "../../../domain/caller.ts";
import { incarnationOf, isSuccessor, type Origin } from "../../../domain/incarnation.ts";
import type { Challenge, Named } from "../../../domain/input-request.ts";
import { ServerFault, unsent } from "../faults.ts";
import { authentication, type Clients, type OAuthClient } from "./clients.ts";
import { endpointKey, type Grant, type Grants, isDue, type Tokens, tokensOf } from "./grants.ts";
import { type Issuer, type Issuers, issuerFault, type Resource } from "./issuers.ts";

export interface Acting {
  caller: Caller;
  /** Those that get what the server answers, the calling one first. A probe has none. */
  agents: readonly Agent[];
}

export interface Refusal {
  fault: ServerFault;
  /** What the request carried. */
  tokens: Tokens | undefined;
  /** They had only just been renewed. */
  isFinal: boolean;
}

const named = (id: string, name: string, origin: Origin): Named => ({ id, name, incarnation: incarnationOf(origin) });

const allowsAll = (grant: Grant, agents: readonly Agent[]): boolean =>
  agents.every((agent) => grant.agents.some((allowed) => allowed.id === agent._id && !isSuccessor(agent, allowed)));

export const lacksScope = ({ issuer }: Grant, { scope }: Challenge): boolean =>
  isStrictScopeSuperset(scope, issuer.scope);

export class Bearers {
  /** The endpoints that have asked this replica for a token. A turn reads no grant for any other. */
  readonly #challenges = new LRUCache<string, Challenge>({ max: 10_000 });
  /** Service accounts' tokens. They have no refresh token, so each replica gets its own. */
  readonly #ownTokens = new LRUCache<string, Promise<Tokens>>({ max: 10_000 });

  constructor(private readonly parts: { vault: Vault; issuers: Issuers; clients: Clients; grants: Grants }) {}

  /** Undefined if the caller has none, or has not allowed these agents. Rejects with a `ServerFault`. */
  async tokensFor(resource: Resource, { caller, agents }: Acting): Promise<Tokens | undefined> {
    const challenge = this.#challenges.get(endpointKey(resource));
    if (!challenge && !resource.server.oauth) return undefined;
    if (caller.kind !== "user") return challenge && this.#ofServiceAccount(resource, caller, challenge);
    const { grants } = this.parts;
    const grant = await grants.get(resource, caller.subject);
    if (!grant?.tokens || !allowsAll(grant, agents)) return undefined;
    return isDue(grant.tokens) ? grants.renew(resource, caller.subject, grant.tokens) : grant.tokens;
  }

  /**
   * Resolves if the request is worth sending again. Otherwise it rejects with a `ServerFault`, which has a `connection`
   * if the user can mend it.
   */
  async recover(resource: Resource, acting: Acting, { fault, tokens, isFinal }: Refusal): Promise<void> {
    const { vault, issuers, grants } = this.parts;
    const { server, url } = resource;
    const { caller, agents } = acting;
    const challenge = fault.traits.challenge as Challenge;
    const issuer = await issuers.discover(resource, challenge);
    if (!issuer) throw server.oauth ? unsent(server, "It publishes no OAuth metadata") : fault;
    if (!tokens || !challenge.needsMoreScope) this.#challenges.set(endpointKey(resource), challenge);
    if (caller.kind !== "user") {
      if (isFinal || challenge.needsMoreScope) throw unsent(server, "It refused the service account's token");
      if (tokens) this.#ownTokens.delete(this.#ownKey(resource, caller));
      if (await this.tokensFor(resource, acting)) return;
      throw unsent(server, "A service account needs an oauth.client_id and an oauth.client_secret for it");
    }
    if (tokens && !challenge.needsMoreScope) {
      if (isFinal) await grants.replace(resource, caller.subject, tokens, undefined);
      else if (await grants.renew(resource, caller.subject, tokens)) return;
    } else if (!tokens && (await this.tokensFor(resource, acting))) return;

    const grant = await grants.get(resource, caller.subject);
    const isConnected = grant?.tokens !== undefined && !lacksScope(grant, challenge);
    // The user has been asked for all that the server wants, and asking again would not change their answer.
    if (isConnected && tokens) throw unsent(server, "Your account there does not allow this");
    const keyFault = await vault.fault();
    if (keyFault) throw unsent(server, keyFault.replace(/\.$/, ""));
    const distinct = new Map(agents.map((agent) => [agent._id, named(agent._id, agent.name, agent)]));
    const connection = {
      server: named(server._id, server.name, server.holder),
      host: url.host,
      agents: [...distinct.values()],
      isConnected,
      challenge,
    };
    throw new ServerFault("It needs the user to connect their account", { undelivered: true, connection });
  }

  #ownKey({ server, url }: Resource, { subject }: Caller): string {
    return digest([url, server.oauth, server.holder, subject]);
  }

  async #ofServiceAccount(resource: Resource, caller: Caller, challenge: Challenge): Promise<Tokens | undefined> {
    const issuer = resource.server.oauth?.client_secret && (await this.parts.issuers.discover(resource, challenge));
    // It is read each time, so that deleting the secret ends its use at once.
    const client = issuer && (await this.parts.clients.configured(resource, issuer));
    if (!issuer || !client) return undefined;
    const key = this.#ownKey(resource, caller);
    const known = this.#ownTokens.get(key);
    const tokens = await known?.catch(() => undefined);
    if (tokens && !isDue(tokens)) return tokens;
    if (this.#ownTokens.get(key) === known) this.#ownTokens.set(key, this.#grantOwn(resource, issuer, client));
    return this.#ownTokens.get(key);
  }

  #grantOwn(resource: Resource, issuer: Issuer, client: OAuthClient): Promise<Tokens> {
    const { metadata, audience, scope } = issuer;
    const provider: Partial<OAuthClientProvider> = {
      clientMetadata: { redirect_uris: [] },
      clientInformation: () => ({ ...client, issuer: metadata.issuer }),
      addClientAuthentication: authentication(client, issuer),
      prepareTokenRequest: () => new URLSearchParams({ grant_type: "client_credentials", ...(scope && { scope }) }),
    };
    const options = { metadata, resource: audience, fetchFn: this.parts.issuers.fetchFor(resource) };
    return fetchToken(provider as OAuthClientProvider, metadata.issuer, options).then(tokensOf, (error: unknown) => {
      throw issuerFault(resource, error);
    });
  }
}

// A user's visit to an authorization server, from the address that they are sent to until the code is exchanged.
import { randomBytes } from "node:crypto";
import {
  computeScopeUnion,
  exchangeAuthorization,
  IssuerMismatchError,
  startAuthorization,
} from "@modelcontextprotocol/client";
import { SealedValues } from "../../../access/secrets/sealed-values.ts";
import type { Vault } from "../../../access/secrets/vault.ts";
import type { ConnectionRequest } from "../../../domain/input-request.ts";
import { unsent } from "../faults.ts";
import { authentication, type Clients } from "./clients.ts";
import { endpointKey, type Grant, type Grants, isFor, keyOf, tokensOf } from "./grants.ts";
import { type Issuers, issuerFault, type Resource } from "./issuers.ts";

const CONSENT_MILLISECONDS = 15 * 60_000;
const CHANGED = "It has changed since you began to connect";

export interface Consent extends Pick<Grant, "server" | "endpoint" | "host" | "issuer" | "client"> {
  state: string;
  verifier: string;
  redirectUrl: string;
  expiresAt: number;
  agents: ConnectionRequest["agents"];
  /** The run that waits for it. */
  runId?: string;
}

export class Consents {
  constructor(private readonly parts: { vault: Vault; issuers: Issuers; clients: Clients; grants: Grants }) {}

  /** Where to send the user. It takes the place of their unfinished consent for this server. Rejects with a `ServerFault`. */
  async begin(
    resource: Resource,
    subject: string,
    { server, host, agents, challenge }: ConnectionRequest,
    { redirectUrl, runId }: Pick<Consent, "redirectUrl" | "runId">,
  ): Promise<string> {
    const { issuers, clients, grants } = this.parts;
    const key = keyOf(server.id);
    try {
      const found = await issuers.discover(resource, challenge);
      if (!found) throw unsent(resource.server, "It publishes no OAuth metadata");
      const { metadata } = found;
      if (!metadata.code_challenge_methods_supported?.includes("S256")) {
        throw unsent(resource.server, "Its authorization server does not offer PKCE");
      }
      const [grant, unfinished] = await Promise.all([grants.get(resource, subject), this.#of(subject).get(key)]);
      const wanted = computeScopeUnion(grant?.issuer.scope, found.scope);
      const offline = wanted && metadata.scopes_supported?.includes("offline_access") ? "offline_access" : undefined;
      const issuer = { ...found, scope: computeScopeUnion(wanted, offline) };
      const configured = await clients.configured(resource, issuer);
      const clientInformation = configured ?? (await clients.registered(resource, issuer, redirectUrl, !!unfinished));
      const state = `${key}.${randomBytes(24).toString("base64url")}`;
      const { authorizationUrl, codeVerifier: verifier } = await startAuthorization(metadata.issuer, {
        ...{ metadata, clientInformation, redirectUrl, state },
        scope: issuer.scope,
        resource: issuer.audience,
      });
      await this.#of(subject).change(key, () => ({
        ...{ server, host, issuer, state, verifier, redirectUrl, agents, runId },
        endpoint: endpointKey(resource),
        client: configured ? undefined : clientInformation,
        expiresAt: Date.now() + CONSENT_MILLISECONDS,
      }));
      return authorizationUrl.href;
    } catch (error) {
      throw issuerFault(resource, error);
    }
  }

  /** Spends the consent that this very user began with `state`, if there is one. */
  async take(subject: string, state: string): Promise<Consent | undefined> {
    const [key = ""] = state.split(".");
    const consent = await this.#of(subject).change(key, (stored) => (stored?.state === state ? undefined : stored));
    return consent?.state === state && consent.expiresAt > Date.now() ? consent : undefined;
  }

  /** Stores the tokens. The agents that the user had allowed stay so. Rejects with a `ServerFault`. */
  async finish(resource: Resource, subject: string, consent: Consent, code: string, iss?: string): Promise<void> {
    const { issuers, clients, grants } = this.parts;
    const { server, endpoint, host, issuer } = consent;
    const client = consent.client ?? (await clients.configured(resource, issuer));
    if (!client || !isFor(resource, consent)) throw unsent(resource.server, CHANGED);
    const granted = await exchangeAuthorization(issuer.metadata.issuer, {
      metadata: issuer.metadata,
      clientInformation: client,
      addClientAuthentication: authentication(client, issuer),
      authorizationCode: code,
      iss,
      codeVerifier: consent.verifier,
      redirectUri: consent.redirectUrl,
      resource: issuer.audience,
      fetchFn: issuers.fetchFor(resource),
    }).catch((error: unknown) => {
      if (error instanceof IssuerMismatchError) throw unsent(resource.server, "The answer came from another issuer");
      throw issuerFault(resource, error);
    });
    await grants.of(subject).change(keyOf(server.id), (before) => ({
      ...{ server, endpoint, host, issuer },
      client: consent.client,
      tokens: tokensOf(granted),
      agents: before && isFor(resource, before) ? before.agents : [],
      connected_at: new Date().toISOString(),
    }));
  }

  #of(subject: string): SealedValues<Consent> {
    return new SealedValues(this.parts.vault, "consent", subject);
  }
}

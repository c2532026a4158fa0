// What each user has granted the engine at each server, and keeping its access token fresh.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { OAuthError, type OAuthTokens, refreshAuthorization } from "@modelcontextprotocol/client";
import { SealedValues } from "../../../access/secrets/sealed-values.ts";
import type { Vault } from "../../../access/secrets/vault.ts";
import { digest } from "../../../common/hash.ts";
import { isSuccessor } from "../../../domain/incarnation.ts";
import type { Named } from "../../../domain/input-request.ts";
import { authentication, type Clients, type OAuthClient } from "./clients.ts";
import { type Issuer, type Issuers, issuerFault, REQUEST_MILLISECONDS, type Resource } from "./issuers.ts";

const EXPIRY_MARGIN_SECONDS = 30;
const CLAIM_MILLISECONDS = 2 * REQUEST_MILLISECONDS;
const POLL_MILLISECONDS = 100;
/** With these, an issuer says that the grant is gone. Any other failure may pass. */
const REVOKED = ["invalid_grant", "invalid_client", "unauthorized_client", "invalid_scope", "bad_refresh_token"];

export interface Tokens {
  /** New with each refresh, since an issuer may give the same access token again. */
  id: string;
  access: string;
  refresh?: string;
  /** In Unix milliseconds, a little before the access token expires. */
  renewAt?: number;
}

export interface Grant {
  server: Named;
  /** A digest of the endpoint that the tokens were granted for. They go to no other. */
  endpoint: string;
  host: string;
  issuer: Issuer;
  /** Absent if it is the one in the server's `oauth`. */
  client?: OAuthClient;
  /** Absent once the issuer or the server has refused them. */
  tokens?: Tokens;
  /** Until then, one replica is refreshing the tokens. */
  claimedUntil?: number;
  agents: (Named & { allowed_at: string })[];
  connected_at: string;
}

export function tokensOf({ access_token, refresh_token, expires_in }: OAuthTokens): Tokens {
  const seconds = expires_in && expires_in - Math.min(EXPIRY_MARGIN_SECONDS, expires_in / 2);
  const renewAt = seconds ? Date.now() + seconds * 1000 : undefined;
  return { id: randomUUID(), access: access_token, refresh: refresh_token, renewAt };
}

export const isDue = ({ renewAt = Infinity }: Tokens): boolean => renewAt <= Date.now();
export const keyOf = (serverId: string): string => digest([serverId]).slice(0, 32);
export const endpointKey = ({ url }: Resource): string => digest([url.href], "base64url");

/** False once the server has been moved, or deleted and its id used again. */
export function isFor(resource: Resource, grant: Pick<Grant, "server" | "endpoint">): boolean {
  const { holder, config_driven } = resource.server;
  return grant.endpoint === endpointKey(resource) && !isSuccessor({ ...holder, config_driven }, grant.server);
}

export class Grants {
  /** By the id of the tokens that are being replaced. */
  readonly #renewing = new Map<string, Promise<Tokens | undefined>>();

  constructor(
    private readonly vault: Vault,
    private readonly issuers: Issuers,
    private readonly clients: Clients,
  ) {}

  /** By `keyOf` the server's id. */
  of(subject: string): SealedValues<Grant> {
    return new SealedValues(this.vault, "grant", subject);
  }

  async get(resource: Resource, subject: string): Promise<Grant | undefined> {
    const grant = await this.of(subject).get(keyOf(resource.server._id));
    return grant && isFor(resource, grant) ? grant : undefined;
  }

  /** The tokens that take the place of `stale`, or undefined if the user must connect again. */
  renew(resource: Resource, subject: string, stale: Tokens): Promise<Tokens | undefined> {
    const renewing =
      this.#renewing.get(stale.id) ??
      this.#renew(resource, subject, stale).finally(() => this.#renewing.delete(stale.id));
    this.#renewing.set(stale.id, renewing);
    return renewing;
  }

  /** Does nothing if `stale` have been replaced already. */
  async replace({ server }: Resource, subject: string, stale: Tokens, tokens: Tokens | undefined): Promise<void> {
    await this.of(subject).change(keyOf(server._id), (grant) =>
      grant?.tokens?.id === stale.id ? { ...grant, tokens, claimedUntil: undefined } : grant,
    );
  }

  /** Asks the issuer to end the grant (RFC 7009). False if it could not be asked, or did not agree. */
  async revokeAtIssuer(resource: Resource, grant: Grant): Promise<boolean> {
    const { issuer, tokens } = grant;
    const address = issuer.metadata.revocation_endpoint;
    const client = await this.#clientOf(resource, grant).catch(() => undefined);
    if (!address || !tokens || !client) return false;
    const headers = new Headers({ "content-type": "application/x-www-form-urlencoded" });
    const token_type_hint = tokens.refresh ? "refresh_token" : "access_token";
    const body = new URLSearchParams({ token: tokens.refresh ?? tokens.access, token_type_hint });
    await authentication(client, issuer)(headers, body, address);
    const asking = this.issuers.fetchFor(resource)(address, { method: "POST", headers, body });
    return (await asking.catch(() => undefined))?.ok ?? false;
  }

  /** Many issuers revoke a grant whose refresh token is used twice, so a replica first claims the refresh in the store. */
  async #renew(resource: Resource, subject: string, stale: Tokens): Promise<Tokens | undefined> {
    for (;;) {
      const now = Date.now();
      const isFree = (grant?: Grant): boolean => grant?.tokens?.id === stale.id && (grant.claimedUntil ?? 0) < now;
      const grant = await this.of(subject).change(keyOf(resource.server._id), (stored) =>
        stored && isFree(stored) ? { ...stored, claimedUntil: now + CLAIM_MILLISECONDS } : stored,
      );
      if (!grant || !isFor(resource, grant)) return undefined;
      if (grant.tokens?.id !== stale.id) return grant.tokens;
      if (!isFree(grant)) {
        await sleep(POLL_MILLISECONDS);
        continue;
      }
      const tokens = await this.#refresh(resource, grant, stale).catch(async (error: unknown) => {
        if (error instanceof OAuthError && REVOKED.includes(error.code)) return undefined;
        await this.replace(resource, subject, stale, stale);
        throw issuerFault(resource, error);
      });
      await this.replace(resource, subject, stale, tokens);
      // The user may have revoked the connection meanwhile.
      return (await this.get(resource, subject))?.tokens;
    }
  }

  async #refresh(resource: Resource, grant: Grant, { refresh: refreshToken }: Tokens): Promise<Tokens | undefined> {
    const { issuer } = grant;
    const client = await this.#clientOf(resource, grant);
    if (!refreshToken || !client) return undefined;
    const refreshed = await refreshAuthorization(issuer.metadata.issuer, {
      metadata: issuer.metadata,
      clientInformation: client,
      addClientAuthentication: authentication(client, issuer),
      refreshToken,
      resource: issuer.audience,
      fetchFn: this.issuers.fetchFor(resource),
    });
    return tokensOf(refreshed);
  }

  async #clientOf(resource: Resource, { client, issuer }: Grant): Promise<OAuthClient | undefined> {
    return client ?? this.clients.configured(resource, issuer);
  }
}

// The engine as a client of the issuer: the code flow with PKCE for people, and client credentials for itself.
import { decodeJwt } from "jose";
import { LRUCache } from "lru-cache";
import type { CustomFetch } from "openid-client";
import type { Dispatcher } from "undici";
import { EngineError, messageOf } from "../../common/errors.ts";
import { lazy } from "../../common/lazy.ts";
import type { Log } from "../../common/log.ts";
import type { Caller } from "../../domain/caller.ts";
import { tokenRequests } from "../../network/client-credentials.ts";
import { fetchThrough } from "../../network/outbound.ts";
import { type Settings, SettingsError } from "../../settings/settings.ts";
import { type Claims, callerOfClaims, claimAt } from "../identity/claims.ts";
import { issuerOf } from "../identity/issuer.ts";
import { issuerUnavailable } from "../refusals.ts";

export const CALLBACK_PATH = "/api/auth/callback";

/** What ties the issuer's answer to the browser that asked for it. */
interface Attempt {
  verifier: string;
  state: string;
  nonce: string;
}

export interface OidcClient {
  /** The origin that the issuer sends browsers back to. */
  origin: string;
  /** `note` comes back from the issuer in `state`, after its first dot. */
  begin(note?: string): Promise<{ url: string; attempt: Attempt }>;
  /** `path` is the callback as the browser asked for it, with its query. */
  finish(path: string, attempt: Attempt): Promise<Caller>;
  ownToken(): Promise<string>;
}

/**
 * Keycloak puts roles only in the access token. It came straight from the token endpoint, so its signature needs no
 * check. It may be for another audience, or no JWT at all.
 */
function groupsInAccessToken(accessToken: string, { iss, sub }: Claims, groupsClaim: string): unknown {
  try {
    const claims = decodeJwt(accessToken);
    return claims.iss === iss && claims.sub === sub ? claimAt(claims, groupsClaim) : undefined;
  } catch {
    return undefined;
  }
}

export function createOidcClient(settings: Settings, dispatcher: Dispatcher, log: Log): OidcClient | undefined {
  const { HARNESS_ENGINE_OIDC_CLIENT_ID: clientId, HARNESS_ENGINE_OIDC_CLIENT_SECRET: secret } = settings;
  if (!clientId) return undefined;
  const issuer = URL.parse(issuerOf(settings)?.id ?? "");
  const origin = settings.HARNESS_ENGINE_PUBLIC_URL;
  if (!issuer || !origin) {
    throw new SettingsError("HARNESS_ENGINE_OIDC_CLIENT_ID needs URLs in OIDC_ISSUER and HARNESS_ENGINE_PUBLIC_URL.");
  }

  const unavailable = (error: unknown): never => {
    log.error({ cause: messageOf(error) }, "The issuer could not be used");
    throw issuerUnavailable();
  };

  const discover = lazy(async () => {
    const oidc = await import("openid-client");
    const through = fetchThrough(dispatcher);
    const execute = issuer.protocol === "http:" ? [oidc.allowInsecureRequests] : [];
    const options = { timeout: 10, execute, [oidc.customFetch]: through as CustomFetch };
    const config = await oidc.discovery(issuer, clientId, {}, oidc.None(), options).catch(unavailable);
    if (!secret) return { oidc, config };
    // The library holds a client to one way of sending its secret, so the secret is added on the way out.
    const advertised = config.serverMetadata().token_endpoint_auth_methods_supported;
    const askForToken = tokenRequests(dispatcher, { client_id: clientId, client_secret: secret }, advertised);
    config[oidc.customFetch] = (url, request) =>
      request.body instanceof URLSearchParams && request.body.has("grant_type")
        ? askForToken(url, request.body, request.signal)
        : (through as CustomFetch)(url, request);
    return { oidc, config };
  });

  /** Many issuers put the email and groups only here. */
  async function userInfo(accessToken: string, subject: string): Promise<object> {
    const { oidc, config } = await discover();
    if (!config.serverMetadata().userinfo_endpoint) return {};
    return oidc
      .fetchUserInfo(config, accessToken, subject)
      .catch((error: { status?: number; cause?: { status?: number } }) => {
        // Entra's endpoint refuses the token when the scopes name an API of your own.
        const status = error.status ?? error.cause?.status;
        if (status !== 401 && status !== 403) throw error;
        log.warn({ status }, "The issuer refused to give user info, so only the tokens' claims are used");
        return {};
      });
  }

  const ownTokens = new LRUCache<string, string>({
    max: 1,
    ttl: 1,
    async fetchMethod(_key, _stale, { options }) {
      const { oidc, config } = await discover();
      const granted = await oidc.clientCredentialsGrant(config).catch(unavailable);
      options.ttl = Math.ceil((granted.expires_in || 60) * 500);
      return granted.access_token;
    },
  });

  return {
    origin,
    ownToken: () => ownTokens.forceFetch(clientId),

    async begin(note = "") {
      const { oidc, config } = await discover();
      const state = `${oidc.randomState()}.${note}`;
      const attempt = { verifier: oidc.randomPKCECodeVerifier(), state, nonce: oidc.randomNonce() };
      const url = oidc.buildAuthorizationUrl(config, {
        redirect_uri: origin + CALLBACK_PATH,
        scope: settings.HARNESS_ENGINE_OIDC_SCOPES,
        code_challenge: await oidc.calculatePKCECodeChallenge(attempt.verifier),
        code_challenge_method: "S256",
        state: attempt.state,
        nonce: attempt.nonce,
      });
      return { url: url.href, attempt };
    },

    async finish(path, { verifier, state, nonce }) {
      const { oidc, config } = await discover();
      try {
        const checks = { pkceCodeVerifier: verifier, expectedState: state, expectedNonce: nonce };
        const tokens = await oidc.authorizationCodeGrant(config, new URL(path, origin), checks);
        // Expecting a nonce makes the library insist on an ID token.
        const identity = tokens.claims() as Claims;
        const claims = { ...identity, ...(await userInfo(tokens.access_token, identity.sub)) };
        const name = settings.HARNESS_ENGINE_GROUPS_CLAIM;
        const groups = claimAt(claims, name) ?? groupsInAccessToken(tokens.access_token, identity, name);
        return callerOfClaims({ ...claims, [name]: groups }, name, log);
      } catch (error) {
        log.warn({ cause: messageOf(error), refusal: (error as { error?: string }).error }, "A sign-in failed");
        throw new EngineError(401, "The identity provider did not sign you in.");
      }
    },
  };
}

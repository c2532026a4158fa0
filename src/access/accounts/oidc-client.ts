// The engine as a client of the issuer: the code flow with PKCE for people, and client credentials for itself.
import { LRUCache } from "lru-cache";
import { EngineError, messageOf } from "../../common/errors.ts";
import { lazy } from "../../common/lazy.ts";
import type { Log } from "../../common/log.ts";
import { type Settings, SettingsError } from "../../settings/settings.ts";
import type { Caller } from "../caller.ts";
import { callerOfClaims } from "../identity/claims.ts";
import { issuerOf } from "../identity/issuer.ts";
import { issuerUnavailable } from "../refusals.ts";

export const CALLBACK_PATH = "/api/auth/callback";

/** What ties the issuer's answer to the browser that asked for it. */
export interface Attempt {
  verifier: string;
  state: string;
  nonce: string;
}

export interface OidcClient {
  /** The origin that the issuer sends browsers back to. */
  origin: string;
  begin(): Promise<{ url: string; attempt: Attempt }>;
  /** `path` is the callback as the browser asked for it, with its query. */
  finish(path: string, attempt: Attempt): Promise<Caller>;
  ownToken(): Promise<string>;
}

export function createOidcClient(settings: Settings, log: Log): OidcClient | undefined {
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
    const authentication = secret ? oidc.ClientSecretBasic(secret) : oidc.None();
    const options = { timeout: 10, execute: issuer.protocol === "http:" ? [oidc.allowInsecureRequests] : [] };
    return { oidc, config: await oidc.discovery(issuer, clientId, {}, authentication, options).catch(unavailable) };
  });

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

    async begin() {
      const { oidc, config } = await discover();
      const attempt = { verifier: oidc.randomPKCECodeVerifier(), state: oidc.randomState(), nonce: oidc.randomNonce() };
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
        const claims = tokens.claims() as { sub: string };
        // Many issuers put the email and groups only here.
        const more = config.serverMetadata().userinfo_endpoint
          ? await oidc.fetchUserInfo(config, tokens.access_token, claims.sub)
          : {};
        return callerOfClaims({ ...claims, ...more }, settings.HARNESS_ENGINE_GROUPS_CLAIM);
      } catch (error) {
        log.warn({ cause: messageOf(error), refusal: (error as { error?: string }).error }, "A sign-in failed");
        throw new EngineError(401, "The identity provider did not sign you in.");
      }
    },
  };
}

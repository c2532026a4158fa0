import { createRemoteJWKSet, customFetch, errors, type JWTVerifyGetKey, jwtVerify } from "jose";
import { LRUCache } from "lru-cache";
import type { Dispatcher } from "undici";
import { z } from "zod";
import { EngineError } from "../../common/errors.ts";
import { lazy } from "../../common/lazy.ts";
import type { Log } from "../../common/log.ts";
import type { Caller } from "../../domain/caller.ts";
import { fetchThrough } from "../../network/outbound.ts";
import type { Settings } from "../../settings/settings.ts";
import { invalidBearer, issuerUnavailable } from "../refusals.ts";
import { callerOfClaims } from "./claims.ts";
import { discoveryUrl, type Issuer, spellingsOf } from "./issuer.ts";

export type VerifyBearer = (token: string) => Promise<Caller>;

const requiredClaims = z.looseObject({ sub: z.string().regex(/^\S/), exp: z.number(), iat: z.number() });

async function discoverKeysUrl(issuer: string, dispatcher: Dispatcher): Promise<string> {
  const response = await fetchThrough(dispatcher)(discoveryUrl(issuer), { signal: AbortSignal.timeout(5000) });
  return z.object({ jwks_uri: z.url() }).parse(await response.json()).jwks_uri;
}

export function createBearerVerifier(
  issuer: Issuer,
  settings: Settings,
  dispatcher: Dispatcher,
  log: Log,
): VerifyBearer {
  const keysLifetime = settings.JWKS_TTL_SECONDS * 1000;
  const verified = new LRUCache<string, { caller: Caller; until: number }>({ max: 10_000 });
  const loadKeys = lazy(async () =>
    createRemoteJWKSet(new URL(issuer.keysUrl ?? (await discoverKeysUrl(issuer.id, dispatcher))), {
      cacheMaxAge: keysLifetime,
      [customFetch]: fetchThrough(dispatcher),
    }),
  );

  // An outage of the issuer must not look like a bad token, or every client would sign its user out.
  const findKey: JWTVerifyGetKey = async (header, token) => {
    try {
      return await (await loadKeys())(header, token);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error;
      log.error({ err: error }, "The issuer's keys could not be read");
      throw issuerUnavailable();
    }
  };

  return async (token) => {
    const known = verified.get(token);
    if (known && Date.now() < known.until) return known.caller;
    try {
      const options = { issuer: spellingsOf(issuer.id), audience: issuer.audiences, algorithms: ["RS256", "ES256"] };
      const claims = requiredClaims.parse((await jwtVerify(token, findKey, options)).payload);
      const caller = {
        ...callerOfClaims(claims, settings.HARNESS_ENGINE_GROUPS_CLAIM, log),
        token,
        vouchedAt: claims.iat * 1000,
      };
      verified.set(token, { caller, until: Math.min(claims.exp * 1000, Date.now() + keysLifetime) });
      return caller;
    } catch (error) {
      if (error instanceof EngineError) throw error;
      log.debug({ cause: String(error) }, "Refused a bearer token");
      throw invalidBearer();
    }
  };
}

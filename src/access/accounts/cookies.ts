// The console's cookies, and keeping other sites from riding on them.
import type { IncomingHttpHeaders } from "node:http";
import { parseCookie, stringifySetCookie } from "cookie";
import type { Settings } from "../../settings/settings.ts";
import { crossSite } from "../refusals.ts";

const READING_METHODS = ["GET", "HEAD", "OPTIONS"];

/** A `sign_in_` cookie carries one visit to the issuer from its start to its end. Each tab has its own. */
type Purpose = "session" | `sign_in_${string}`;

export interface Cookies {
  read(headers: IncomingHttpHeaders, purpose: Purpose): string | undefined;
  /** The sign-ins that this browser has begun and not finished, the oldest first. */
  signIns(headers: IncomingHttpHeaders): Purpose[];
  /** A `Set-Cookie` value. Zero seconds removes the cookie. */
  header(purpose: Purpose, value: string, seconds: number): string;
  requireOwnSite(method: string, headers: IncomingHttpHeaders): void;
}

export function createCookies(settings: Settings): Cookies {
  const secure = settings.HARNESS_ENGINE_PUBLIC_URL?.startsWith("https:") ?? false;
  // With this prefix, a sibling host cannot plant a cookie of the same name.
  const nameOf = (purpose: Purpose): string => `${secure ? "__Host-" : ""}harness_${purpose}`;
  const trustedOrigins = [settings.HARNESS_ENGINE_PUBLIC_URL, ...(settings.CORS_ORIGINS ?? [])];

  // `SameSite` is not enough: another port or a sibling host counts as the same site.
  function isOwnSite({ origin, host, "sec-fetch-site": site }: IncomingHttpHeaders): boolean {
    if (origin && trustedOrigins.includes(origin)) return true;
    if (site) return site === "same-origin";
    // Browsers send no `Sec-Fetch-Site` over plain HTTP, but always an `Origin` with a write.
    return origin === undefined || URL.parse(origin)?.host === (host ?? "");
  }

  return {
    read: (headers, purpose) => parseCookie(headers.cookie ?? "")[nameOf(purpose)],
    signIns: (headers) =>
      Object.keys(parseCookie(headers.cookie ?? ""))
        .filter((name) => name.startsWith(nameOf("sign_in_")) && /^[\w-]+$/.test(name))
        .map((name) => `sign_in_${name.slice(nameOf("sign_in_").length)}` as const),
    header: (purpose, value, seconds) =>
      stringifySetCookie(nameOf(purpose), value, {
        maxAge: Math.floor(seconds),
        path: "/",
        httpOnly: true,
        sameSite: "lax",
        secure,
      }),
    requireOwnSite(method, headers) {
      if (!READING_METHODS.includes(method) && !isOwnSite(headers)) throw crossSite();
    },
  };
}

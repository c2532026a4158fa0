// Signing in to the console and out of it. Browsers visit the routes that redirect, so those fail with a page.
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { SIGN_IN_LINK_PATH } from "../../access/accounts/accounts.ts";
import type { Cookies } from "../../access/accounts/cookies.ts";
import { CALLBACK_PATH, type OidcClient } from "../../access/accounts/oidc-client.ts";
import { EngineError } from "../../common/errors.ts";
import { digest } from "../../common/hash.ts";
import { type BrowserSession, meSchema, type SignIns } from "../../services/accounts/sign-ins.ts";
import { json } from "../../settings/fields.ts";
import { type App, PUBLIC, success } from "../app.ts";
import { answers, HTML_PAGE, REDIRECT } from "../responses.ts";

const START_PATH = "/api/auth/sign-in";
const ATTEMPT_SECONDS = 900;
/** Each unfinished sign-in has a cookie, and a server refuses a request that carries too many. */
const MAX_ATTEMPTS = 8;
const MAX_NOTED_PATH_CHARACTERS = 200;

/** A path on this site. Browsers read `//x` and `/\x` as another host. */
const returnPath = z
  .string()
  .max(1000)
  .regex(/^\/(?![/\\])[!-~]*$/)
  .catch("/");
const attemptCookie = json(z.object({ verifier: z.string(), state: z.string(), nonce: z.string(), returnPath }));

const cookieFor = (state: string): `sign_in_${string}` => `sign_in_${digest([state], "base64url").slice(0, 12)}`;

/** The page to return to also travels in `state`, so that it is known after the cookie has expired. */
const pathNote = (path: string): string =>
  Buffer.from(path.length > MAX_NOTED_PATH_CHARACTERS ? "/" : path).toString("base64url");
const pathIn = (state: string): string =>
  returnPath.parse(Buffer.from(state.split(".")[1] ?? "", "base64url").toString());

const PAGE_OR_REDIRECT = { 200: HTML_PAGE, 303: REDIRECT, 401: HTML_PAGE };

export const signInOptionsSchema = z.object({ oidc_url: z.string().nullable() });

const SCHEMAS = {
  options: {
    summary: "Where to sign in, if there is an issuer",
    response: answers(signInOptionsSchema),
  },
  me: { summary: "Who is calling", response: answers(meSchema) },
  signOut: { summary: "End the session", response: answers(z.object({ signed_out: z.boolean() })) },
  link: {
    summary: "Sign in with a one-time link",
    querystring: z.object({
      token: z
        .string()
        .regex(/^[\w-]+$/)
        .catch(""),
    }),
    response: PAGE_OR_REDIRECT,
  },
  start: {
    summary: "Sign in at the issuer",
    querystring: z.object({ return_to: returnPath }),
    response: { 303: REDIRECT },
  },
  callback: { hide: true, querystring: z.object({ state: z.string().catch("") }) },
};

export interface SignInParts {
  signIns: SignIns;
  cookies: Cookies;
  /** Undefined unless the console has a client at the issuer. */
  oidc: OidcClient | undefined;
}

/** Nothing is escaped, so no argument may hold a user's text. */
function page(reply: FastifyReply, status: number, text: string, link: string, href: string): FastifyReply {
  return reply
    .code(status)
    .header("content-security-policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
    .type("text/html; charset=utf-8")
    .send(`<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Sign in to Harness Engine</title>
<style>main { max-width: 26rem; margin: 25vh auto; padding: 1rem; font: 1rem/1.55 system-ui, sans-serif }</style>
<main><h1>Harness Engine</h1><p>${text}</p><p><a href="${href}">${link}</a></p></main></html>`);
}

export function signInRoutes(app: App, { signIns, cookies, oidc }: SignInParts): void {
  // A HEAD request, as a mail scanner sends, must not spend a link or a code.
  const visited = {
    config: PUBLIC,
    exposeHeadRoute: false,
    onRequest: async (_request: unknown, reply: FastifyReply) => void reply.header("cache-control", "no-store"),
  };

  function enter(reply: FastifyReply, { secret, seconds }: BrowserSession, path: string): FastifyReply {
    return reply.header("set-cookie", cookies.header("session", secret, seconds)).redirect(path, 303);
  }

  app.get("/api/auth/options", { config: PUBLIC, schema: SCHEMAS.options }, async () =>
    success({ oidc_url: oidc ? oidc.origin + START_PATH : null }),
  );

  app.get("/api/auth/me", { schema: SCHEMAS.me }, async ({ caller }) => success(await signIns.describe(caller)));

  app.post("/api/auth/sign-out", { config: PUBLIC, schema: SCHEMAS.signOut }, async ({ method, headers }, reply) => {
    cookies.requireOwnSite(method, headers);
    await signIns.end(cookies.read(headers, "session") ?? "");
    reply.header("set-cookie", cookies.header("session", "", 0));
    return success({ signed_out: true });
  });

  app.get(SIGN_IN_LINK_PATH, { ...visited, schema: SCHEMAS.link }, async ({ query, headers }, reply) => {
    // Otherwise another site could sign its visitors in to an account of its own, unnoticed.
    if (["cross-site", "same-site"].includes(String(headers["sec-fetch-site"]))) {
      const text = "Another site sent you to this sign-in link. Go on only if you asked for it.";
      return page(reply, 200, text, "Sign in", `?token=${query.token}`);
    }
    const session = await signIns.withLink(query.token);
    if (session) return enter(reply, session, "/");
    if (await signIns.isValid(cookies.read(headers, "session") ?? "")) return reply.redirect("/", 303);
    const text = "This link has been used or has expired. <code>harness-engine users link EMAIL</code> makes another.";
    return page(reply, 401, text, "Open the console", "/");
  });

  if (!oidc) return;

  const tryAgain = (reply: FastifyReply, status: number, text: string, path: string): FastifyReply =>
    page(reply, status, text, "Try again", `${START_PATH}?${new URLSearchParams({ return_to: path })}`);

  const refused = (reply: FastifyReply, error: unknown, path: string): FastifyReply => {
    if (!(error instanceof EngineError)) throw error;
    return tryAgain(reply, error.status, error.message, path);
  };

  app.get(START_PATH, { ...visited, schema: SCHEMAS.start }, async ({ query: { return_to }, headers }, reply) => {
    try {
      const { url, attempt } = await oidc.begin(pathNote(return_to));
      const stale = cookies.signIns(headers).slice(0, 1 - MAX_ATTEMPTS);
      for (const purpose of stale) reply.header("set-cookie", cookies.header(purpose, "", 0));
      const kept = JSON.stringify({ ...attempt, returnPath: return_to });
      reply.header("set-cookie", cookies.header(cookieFor(attempt.state), kept, ATTEMPT_SECONDS));
      return reply.redirect(url, 303);
    } catch (error) {
      return refused(reply, error, return_to);
    }
  });

  app.get(
    CALLBACK_PATH,
    { ...visited, schema: SCHEMAS.callback },
    async ({ url, query: { state }, headers }, reply) => {
      const attempt = attemptCookie.safeParse(cookies.read(headers, cookieFor(state))).data;
      if (!attempt) return tryAgain(reply, 401, "This sign-in took too long, or began elsewhere.", pathIn(state));
      try {
        const session = await signIns.fromIssuer(await oidc.finish(url, attempt));
        reply.header("set-cookie", cookies.header(cookieFor(state), "", 0));
        return enter(reply, session, attempt.returnPath);
      } catch (error) {
        return refused(reply, error, attempt.returnPath);
      }
    },
  );
}

// An MCP server on the official SDK, behind that SDK's bearer check, and the real authorization server that it names.
// Anyone may log in there by name. Refresh tokens rotate, and one that is used twice ends its grant.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  fromJsonSchema,
  McpServer,
  OAuthError,
  requireBearerAuth,
} from "@modelcontextprotocol/server";
import Provider from "oidc-provider";
import { listenOnLoopback } from "./loopback.ts";

export const OWN_CLIENT = { client_id: "operators", client_secret: "dummy+secret/of the:operator" };
const LOGIN_FORM = `<!doctype html><title>Log in</title><link rel="icon" href="data:,">
<form method="post"><label>Login<input name="login"></label><button>Consent</button> <button name="deny">Deny</button></form>`;

async function listen() {
  const server = createServer();
  const { url: origin, close } = await listenOnLoopback(server);
  return { server, origin, close };
}

/** `engineUrl` is where `OWN_CLIENT` may be sent back to. */
export async function startProtectedServer(engineUrl: string) {
  const [authority, resource] = await Promise.all([listen(), listen()]);
  const url = `${resource.origin}/mcp`;
  const state = {
    /** The `expires_in` that it gives. A token really lasts ten minutes, so that a slow test is never refused one. */
    tokenSeconds: 600,
    /** Whether it lists its tools to anyone. */
    isListOpen: false,
    /** Fields that replace those of its metadata. */
    metadata: {},
    /** The tools that ran, with whose token. */
    calls: [],
    /** The `tools/call` requests that came with no token. */
    bareCalls: 0,
    /** The `grant_type` of each token request that succeeded, and `refused` for any other. */
    grants: [],
  };
  const provider = new Provider(authority.origin, {
    clients: [
      {
        ...OWN_CLIENT,
        redirect_uris: [`${engineUrl}/console/connections/callback`],
        grant_types: ["authorization_code", "refresh_token", "client_credentials"],
      },
    ],
    pkce: { required: () => true },
    rotateRefreshToken: true,
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_context, audience) => ({ audience, scope: "read write" }),
      },
    },
    cookies: { keys: ["dummy-key"] },
    ttl: { Interaction: 600, Session: 600, Grant: 600, AccessToken: 600, RefreshToken: 600, ClientCredentials: 600 },
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  });
  provider.on("grant.success", ({ oidc, body }) => {
    state.grants.push(oidc.params.grant_type);
    body.expires_in = state.tokenSeconds;
  });
  provider.on("grant.error", () => state.grants.push("refused"));
  const grantIds = new Map();

  async function interact(request, response) {
    if (request.method === "GET") return response.setHeader("content-type", "text/html").end(LOGIN_FORM);
    const form = new URLSearchParams(await text(request));
    if (form.has("deny")) return provider.interactionFinished(request, response, { error: "access_denied" });
    const { params } = await provider.interactionDetails(request, response);
    const accountId = form.get("login");
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope("offline_access");
    grant.addResourceScope(params.resource, params.scope);
    grantIds.set(accountId, await grant.save());
    const result = { login: { accountId }, consent: { grantId: grantIds.get(accountId) } };
    return provider.interactionFinished(request, response, result);
  }
  const serve = provider.callback();
  authority.server.on("request", (request, response) =>
    (request.url.startsWith("/interaction/") ? interact : serve)(request, response),
  );

  async function verifyAccessToken(token) {
    const found = (await provider.AccessToken.find(token)) ?? (await provider.ClientCredentials.find(token));
    if (found?.aud !== url) throw new OAuthError("invalid_token", "The token is not for this server");
    const { clientId, accountId = clientId, scope = "", exp: expiresAt } = found;
    return { token, clientId, scopes: scope.split(" "), expiresAt, extra: { accountId } };
  }
  const handler = createMcpHandler(({ authInfo }) => {
    const server = new McpServer({ name: "notes", version: "1" });
    for (const name of ["whoami", "write"]) {
      server.registerTool(name, { inputSchema: fromJsonSchema({ type: "object" }) }, () => {
        const { token, extra } = authInfo;
        state.calls.push({ name, account: extra.accountId, token });
        return { content: [{ type: "text", text: `You are ${extra.accountId}, with ${token}` }] };
      });
    }
    return server;
  });
  const resourceMetadataUrl = `${resource.origin}/.well-known/oauth-protected-resource/mcp`;
  async function answer(request) {
    if (request.url === resourceMetadataUrl) {
      return Response.json({ resource: url, authorization_servers: [authority.origin], ...state.metadata });
    }
    const { method, params } = request.method === "POST" ? await request.clone().json() : {};
    const isCall = method === "tools/call";
    if (isCall && !request.headers.has("authorization")) state.bareCalls++;
    if (state.isListOpen && !isCall) return handler.fetch(request);
    const requiredScopes = [params?.name === "write" ? "write" : "read"];
    const authInfo = await requireBearerAuth({ verifier: { verifyAccessToken }, requiredScopes, resourceMetadataUrl })(
      request,
    );
    return authInfo instanceof Response ? authInfo : handler.fetch(request, { authInfo });
  }
  resource.server.on("request", toNodeHandler({ fetch: answer }));

  return Object.assign(state, {
    url,
    issuer: authority.origin,
    /** Does what a person would in a browser, and gives the query that it is sent back to the engine with. */
    async consent(address: string, form: Record<string, string>) {
      const cookies = new Map();
      let next = new URL(address);
      while (next.origin === authority.origin) {
        const login = next.pathname.startsWith("/interaction/") && { method: "POST", body: new URLSearchParams(form) };
        const headers = { cookie: [...cookies.values()].join("; ") };
        const response = await fetch(next, { ...login, headers, redirect: "manual" });
        for (const [pair] of response.headers.getSetCookie().map((line) => line.split(";")))
          cookies.set(pair.split("=")[0], pair);
        if (!response.headers.has("location")) throw new Error(await response.text());
        next = new URL(response.headers.get("location"), next);
      }
      return Object.fromEntries(next.searchParams);
    },
    /** As the user would, in the authorization server's own pages. */
    async revoke(account: string) {
      const id = grantIds.get(account);
      await Promise.all([provider.AccessToken, provider.RefreshToken].map((kind) => kind.revokeByGrantId(id)));
    },
    expire: async (token: string) => (await provider.AccessToken.find(token)).destroy(),
    isValid: async (token: string) => Boolean(await provider.AccessToken.find(token)),
    close: () => Promise.all([authority.close(), resource.close()]),
  });
}

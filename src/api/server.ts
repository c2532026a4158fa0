import Fastify, { type FastifyReply, type FastifyRequest, type HTTPMethods } from "fastify";
import type { Identity } from "../access/access.ts";
import { ByteBudget } from "../common/byte-budget.ts";
import { EngineError } from "../common/errors.ts";
import { stringifyJson } from "../common/exact-json.ts";
import type { Log } from "../common/log.ts";
import type { Observability } from "../observability/observability.ts";
import type { Settings } from "../settings/settings.ts";
import { refuseOtherHosts } from "./allowed-hosts.ts";
import type { App } from "./app.ts";
import { allowOrigins } from "./cors.ts";
import { publicError, sendError } from "./errors.ts";
import { parseJsonBodies } from "./json-body.ts";
import { observeRequests } from "./observe-requests.ts";
import { OpenRequests } from "./open-requests.ts";
import { describeRoutes } from "./openapi/document.ts";
import { boundRequests } from "./request-bounds.ts";
import { budgetAnswers, budgetBodies } from "./request-bytes.ts";
import { OpenStreams } from "./streams/open-streams.ts";
import { compileValidator } from "./validation.ts";

const METHODS: HTTPMethods[] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

/** How long a request may take to arrive. */
const UPLOAD_MILLISECONDS = 300_000;

/** These ignore credentials, so that a bad token cannot fail a health check. */
const PROBES = new Set<unknown>(["/health", "/healthz", "/readyz", "/metrics"]);

/** Even on a route that needs no caller, clients learn from a 401 that they must sign in again. */
function refuseBadBearer(error: unknown): void {
  if (error instanceof EngineError && error.code === "bearer_invalid") throw error;
}

function notFound({ url, method: asked, server }: FastifyRequest, reply: FastifyReply): never {
  const allowed = METHODS.filter((method) => server.findRoute({ method, url }));
  // A route that serves files comes here too, for one that it does not have.
  if (allowed.length === 0 || allowed.includes(asked as HTTPMethods)) throw new EngineError(404, "Not Found");
  reply.header("allow", allowed.join(", "));
  throw new EngineError(405, "Method Not Allowed");
}

export interface ServerParts {
  settings: Settings;
  identity: Identity;
  log: Log;
  observability: Observability;
  bodyBudget: ByteBudget;
}

/** A server with all that routes share, such as authentication, limits and errors. It has no routes yet. */
export async function createServer({ settings, identity, log, observability, bodyBudget }: ServerParts): Promise<App> {
  const app: App = Fastify({
    bodyLimit: settings.HARNESS_ENGINE_MAX_BODY_BYTES,
    forceCloseConnections: true,
    requestTimeout: UPLOAD_MILLISECONDS,
    routerOptions: { maxParamLength: 1024 },
    // Clients of A2A and MCP that take the endpoint for a base URL add a slash to it.
    rewriteUrl: ({ url = "/" }) => url.replace(/^(\/mcp|\/a2a\/[^/?]+)\/(?=\?|$)/, "$1"),
  });
  app.decorate("requests", new OpenRequests(app));
  app.decorate("streams", new OpenStreams(settings, observability));
  app.decorateRequest("caller");
  app.setValidatorCompiler(compileValidator);
  app.setReplySerializer((body) => stringifyJson(body));

  parseJsonBodies(app);
  observeRequests(app, observability);
  refuseOtherHosts(app, settings);
  if (settings.CORS_ORIGINS?.length) await allowOrigins(app, settings.CORS_ORIGINS);
  app.addHook("onRequest", async (request, reply) => {
    // Fastify's own not-found handler runs only after it has read the body, which would let anyone upload one.
    if (request.is404) notFound(request, reply);
    const { config, url } = request.routeOptions;
    if (config.public) {
      if (request.headers.authorization && !PROBES.has(url)) await identity.identify(request).catch(refuseBadBearer);
      return;
    }
    const within = { caller: { traceparent: request.headers.traceparent?.toString() } };
    request.caller = await observability.step("authn", within, () => identity.identify(request));
  });
  boundRequests(app, settings);
  budgetBodies(app, bodyBudget);
  budgetAnswers(app, new ByteBudget(settings.HARNESS_ENGINE_MAX_BYTES_IN_FLIGHT));
  app.setErrorHandler((error, _request, reply) => sendError(reply, publicError(error, log)));
  app.setNotFoundHandler(notFound);

  await describeRoutes(app);
  return app;
}

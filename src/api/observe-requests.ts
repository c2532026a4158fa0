import { secondsSince } from "../observability/instruments.ts";
import type { Observability } from "../observability/observability.ts";
import type { App } from "./app.ts";

const UNMEASURED = new Set(["/", "/health", "/healthz", "/metrics"]);
const TRACED = /^\/(api|v1|a2a|mcp)\b/;

/** Comes before any hook that can refuse. Metrics are labelled by route, so that no id or unknown path becomes a label. */
export function observeRequests(app: App, observability: Observability): void {
  const { metrics } = observability;
  app.addHook("onRequest", (request, { raw: response }, done) => {
    const { method, headers } = request;
    const route = request.routeOptions.url ?? "unmatched";
    if (UNMEASURED.has(route)) return done();
    const start = performance.now();
    const span = TRACED.test(route)
      ? observability.tracing?.request(method, route, headers.traceparent?.toString())
      : undefined;
    if (span) headers.traceparent = span.traceparent;
    metrics.activeRequests++;
    // Unlike Fastify's own hook, this also comes when the client leaves.
    response.once("close", () => {
      metrics.activeRequests--;
      span?.end(response.statusCode);
      const status = response.headersSent ? `${Math.floor(response.statusCode / 100)}xx` : "error";
      const agentName = metrics.agentNames.get(request.caller) ?? "unknown";
      metrics.request(secondsSince(start), method, route.replace(/:\w+/g, ":id"), status, agentName);
    });
    done();
  });
}

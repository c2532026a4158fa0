import { z } from "zod";
import type { Readiness } from "../../cluster/readiness.ts";
import { type App, PUBLIC } from "../app.ts";

const SCHEMAS = {
  health: { summary: "Whether the process answers", response: { 200: z.object({ status: z.string() }) } },
  healthz: {
    summary: "Whether the database answers",
    response: {
      200: z.object({
        status: z.enum(["healthy", "unhealthy"]),
        details: z.record(z.string(), z.string()),
        timestamp: z.number().describe("In Unix seconds."),
        service: z.string(),
      }),
    },
  },
  readyz: {
    summary: "Whether this replica should get traffic",
    response: {
      200: z.object({ ready: z.boolean() }),
      503: z.object({ ready: z.boolean(), error: z.string() }).describe("It should not"),
    },
  },
};

export function healthRoutes(app: App, { readiness }: { readiness: Readiness }): void {
  app.get("/health", { config: PUBLIC, schema: SCHEMAS.health }, async () => ({ status: "ok" }));

  app.get("/healthz", { config: PUBLIC, schema: SCHEMAS.healthz }, async () => {
    const report = await readiness.ping().then(
      () => ({ status: "healthy", details: {} }) as const,
      () => ({ status: "unhealthy", details: { mongodb: "Not connected" } }) as const,
    );
    return { ...report, timestamp: Math.floor(Date.now() / 1000), service: "harness-engine" };
  });

  app.get("/readyz", { config: PUBLIC, schema: SCHEMAS.readyz }, async (_request, reply) => {
    const error = await readiness.fault();
    return error ? reply.code(503).send({ ready: false, error }) : { ready: true };
  });
}

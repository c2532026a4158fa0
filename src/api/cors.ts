import type { FastifyRequest } from "fastify";
import type { App } from "./app.ts";

const ALLOWED = {
  methods: ["GET", "POST", "PUT", "PATCH", "DELETE"],
  exposedHeaders: ["x-harness-run-id", "x-harness-id", "retry-after", "mcp-session-id", "www-authenticate"],
  maxAge: 600,
};

/** Only an origin that is listed by name may send cookies. */
export async function allowOrigins(app: App, origins: readonly string[]): Promise<void> {
  const named = new Set(origins);
  const others = { ...ALLOWED, origin: named.delete("*") && "*" };
  const delegator = async ({ headers }: FastifyRequest): Promise<object> =>
    named.has(headers.origin ?? "") ? { ...ALLOWED, origin: true, credentials: true } : others;
  await app.register(import("@fastify/cors"), { delegator });
}

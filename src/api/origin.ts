import type { FastifyRequest } from "fastify";
import type { Settings } from "../settings/settings.ts";

/** Where clients reach this engine. */
export function originOf({ protocol, host }: FastifyRequest, settings: Settings): string {
  return settings.HARNESS_ENGINE_PUBLIC_URL ?? `${protocol}://${host}`;
}

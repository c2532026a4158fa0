// Bounds on what requests can hold of a replica, so that one caller cannot take it from the others.
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { Counts } from "../common/counts.ts";
import { EngineError } from "../common/errors.ts";
import { jsonShapeFault } from "../common/json-shape.ts";
import type { Settings } from "../settings/settings.ts";
import type { App } from "./app.ts";

const PUBLIC_BODY_BYTES = 64 * 1024;
/** A smaller answer fits the socket's own buffer. */
const LARGE_ANSWER_BYTES = 16 * 1024;

export function shapeRefusal(json: string, name: string): EngineError | undefined {
  const fault = jsonShapeFault(json);
  return fault ? new EngineError(413, `${name} ${fault}`, { code: "request_too_complex" }) : undefined;
}

/** Resets the connection if its reader takes nothing for the time allowed. Any progress starts that time anew. */
export function resetIfStalled(response: ServerResponse, settings: Settings): void {
  response.setTimeout(settings.HARNESS_ENGINE_STALLED_READER_SECONDS * 1000);
}

/** Resolves once the reader has taken what was written, or has gone. */
export async function drained(response: ServerResponse, settings: Settings, gone: AbortSignal): Promise<void> {
  resetIfStalled(response, settings);
  await once(response, "drain", { signal: gone }).catch(() => {});
  response.setTimeout(0);
}

/** Comes after the hook that identifies the caller. A stream, a long poll and an upload count until they end. */
export function boundRequests(app: App, settings: Settings): void {
  const { HARNESS_ENGINE_MAX_REQUESTS: mostInAll, HARNESS_ENGINE_MAX_RUNS_PER_CALLER: runsEach } = settings;
  const mostEach = settings.HARNESS_ENGINE_MAX_REQUESTS_PER_CALLER ?? Math.max(1000, 5 * runsEach);
  const open = new Counts();

  app.addHook("onRequest", ({ caller }, { raw: response }, done) => {
    if (!caller || response.destroyed) return done();
    if (open.total >= mostInAll || open.of(caller.subject) >= mostEach) {
      const message = "Too many requests and streams are open. Close some, or try again in a moment.";
      return done(new EngineError(503, message, { code: "too_many_requests", retryAfterSeconds: 5 }));
    }
    open.add(caller.subject, 1);
    response.once("close", () => open.add(caller.subject, -1));
    done();
  });
  app.addHook("onRoute", (route) => {
    if (route.config?.public) route.bodyLimit ??= PUBLIC_BODY_BYTES;
  });
  app.addHook("onSend", (_request, { raw: response }, payload, done) => {
    if (typeof payload !== "string" || payload.length > LARGE_ANSWER_BYTES) resetIfStalled(response, settings);
    done();
  });
}

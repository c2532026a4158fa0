import { once } from "node:events";
import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import type { EngineError } from "../../common/errors.ts";
import type { Reader } from "../../runs/follow.ts";
import type { Observer } from "../../runs/observer.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Encoder } from "./frames.ts";

const HEADERS = {
  "content-type": "text/event-stream; charset=utf-8",
  "cache-control": "no-cache, no-transform",
  connection: "keep-alive",
  "x-accel-buffering": "no",
};

/** The server-sent event streams that this replica is feeding. */
export class OpenStreams {
  closed = false;
  readonly #responses = new Set<ServerResponse>();
  readonly #heartbeat: NodeJS.Timeout;

  constructor(
    settings: Settings,
    private readonly observer: Observer,
  ) {
    this.#heartbeat = setInterval(() => {
      for (const response of this.#responses) if (!response.writableNeedDrain) response.write(": keepalive\n\n");
    }, settings.HARNESS_ENGINE_LONG_POLL_SECONDS * 1000).unref();
  }

  /** Answers with what `feed` delivers. If that rejects with an `EngineError`, the last frame says so. */
  async send(reply: FastifyReply, encode: Encoder, feed: (reader: Reader) => Promise<void>): Promise<void> {
    const response = reply.hijack().raw;
    if (response.destroyed) return;
    const gone = new AbortController();
    const onClose = (): void => gone.abort();
    const { signal } = gone;
    response.on("close", onClose).writeHead(200, { ...(reply.getHeaders() as OutgoingHttpHeaders), ...HEADERS });
    response.flushHeaders();
    this.#responses.add(response);
    const reader: Reader = {
      signal,
      deliver(events) {
        let frames = "";
        for (const event of events) frames += encode(event);
        if (!frames || response.write(frames)) return undefined;
        return once(response, "drain", { signal }).then(ignore, ignore);
      },
    };
    try {
      await this.observer.step("stream.validate_and_encode", reply.request, () => feed(reader));
    } catch (error) {
      const { code = "stream_failed", message } = error as EngineError;
      response.write(encode({ sequence: 0, at: Date.now(), type: "run.failed", data: { code, message } }));
    } finally {
      this.#responses.delete(response);
      response.off("close", onClose).end();
    }
  }

  /** Resets the streams that are still open, so that no client takes one for complete. */
  close(): void {
    this.closed = true;
    clearInterval(this.#heartbeat);
    for (const response of this.#responses) response.destroy();
  }
}

function ignore(): void {}

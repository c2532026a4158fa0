import type { OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import type { EngineError } from "../../common/errors.ts";
import type { RunEvent } from "../../domain/events.ts";
import type { Observer } from "../../domain/observer.ts";
import type { Reader } from "../../journal/follow.ts";
import type { Settings } from "../../settings/settings.ts";
import { drained, resetIfStalled } from "../request-bounds.ts";
import type { Encoder } from "./frames.ts";

const HEADERS = {
  "content-type": "text/event-stream; charset=utf-8",
  "cache-control": "no-cache, no-transform",
  connection: "keep-alive",
  "x-accel-buffering": "no",
};

/** Events are encoded this much at a time, so a reader that has stopped holds little more. */
const WRITE_CHARACTERS = 64 * 1024;

/** The server-sent event streams that this replica is feeding. */
export class OpenStreams {
  closed = false;
  readonly #responses = new Set<ServerResponse>();
  readonly #heartbeat: NodeJS.Timeout;

  constructor(
    private readonly settings: Settings,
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
    const deliver = (events: RunEvent[], from = 0): Promise<void> | undefined => {
      for (let next = from; next < events.length; ) {
        let frames = "";
        while (next < events.length && frames.length < WRITE_CHARACTERS) frames += encode(events[next++] as RunEvent);
        if (!frames || response.write(frames)) continue;
        return drained(response, this.settings, signal).then(() =>
          signal.aborted ? undefined : deliver(events, next),
        );
      }
      return undefined;
    };
    try {
      await this.observer.step("stream.validate_and_encode", reply.request, () => feed({ signal, deliver }));
    } catch (error) {
      const { code = "stream_failed", message } = error as EngineError;
      response.write(encode({ sequence: 0, at: Date.now(), type: "run.failed", data: { code, message } }));
    } finally {
      this.#responses.delete(response);
      if (response.writableLength > 0) resetIfStalled(response, this.settings);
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

// HTTP requests to one MCP server, as both network transports make them.
import { createParser } from "eventsource-parser";
import type { Dispatcher } from "undici";
import type { Hold, Reserve } from "../../common/byte-budget.ts";
import { collect } from "../../common/collect.ts";
import { tooLargeFault } from "./faults.ts";

export interface Endpoint {
  url: URL;
  dispatcher: Dispatcher;
  /** Asked for each request, since a signature among them expires. */
  headers(): Record<string, string>;
  maxMessageBytes: number;
  /** Room in memory for a message, charged to the session's user. */
  hold(): Hold;
}

export interface Exchange {
  method: "GET" | "POST" | "DELETE";
  url?: URL;
  headers?: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

export type Answer = Dispatcher.ResponseData;

/** Follows only redirects that keep the method and the origin, so that credentials stay where they were meant to go. */
export async function exchange(endpoint: Endpoint, request: Exchange, redirectsLeft = 3): Promise<Answer> {
  const { url = endpoint.url, method, body, signal } = request;
  const answer = await endpoint.dispatcher.request({
    origin: url.origin,
    path: url.pathname + url.search,
    headers: { ...endpoint.headers(), ...request.headers },
    method,
    body,
    signal,
  });
  if (redirectsLeft === 0 || (answer.statusCode !== 307 && answer.statusCode !== 308)) return answer;
  const next = URL.parse(String(answer.headers.location), url.href);
  if (next?.origin !== url.origin) return answer;
  discard(answer);
  return exchange(endpoint, { ...request, url: next }, redirectsLeft - 1);
}

export function discard(answer: Answer): void {
  answer.body.dump().catch(() => {});
}

export function isEventStream(answer: Answer): boolean {
  return /^text\/event-stream/i.test(String(answer.headers["content-type"]));
}

export async function readBody({ body }: Answer, limit: number, reserve?: Reserve): Promise<Buffer> {
  const bytes = await collect(body, limit, reserve);
  if (!bytes) throw tooLargeFault(limit);
  return bytes;
}

export interface StreamEvent {
  id?: string;
  event: string;
  data: Buffer;
}

/** Latin-1 has one character for each byte, so the data passes through the parser unchanged, valid UTF-8 or not. */
export async function readEvents(
  { body }: Answer,
  limit: number,
  reserve: Reserve,
  handlers: { onEvent(event: StreamEvent): Promise<void>; onRetry?(milliseconds: number): void },
): Promise<void> {
  let pendingBytes = 0;
  const events: StreamEvent[] = [];
  const parser = createParser({
    onRetry: handlers.onRetry,
    onEvent({ id, event = "message", data }) {
      if (data.length > limit) throw tooLargeFault(limit);
      pendingBytes = 0;
      events.push({ id, event, data: Buffer.from(data, "latin1") });
    },
  });
  for await (const chunk of body) {
    pendingBytes += chunk.length;
    await reserve(pendingBytes);
    parser.feed(chunk.toString("latin1"));
    while (events.length > 0) await handlers.onEvent(events.shift() as StreamEvent);
    if (pendingBytes > limit) throw tooLargeFault(limit);
    if (pendingBytes === 0) await reserve(0);
  }
}

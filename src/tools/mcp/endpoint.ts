// HTTP requests to one MCP server, as both network transports make them.
import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { Dispatcher } from "undici";
import { decodePaced } from "../../common/pace.ts";
import { tooLargeFault } from "./faults.ts";

export interface Endpoint {
  url: URL;
  dispatcher: Dispatcher;
  /** Asked for each request, since a signature among them expires. */
  headers(): Record<string, string>;
  maxMessageBytes: number;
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

export async function readText({ body }: Answer, limit: number): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > limit) throw tooLargeFault(limit);
    chunks.push(chunk);
  }
  return decodePaced(Buffer.concat(chunks));
}

export async function readEvents(
  { body }: Answer,
  limit: number,
  handlers: { onEvent(event: EventSourceMessage): void; onRetry?(milliseconds: number): void },
): Promise<void> {
  const decoder = new TextDecoder();
  let pendingBytes = 0;
  const parser = createParser({
    onRetry: handlers.onRetry,
    onEvent(event) {
      if (event.data.length > limit) throw tooLargeFault(limit);
      pendingBytes = 0;
      handlers.onEvent(event);
    },
  });
  for await (const chunk of body) {
    pendingBytes += chunk.length;
    parser.feed(decoder.decode(chunk, { stream: true }));
    if (pendingBytes > limit) throw tooLargeFault(limit);
  }
}

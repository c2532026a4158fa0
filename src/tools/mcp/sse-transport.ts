// The older HTTP with SSE transport: answers arrive on one long stream, and the session ends with it.
import { setMaxListeners } from "node:events";
import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { stringifyJson } from "../../common/exact-json.ts";
import { discard, type Endpoint, exchange, isEventStream, readEvents } from "./endpoint.ts";
import { droppedFault, refusalFault, ServerFault, toFault } from "./faults.ts";
import { deliver } from "./wire.ts";

export class SseTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
  readonly #lifetime = new AbortController();
  #postUrl: URL | undefined;

  constructor(private readonly endpoint: Endpoint) {
    // Each request in flight listens to it.
    setMaxListeners(0, this.#lifetime.signal);
  }

  async start(): Promise<void> {
    const { endpoint } = this;
    const headers = { accept: "text/event-stream" };
    const answer = await exchange(endpoint, { method: "GET", headers, signal: this.#lifetime.signal });
    if (answer.statusCode !== 200 || !isEventStream(answer)) {
      discard(answer);
      throw answer.statusCode === 200 ? new ServerFault("The endpoint is no event stream") : refusalFault(answer);
    }
    const hold = endpoint.hold();
    await new Promise<void>((resolve, reject) => {
      readEvents(answer, endpoint.maxMessageBytes, (size) => hold.resize(size, this.#lifetime.signal), {
        onEvent: async ({ event, data }) => {
          if (event === "message" && data.length > 0) await deliver(data, hold, (message) => this.onmessage?.(message));
          if (event !== "endpoint") return;
          const url = new URL(data.toString(), endpoint.url);
          if (url.origin !== endpoint.url.origin)
            throw new ServerFault("The server asks for messages at another origin");
          this.#postUrl = url;
          resolve();
        },
      })
        .then(droppedFault, toFault)
        .then((error) => {
          hold.release();
          reject(error);
          this.onerror?.(error);
          return this.close();
        });
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const answer = await exchange(this.endpoint, {
      method: "POST",
      url: this.#postUrl,
      headers: { "content-type": "application/json" },
      body: stringifyJson(message),
      signal: this.#lifetime.signal,
    });
    discard(answer);
    if (answer.statusCode >= 300) throw refusalFault(answer, { sessionLost: answer.statusCode === 404 });
  }

  async close(): Promise<void> {
    if (this.#lifetime.signal.aborted) return;
    this.#lifetime.abort();
    this.onclose?.();
  }
}

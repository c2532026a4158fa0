// Streamable HTTP for the SDK's client. The SDK's own transport leaves a call waiting when its stream drops, cannot
// end one request, reads without a limit, holds an idle stream for each session, and costs several times the CPU.
import { setTimeout as sleep } from "node:timers/promises";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage, RequestId } from "@modelcontextprotocol/sdk/types.js";
import { type Answer, discard, type Endpoint, exchange, isEventStream, readEvents, readText } from "./endpoint.ts";
import { droppedFault, statusFault } from "./faults.ts";

/** How long a server may take over what nobody waits for: an acknowledgement, or the end of a stream. */
const COURTESY_MILLISECONDS = 2000;
const POST_HEADERS = { "content-type": "application/json", accept: "application/json, text/event-stream" };

export class HttpTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  readonly #sessionHeaders: Record<string, string> = {};
  readonly #unanswered = new Map<RequestId, AbortController>();

  constructor(private readonly endpoint: Endpoint) {}

  async start(): Promise<void> {}

  setProtocolVersion(version: string): void {
    this.#sessionHeaders["mcp-protocol-version"] = version;
  }

  /** For a request, rejects unless its answer was handed on. */
  async send(message: JSONRPCMessage): Promise<void> {
    if ("method" in message && "id" in message) return this.#ask(message.id, message);
    if ("method" in message && message.method === "notifications/cancelled") {
      this.#unanswered.get(message.params?.requestId as RequestId)?.abort();
    }
    discard(await this.#post(message, AbortSignal.timeout(5 * COURTESY_MILLISECONDS)));
  }

  async close(): Promise<void> {
    for (const request of this.#unanswered.values()) request.abort();
    this.onclose?.();
    const headers = { ...this.#sessionHeaders };
    if (!headers["mcp-session-id"]) return;
    delete this.#sessionHeaders["mcp-session-id"];
    const signal = AbortSignal.timeout(COURTESY_MILLISECONDS);
    await exchange(this.endpoint, { method: "DELETE", headers, signal }).then(discard, () => {});
  }

  async #post(message: JSONRPCMessage, signal: AbortSignal): Promise<Answer> {
    const headers = { ...POST_HEADERS, ...this.#sessionHeaders };
    const answer = await exchange(this.endpoint, { method: "POST", headers, body: JSON.stringify(message), signal });
    const status = answer.statusCode;
    if (status >= 300) {
      const explanation = await readText(answer, 4096).catch(() => "");
      // For a session that they do not know, servers should answer 404. Those modelled on the SDK's examples say 400.
      const unknown = status === 404 || (status === 400 && /session.?id|not initialized/i.test(explanation));
      throw statusFault(status, unknown && "mcp-session-id" in headers);
    }
    const sessionId = answer.headers["mcp-session-id"];
    if (sessionId) this.#sessionHeaders["mcp-session-id"] = String(sessionId);
    return answer;
  }

  async #ask(id: RequestId, message: JSONRPCMessage): Promise<void> {
    const request = new AbortController();
    this.#unanswered.set(id, request);
    try {
      const answer = await this.#post(message, request.signal);
      if (isEventStream(answer)) await this.#follow(id, answer, request);
      else this.#receive(JSON.parse(await readText(answer, this.endpoint.maxMessageBytes)));
      if (this.#unanswered.has(id)) throw droppedFault();
    } finally {
      this.#unanswered.delete(id);
    }
  }

  /** A server that numbers its events may end a stream early. Asking for the rest does not send the request again. */
  async #follow(id: RequestId, first: Answer, request: AbortController): Promise<void> {
    const { signal } = request;
    let lastEventId: string | undefined;
    let pause = 250;
    let lingering: NodeJS.Timeout | undefined;
    for (let answer = first; ; ) {
      await readEvents(answer, this.endpoint.maxMessageBytes, {
        onRetry: (milliseconds) => {
          pause = Math.min(Math.max(milliseconds, 50), 30_000);
        },
        onEvent: ({ id: eventId, event = "message", data }) => {
          lastEventId = eventId || lastEventId;
          if (data && event === "message") this.#receive(JSON.parse(data));
          if (!this.#unanswered.has(id)) lingering ??= setTimeout(() => request.abort(), COURTESY_MILLISECONDS);
        },
      }).catch((error) => {
        if (!lastEventId || error.code !== "UND_ERR_SOCKET") throw error;
      });
      clearTimeout(lingering);
      if (!lastEventId || !this.#unanswered.has(id)) return;
      await sleep(pause, undefined, { signal });
      const headers = { ...this.#sessionHeaders, accept: "text/event-stream", "last-event-id": lastEventId };
      // The request was delivered, so however this fails, the fault must not say otherwise.
      answer = await exchange(this.endpoint, { method: "GET", headers, signal }).catch(() => {
        throw droppedFault();
      });
      if (!isEventStream(answer)) return discard(answer);
    }
  }

  /** The SDK's client checks the shape of what it is given. */
  #receive(received: unknown): void {
    for (const message of [received].flat() as JSONRPCMessage[]) {
      if (!("method" in message) && message.id !== undefined) this.#unanswered.delete(message.id);
      this.onmessage?.(message);
    }
  }
}

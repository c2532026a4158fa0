// Streamable HTTP for the SDK's client. The SDK's own transport leaves a call waiting when its stream drops, cannot
// end one request, reads without a limit, holds an idle stream for each session, and costs several times the CPU.
import { setTimeout as sleep } from "node:timers/promises";
import type {
  JSONRPCMessage,
  JSONRPCRequest,
  RequestId,
  Transport,
  TransportSendOptions,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Hold } from "../../common/byte-budget.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { type Answer, discard, type Endpoint, exchange, isEventStream, readBody, readEvents } from "./endpoint.ts";
import { droppedFault, refusalFault, statusFault } from "./faults.ts";
import { routingHeaders } from "./headers.ts";
import { deliver, parseMessages, relatedTo } from "./wire.ts";

/** How long a server may take over what nobody waits for: an acknowledgement, or the end of a stream. */
const COURTESY_MILLISECONDS = 2000;
const OPENING_MILLISECONDS = 250;
const LISTENING_MILLISECONDS = 30_000;
const POST_HEADERS = { "content-type": "application/json", accept: "application/json, text/event-stream" };

const HEADER_MISMATCH = -32020;
const UNSUPPORTED_REVISION = -32022;

const refusalSchema = z.object({
  id: z.unknown().optional(),
  error: z.object({ code: z.int(), message: z.string(), data: z.unknown().optional() }),
});

function readRefusal(body: Buffer): Partial<z.output<typeof refusalSchema>> {
  try {
    return refusalSchema.parse(parseMessages(body)[0]);
  } catch {
    return {};
  }
}

export class HttpTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** From revision 2026-07-28, the SDK then cancels a request by having its connection closed. */
  readonly hasPerRequestStream = true;
  readonly #sessionHeaders: Record<string, string> = {};
  readonly #unanswered = new Map<RequestId, AbortController>();
  /** The session's own stream. It is kept if the server has none, so that it is not asked for again. */
  #listening: { opened: Promise<unknown>; controller: AbortController; idleTimer: NodeJS.Timeout } | undefined;

  constructor(private readonly endpoint: Endpoint) {}

  async start(): Promise<void> {}

  setProtocolVersion(version: string): void {
    this.#sessionHeaders["mcp-protocol-version"] = version;
  }

  /** For a request, rejects unless its answer was handed on. */
  async send(message: JSONRPCMessage, options: TransportSendOptions = {}): Promise<void> {
    if ("method" in message && "id" in message) return this.#ask(message, options);
    if ("method" in message && message.method === "notifications/cancelled") {
      this.#unanswered.get(message.params?.requestId as RequestId)?.abort();
    }
    const answer = await this.#post(message, routingHeaders(message), AbortSignal.timeout(5 * COURTESY_MILLISECONDS));
    discard(answer);
    if (answer.statusCode >= 300) throw statusFault(answer.statusCode);
  }

  async close(): Promise<void> {
    for (const request of this.#unanswered.values()) request.abort();
    this.#listening?.controller.abort();
    clearTimeout(this.#listening?.idleTimer);
    this.onclose?.();
    const headers = { ...this.#sessionHeaders };
    if (!headers["mcp-session-id"]) return;
    delete this.#sessionHeaders["mcp-session-id"];
    const signal = AbortSignal.timeout(COURTESY_MILLISECONDS);
    await exchange(this.endpoint, { method: "DELETE", headers, signal }).then(discard, () => {});
  }

  /** `routing` is given for a message of a revision that has no sessions. */
  async #post(
    message: JSONRPCMessage,
    routing: Record<string, string> | undefined,
    signal: AbortSignal,
  ): Promise<Answer> {
    const headers = { ...POST_HEADERS, ...(routing ?? this.#sessionHeaders) };
    const answer = await exchange(this.endpoint, { method: "POST", headers, body: stringifyJson(message), signal });
    const sessionId = !routing && answer.statusCode < 300 && answer.headers["mcp-session-id"];
    if (sessionId) this.#sessionHeaders["mcp-session-id"] = String(sessionId);
    return answer;
  }

  async #ask(message: JSONRPCRequest, options: TransportSendOptions): Promise<void> {
    const { headers, requestSignal, relatedRequestId: call } = options;
    const { id } = message;
    const routing = routingHeaders(message);
    const request = new AbortController();
    requestSignal?.addEventListener("abort", () => request.abort());
    this.#unanswered.set(id, request);
    const hold = this.endpoint.hold();
    try {
      if (call !== undefined && this.#sessionHeaders["mcp-session-id"]) await this.#listen();
      const answer = await this.#post(message, routing && { ...headers, ...routing }, request.signal);
      if (answer.statusCode >= 300) await this.#refused(message, answer, routing !== undefined);
      else if (isEventStream(answer)) await this.#follow(id, answer, request, hold, routing === undefined, call);
      else {
        const body = await readBody(answer, this.endpoint.maxMessageBytes, (size) => hold.resize(size, request.signal));
        await deliver(body, hold, this.#receive);
      }
      if (this.#unanswered.has(id)) throw droppedFault();
    } finally {
      hold.release();
      this.#unanswered.delete(id);
    }
  }

  /**
   * Servers on the official SDK put their questions on the session's own stream unless told otherwise, and drop them
   * if that is not open. So it is opened before a call, and closed once the session has been idle for a while.
   */
  #listen(): Promise<unknown> {
    if (this.#listening) {
      this.#listening.idleTimer.refresh();
      return this.#listening.opened;
    }
    const controller = new AbortController();
    const { signal } = controller;
    const closeIfIdle = (): unknown => (this.#unanswered.size > 0 ? idleTimer.refresh() : controller.abort());
    const idleTimer: NodeJS.Timeout = setTimeout(closeIfIdle, LISTENING_MILLISECONDS).unref();
    const headers = { ...this.#sessionHeaders, accept: "text/event-stream" };
    const opening = exchange(this.endpoint, { method: "GET", headers, signal });
    const hold = this.endpoint.hold();
    const ended = (): void => {
      hold.release();
      clearTimeout(idleTimer);
      this.#listening = undefined;
    };
    opening.then(async (answer) => {
      if (answer.statusCode !== 200 || !isEventStream(answer)) return discard(answer);
      await readEvents(answer, this.endpoint.maxMessageBytes, (size) => hold.resize(size, signal), {
        onEvent: async ({ event, data }) => {
          if (data.length > 0 && event === "message") await deliver(data, hold, this.#receive);
        },
      }).then(ended, ended);
    }, ended);
    // Some servers send the headers only with their first event.
    const opened = Promise.race([opening.catch(() => {}), sleep(OPENING_MILLISECONDS, undefined, { ref: false })]);
    this.#listening = { opened, controller, idleTimer };
    return opened;
  }

  /** Rejects, unless the body is the request's answer: from revision 2026-07-28, some errors come with a 400 or 404. */
  async #refused({ id, method }: JSONRPCRequest, answer: Answer, isStateless: boolean): Promise<void> {
    const status = answer.statusCode;
    const body = await readBody(answer, 16_384).catch(() => Buffer.alloc(0));
    const hasSession = "mcp-session-id" in this.#sessionHeaders;
    if (status === 404 && hasSession) throw statusFault(status, { sessionLost: true });
    if (status !== 400 && status !== 404) throw refusalFault(answer);
    const { error, id: answeredId } = readRefusal(body);
    if (error?.code === HEADER_MISMATCH && isStateless) throw statusFault(status, { staleHeaders: true });
    const isOtherRevision = error?.code === UNSUPPORTED_REVISION;
    const isAnswer = isOtherRevision ? method === "server/discover" : answeredId === id;
    if (error && isStateless && isAnswer) return this.#receive({ jsonrpc: "2.0", id, error });
    // For a session that they do not know, servers should answer 404. Those modelled on the SDK's examples say 400, as
    // does a server that has been replaced by one of another revision.
    const isForgotten = (hasSession || isStateless) && /session.?id|not initialized/i.test(String(body));
    const isReplaced = isOtherRevision || /unsupported protocol version/i.test(String(body));
    throw statusFault(status, { sessionLost: status === 400 && (isForgotten || isReplaced) });
  }

  /**
   * Before revision 2026-07-28, a server that numbers its events may end a stream early. Asking for the rest does not
   * send the request again.
   */
  async #follow(
    id: RequestId,
    first: Answer,
    request: AbortController,
    hold: Hold,
    isResumable: boolean,
    call: RequestId | undefined,
  ): Promise<void> {
    const { signal } = request;
    let lastEventId: string | undefined;
    let pause = 250;
    let lingering: NodeJS.Timeout | undefined;
    for (let answer = first; ; ) {
      await readEvents(answer, this.endpoint.maxMessageBytes, (size) => hold.resize(size, signal), {
        onRetry: (milliseconds) => {
          pause = Math.min(Math.max(milliseconds, 50), 30_000);
        },
        onEvent: async ({ id: eventId, event, data }) => {
          if (isResumable) lastEventId = eventId || lastEventId;
          if (data.length > 0 && event === "message")
            await deliver(data, hold, (message) => this.#receive(relatedTo(call, message)));
          if (!this.#unanswered.has(id)) lingering ??= setTimeout(() => request.abort(), COURTESY_MILLISECONDS);
        },
      }).catch((error) => {
        if (!lastEventId || error.code !== "UND_ERR_SOCKET") throw error;
      });
      clearTimeout(lingering);
      hold.release();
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

  readonly #receive = (message: JSONRPCMessage): void => {
    if (!("method" in message) && message.id !== undefined) this.#unanswered.delete(message.id);
    this.onmessage?.(message);
  };
}

// The response to a program. It is one reply to the program, even if the model was asked several times.

import type { ServerResponse } from "node:http";
import type { EngineError } from "../../common/errors.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { DeltaSink, ModelRequest } from "../../domain/model.ts";
import type { Api, Item, Reply, StreamWriter } from "./api.ts";
import { hearDelta } from "./deltas.ts";
import { PassedError } from "./failures.ts";

const KEEP_ALIVE_MS = 10_000;
const JSON_TYPE = { "content-type": "application/json" };

export function sendJson(response: ServerResponse, body: object): void {
  response.writeHead(200, JSON_TYPE).end(stringifyJson(body));
}

export class Outlet {
  /** While a provider has yet to answer, nothing is sent, so that its status can still be the program's. */
  awaitsProvider = false;
  /** Hears the text and the reasoning that stream to the program. */
  listener: DeltaSink | undefined;
  /** Of the call to the provider that is under way. */
  onOutput: ModelRequest["onOutput"];
  #writer: StreamWriter | undefined;
  #keepAlive: NodeJS.Timeout | undefined;
  #first: JsonObject | undefined;
  /** Those of the replies that have been ruled on. */
  readonly #items: Item[] = [];
  /** How many items of the reply under way the program has been sent. */
  #passed = 0;
  /** Events that arrive together are written together. */
  #unwritten = "";

  constructor(
    private readonly api: Api,
    private readonly response: ServerResponse,
  ) {}

  /** Answers in events from here on. */
  stream(request: JsonObject): void {
    this.#writer = this.api.streams.writer(this.#send, request);
    this.#keepAlive = setInterval(this.#ping, KEEP_ALIVE_MS);
  }

  setHeaders(headers: Record<string, string>): void {
    if (this.response.headersSent) return;
    for (const [name, value] of Object.entries(headers)) this.response.setHeader(name, value);
  }

  /** Gives a promise only while the program reads more slowly than the provider writes. */
  drained(signal: AbortSignal): Promise<void> | undefined {
    const { response } = this;
    if (!response.writableNeedDrain || response.destroyed) return undefined;
    return new Promise((resolve) => {
      function done(): void {
        response.off("drain", done).off("close", done);
        signal.removeEventListener("abort", done);
        resolve();
      }
      response.on("drain", done).on("close", done);
      signal.addEventListener("abort", done);
    });
  }

  begin(envelope: JsonObject): void {
    if (this.#first) return;
    this.#first = envelope;
    this.#writer?.begin(envelope);
  }

  pass(event: JsonObject, index?: number): void {
    if (this.listener) hearDelta(event, this.listener);
    this.#writer?.pass(event, index === undefined ? index : this.#claim(index));
  }

  /** Streams a text as the first item of the reply under way. */
  openText(item: Item): (delta: string) => void {
    const write = this.#writer?.openText(item, this.#claim(0));
    return (delta) => {
      this.listener?.text(delta);
      write?.(delta);
    };
  }

  closeText(item: Item): void {
    this.#writer?.closeText(item, this.#claim(0));
  }

  /** Takes what the program may have of a reply, and sends the part of it that was held back. */
  release({ envelope, items }: Reply): void {
    this.begin(envelope);
    for (const [index, item] of items.entries()) {
      if (index >= this.#passed) this.#writer?.item(item, this.#items.length);
      this.#items.push(item);
    }
    this.#passed = 0;
  }

  /** Ends as the last reply did, under the id that the program was first given. */
  end(last: JsonObject): void {
    clearInterval(this.#keepAlive);
    const reply = { envelope: { ...last, id: this.#first?.id }, items: this.#items };
    if (this.#writer) {
      this.#writer.end(reply);
      this.#flush();
      this.response.end();
    } else sendJson(this.response, this.api.replies.write(reply));
  }

  /** `cause` is passed on as it is where the provider wrote it in a form that fits. */
  fail(error: EngineError, cause: unknown): void {
    clearInterval(this.#keepAlive);
    const { response } = this;
    const passed = cause instanceof PassedError ? cause.passed : undefined;
    if (response.headersSent) {
      this.#writer?.fail(passed && "event" in passed ? passed.event : this.api.errorBody(error));
      this.#flush();
      response.end();
    } else if (passed && "text" in passed && error.status === (cause as PassedError).status) {
      response.writeHead(error.status, { ...JSON_TYPE, ...passed.headers }).end(passed.text);
    } else {
      const wait = error.details.retryAfterSeconds;
      response.writeHead(error.status, wait === undefined ? JSON_TYPE : { ...JSON_TYPE, "retry-after": `${wait}` });
      response.end(stringifyJson(this.api.errorBody(error)));
    }
  }

  /** Notes that an item of the reply under way has been sent, and gives its index in the response. */
  #claim(index: number): number {
    this.#passed = Math.max(this.#passed, index + 1);
    return this.#items.length + index;
  }

  readonly #send = (frame: string): void => {
    const { response } = this;
    if (response.destroyed || response.writableEnded) return;
    if (!response.headersSent) {
      response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache" });
    }
    if (!this.#unwritten) queueMicrotask(this.#flush);
    this.#unwritten += frame;
  };

  readonly #flush = (): void => {
    if (this.#unwritten) this.response.write(this.#unwritten);
    this.#unwritten = "";
  };

  readonly #ping = (): void => {
    if (this.#first && this.#writer?.ping) this.#writer.ping();
    else if (this.response.headersSent || !this.awaitsProvider) this.#send(": waiting\n\n");
  };
}

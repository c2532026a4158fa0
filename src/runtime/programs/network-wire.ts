// The HTTP requests of a program or a command: each is shown, a write is recorded before it is sent, and a program
// that is started again gets the answers that it had.
import { createHash } from "node:crypto";
import type { Attachments } from "../../attachments/attachments.ts";
import { EngineError } from "../../common/errors.ts";
import type { Agent } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { failure, type Tool } from "../../domain/tool.ts";
import {
  type NetworkExchange,
  type NetworkHost,
  NotSent,
  type SandboxAnswer,
  type SandboxRequest,
} from "../../sandboxes/network/host.ts";
import { warnOnce } from "../run-scope.ts";
import { asText, collect, inlineBody, keepBody, readBody } from "./bodies.ts";
import { makeCall, type Wires } from "./calls.ts";
import { fingerprintOf } from "./fingerprint.ts";
import type { CallRecord, ReadRecord } from "./record.ts";
import type { Serving } from "./serving.ts";

/** The name under which a write is shown, and approved. */
export const HTTP_REQUEST = "http_request";

const MAX_WRITE_ANSWER_BYTES = 32 * 1024 * 1024;
const LARGEST_KEPT_READ_BYTES = 64 * 1024;
/** Once the turn's record is this large, it keeps only the hash of any read. */
const KEPT_READS_CHARACTERS = 16_000_000;
const SHOWN_BODY_BYTES = 200_000;
const MAX_REFUSALS_SHOWN = 20;
/** Those that every client sends, and those that may hold a credential of the program's own. */
const UNSHOWN_HEADER = /^(accept.*|connection|content-length|host|user-agent)$|auth|cookie|key|secret|token/i;

const headerOf = ({ headers }: SandboxRequest, wanted: string): string | undefined =>
  headers.find(([name]) => name.toLowerCase() === wanted)?.[1];

/** Headers hold dates and counts of retries, so they are no part of it. Nor is a form's boundary, which is random. */
function identityOf(request: SandboxRequest): Buffer {
  const boundary = /^multipart\/.*boundary="?([^";]+)/i.exec(headerOf(request, "content-type") ?? "")?.[1];
  const body = boundary
    ? Buffer.from(request.body.toString("latin1").replaceAll(boundary, ""), "latin1")
    : request.body;
  return Buffer.concat([Buffer.from(`${request.method} ${request.url}\n`), body]);
}

/** A query may hold a key of the program's own, so only one who is asked to approve a request sees it. */
const withoutQuery = (url: string): string => url.replace(/\?.*/s, "");

function approvalArguments(request: SandboxRequest): JsonObject {
  const { method, url, body } = request;
  const text = body.length <= SHOWN_BODY_BYTES ? asText(body) : undefined;
  const content = text === undefined ? { body_bytes: body.length } : { body: text };
  const headers = Object.fromEntries(request.headers.filter(([name]) => !UNSHOWN_HEADER.test(name)));
  return { method, url, headers, ...(body.length > 0 && content) };
}

/** From the engine, not from the host. OpenAI's and Anthropic's clients, and those made like them, heed the header. */
function ownAnswer(status: number, text: string): SandboxAnswer {
  const headers = { "content-type": "text/plain; charset=utf-8", "x-should-retry": "false" };
  return { status, headers: Object.entries(headers), body: Buffer.from(`${text}\n`) };
}

const reasonOf = (error: unknown): string =>
  error instanceof NotSent || error instanceof EngineError ? error.message : "The connection failed";

export class NetworkWire implements NetworkHost {
  #refusals = 0;

  /** Only a program that is run again from its start `keepsReads`. */
  constructor(
    private readonly wires: Wires,
    private readonly attachments: Attachments,
    readonly caller: Caller,
    private readonly keepsReads: boolean,
  ) {}

  agents(): Promise<Agent[]> {
    return this.wires.bridge.within(async ({ scope, equipment }) => {
      await equipment.refresh([]);
      return [scope.agent];
    });
  }

  refused(request: Pick<SandboxRequest, "method" | "url">, why: string): void {
    if (++this.#refusals > MAX_REFUSALS_SHOWN) return;
    this.wires.bridge
      .within((serving) => {
        show(serving, request, performance.now(), { error: why });
        warnOnce(serving.scope, [why]);
      })
      .catch(() => {});
  }

  exchange(exchange: NetworkExchange): Promise<SandboxAnswer> {
    return exchange.isWrite ? this.#write(exchange) : this.#read(exchange);
  }

  async #write(exchange: NetworkExchange): Promise<SandboxAnswer> {
    const { request, signal } = exchange;
    const { method, url } = request;
    const { result, record, started } = await makeCall(this.wires, {
      identity: identityOf(request),
      description: `${method} ${withoutQuery(url)}`,
      signal,
      prepare: async ({ scope }) => {
        if (!(await exchange.needsApproval())) return { name: HTTP_REQUEST, args: { method, url: withoutQuery(url) } };
        const stored = { ...request, body: await keepBody(this.attachments, scope, request.body) };
        return { name: HTTP_REQUEST, args: approvalArguments(request), request: stored };
      },
      toolFor: (serving, kept) => this.#toolFor(serving, exchange, kept),
    });
    if (record.answer) return { ...record.answer, body: await readBody(this.attachments, record.answer.body) };
    return ownAnswer(started ? 502 : 403, result.text);
  }

  async #toolFor(serving: Serving, exchange: NetworkExchange, record: CallRecord): Promise<Tool> {
    const { attachments } = this;
    const stored = record.request;
    const isGated = stored !== undefined || (await exchange.needsApproval());
    return {
      name: HTTP_REQUEST,
      description: "A request from the sandbox.",
      inputSchema: {},
      origin: { server: "workspace.network", name: HTTP_REQUEST },
      gate: () => (isGated ? ["approve", "reject"] : undefined),
      async run(_args, { signal }) {
        const request = stored ? { ...stored, body: await readBody(attachments, stored.body) } : exchange.request;
        // The run's signal, not the request's: a write that has begun is seen to its end, for a retry to join.
        const answer = await exchange.send(request, signal).catch((error: unknown) => {
          if (error instanceof NotSent) return error;
          throw error;
        });
        if (answer instanceof NotSent) return failure(`The request was not sent. ${answer.message}`);
        const { head: bytes, rest } = await collect(answer.body, MAX_WRITE_ANSWER_BYTES);
        await rest?.return?.();
        if (rest) throw new EngineError(502, `it was sent, and its answer is over ${MAX_WRITE_ANSWER_BYTES} bytes`);
        const body = await keepBody(attachments, serving.scope, bytes);
        serving.amend(record, { answer: { ...answer, body } });
        return { text: `HTTP ${answer.status}, ${bytes.length} bytes`, isError: answer.status >= 400 };
      },
    };
  }

  async #read(exchange: NetworkExchange): Promise<SandboxAnswer> {
    const { bridge, replay, by } = this.wires;
    const { request, signal } = exchange;
    const { key } = fingerprintOf(`${request.method} ${request.url} ${headerOf(request, "range") ?? ""}`);
    const earlier = request.body.length === 0 ? replay.takeRead({ key }) : undefined;
    if (earlier?.answer) {
      const body = await readBody(this.attachments, earlier.answer.body);
      replay.tell(() => body.toString());
      return { ...earlier.answer, body };
    }
    await bridge.request(signal, async ({ run }) => run.checkpoint());
    const began = performance.now();
    let answer: SandboxAnswer;
    let collected: Awaited<ReturnType<typeof collect>>;
    try {
      answer = await exchange.send(request, signal);
      if (!this.keepsReads) {
        await bridge.within((serving) => show(serving, request, began, { status: answer.status }));
        return answer;
      }
      collected = await collect(answer.body, LARGEST_KEPT_READ_BYTES);
    } catch (error) {
      await bridge.within((serving) => show(serving, request, began, { error: reasonOf(error) }));
      return ownAnswer(502, reasonOf(error));
    }

    const { head, rest } = collected;
    replay.tell(() => head.toString());
    const isKept = await bridge.request(signal, async (serving) => {
      show(serving, request, began, { status: answer.status });
      if (earlier || rest || serving.recordSize > KEPT_READS_CHARACTERS) return false;
      serving.keep<ReadRecord>({ wire: "read", by, key, answer: { ...answer, body: inlineBody(head) } });
      return true;
    });
    return { ...answer, body: isKept ? head : this.#hashed(head, rest, key, earlier, request.url) };
  }

  /** Passes a body on, and records its hash or compares that with the one in the record. */
  async *#hashed(
    head: Buffer,
    rest: AsyncIterator<Buffer> | undefined,
    key: string,
    earlier: ReadRecord | undefined,
    url: string,
  ): AsyncGenerator<Buffer> {
    const { bridge, replay, by } = this.wires;
    const hasher = createHash("sha256");
    // The last piece is held back, or the program could act on the body before it is known to have changed.
    let held = head;
    for await (const piece of rest ? { [Symbol.asyncIterator]: () => rest } : []) {
      hasher.update(held);
      yield held;
      held = piece;
    }
    const hash = hasher.update(held).digest("base64url");
    await bridge.within((serving) => {
      if (!earlier) serving.keep<ReadRecord>({ wire: "read", by, key, hash });
      else if (earlier.hash !== hash) {
        replay.demandExactWrites();
        warnOnce(serving.scope, [`${withoutQuery(url)} has changed since the program first read it in this turn.`]);
      }
    });
    yield held;
  }
}

function show(
  { run, scope: { namespace } }: Serving,
  { method, url }: Pick<SandboxRequest, "method" | "url">,
  began: number,
  outcome: { status: number } | { error: string },
): void {
  const duration_ms = Math.round(performance.now() - began);
  const data = { method, url: withoutQuery(url).slice(0, 2000), ...outcome, duration_ms, namespace };
  run.record([], [{ type: "request.completed", data }]);
}

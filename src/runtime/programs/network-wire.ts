// The HTTP requests of a program or a command: each is shown, a write is recorded before it is sent, and a program
// that is started again gets the answers that it had.

import { createHash } from "node:crypto";
import type { Attachments } from "../../attachments/attachments.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { REPOSITORY_NOTE } from "../../domain/coding.ts";
import { answersTo, asksLive, type Rehearsal } from "../../domain/rehearsal.ts";
import type { Scope } from "../../domain/scope.ts";
import {
  headerOf,
  type NetworkExchange,
  type NetworkHost,
  type NetworkRules,
  NotSent,
  ownAnswer,
  type SandboxAnswer,
  type SandboxRequest,
} from "../../sandboxes/network/host.ts";
import { warnOnce } from "../run-scope.ts";
import { inlineBody, keepBody, piecesOf, readBody } from "./bodies.ts";
import { makeCall, type Wires } from "./calls.ts";
import { fingerprintOf } from "./fingerprint.ts";
import {
  approvalArguments,
  HTTP_REQUEST,
  httpRequestTool,
  rehearsedAnswer,
  rehearsedArguments,
  rulesOf,
  UNSENT_REQUEST,
  withoutQuery,
} from "./http-request.ts";
import { type ReadRecord, SETUP } from "./record.ts";
import type { Serving } from "./serving.ts";

const LARGEST_KEPT_READ_BYTES = 64 * 1024;
/** Once the turn's record is this large, it keeps only the hash of any read. */
const KEPT_READS_CHARACTERS = 16_000_000;
const MAX_REFUSALS_SHOWN = 20;

/** Headers hold dates and counts of retries, so they are no part of it. Nor is a form's boundary, which is random. */
function identityOf(request: SandboxRequest): Buffer {
  const boundary = /^multipart\/.*boundary="?([^";]+)/i.exec(headerOf(request, "content-type") ?? "")?.[1];
  const body = boundary
    ? Buffer.from(request.body.toString("latin1").replaceAll(boundary, ""), "latin1")
    : request.body;
  return Buffer.concat([Buffer.from(`${request.method} ${request.url}\n`), body]);
}

export class NetworkWire implements NetworkHost {
  /** Why requests were refused. */
  readonly refusals = new Set<string>();
  readonly caller: Caller;
  readonly #rehearsal: Rehearsal | undefined;
  readonly #isSubagent: boolean;
  #shownRefusals = 0;

  /** `keepsReads` is for a program, which a replay runs again from its start. Its reads are recorded too. */
  constructor(
    private readonly wires: Wires,
    private readonly attachments: Attachments,
    { caller, rehearsal, parent }: Scope,
    private readonly keepsReads: boolean,
  ) {
    this.caller = caller;
    this.#rehearsal = rehearsal;
    this.#isSubagent = parent !== undefined;
  }

  rules(): Promise<NetworkRules> {
    return this.wires.bridge.within(async (serving) => {
      await serving.equipment.refresh([]);
      // A setup has a sandbox of its own, which nobody has written to.
      return this.wires.by === SETUP ? { ...rulesOf(serving), isShared: false } : rulesOf(serving);
    });
  }

  refused(request: Pick<SandboxRequest, "method" | "url">, why: string): void {
    if (++this.#shownRefusals > MAX_REFUSALS_SHOWN) return;
    this.refusals.add(why);
    this.wires.bridge
      .within((serving) => {
        show(serving, request, performance.now(), { error: why });
        warnOnce(serving.scope, [why]);
      })
      .catch(() => {});
  }

  exchange(exchange: NetworkExchange): Promise<SandboxAnswer> {
    if (this.#rehearsal && !this.#isLiveRead(this.#rehearsal, exchange)) return this.#rehearse(exchange);
    return exchange.isWrite ? this.#write(exchange) : this.#read(exchange);
  }

  /** A setup needs its packages and its repository. A subagent's commands may be ones that its owner wants to approve. */
  #isLiveRead(rehearsal: Rehearsal, { request, isWrite }: NetworkExchange): boolean {
    if (isWrite) return false;
    if (this.wires.by === SETUP || this.wires.by === REPOSITORY_NOTE) return true;
    const isAnswered = answersTo(rehearsal, HTTP_REQUEST, rehearsedArguments(request)).length > 0;
    return asksLive(rehearsal, HTTP_REQUEST) && !isAnswered && !this.#isSubagent;
  }

  /** The request becomes a call like any other, which the broker answers from the case. Its tool has no way to send. */
  async #rehearse({ request, isWrite, signal }: NetworkExchange): Promise<SandboxAnswer> {
    const { result } = await makeCall(this.wires, {
      identity: identityOf(request),
      description: `${request.method} ${withoutQuery(request.url)}`,
      readOnly: !isWrite,
      signal,
      prepare: async () => ({ name: HTTP_REQUEST, args: rehearsedArguments(request) }),
      toolFor: async () => UNSENT_REQUEST,
    });
    return rehearsedAnswer(result);
  }

  async #write(exchange: NetworkExchange): Promise<SandboxAnswer> {
    const { attachments } = this;
    const { request, signal, hold, send } = exchange;
    const { method, url } = request;
    const { result, record, started } = await makeCall(this.wires, {
      // A getter, so that this copy of the body is not kept while the request waits.
      get identity() {
        return identityOf(request);
      },
      description: `${method} ${withoutQuery(url)}`,
      signal,
      async prepare({ scope }) {
        if (!(await exchange.needsApproval())) return { name: HTTP_REQUEST, args: { method, url: withoutQuery(url) } };
        const stored = { ...request, body: await keepBody(attachments, scope, request.body) };
        return { name: HTTP_REQUEST, args: approvalArguments(request), request: stored };
      },
      async toolFor(serving, record) {
        if (record.request) {
          request.body = Buffer.alloc(0);
          hold.release();
        }
        const isGated = record.request !== undefined || (await exchange.needsApproval());
        const reserve = (bytes: number) => hold.resize(bytes, serving.scope.signal);
        return httpRequestTool(attachments, serving, { record, request, isGated, reserve, send });
      },
    });
    if (!record.answer) return ownAnswer(started ? 502 : 403, result.text);
    const body = await readBody(attachments, record.answer.body);
    await hold.resize(body.length, signal);
    return { ...record.answer, body };
  }

  async #read({ request, signal, send }: NetworkExchange): Promise<SandboxAnswer> {
    const { bridge, replay } = this.wires;
    const { method, url, body } = request;
    const asked = [method, url, headerOf(request, "range"), headerOf(request, "accept"), ""].join("\n");
    const { key } = fingerprintOf(Buffer.concat([Buffer.from(asked), body]));
    const earlier = replay.takeRead({ key });
    if (earlier?.answer) {
      const body = await readBody(this.attachments, earlier.answer.body);
      replay.tell(() => body.toString());
      return { ...earlier.answer, body };
    }
    // A deploy waits for a command or a setup to end, since no other replica could carry it on.
    if (this.keepsReads) await bridge.request(signal, async ({ run }) => run.checkpoint());
    const began = performance.now();
    const answer = await send(request, signal).catch((error: unknown) => {
      if (error instanceof NotSent || error instanceof EngineError) return error;
      throw error;
    });
    const outcome = answer instanceof Error ? { error: answer.message } : { status: answer.status };
    bridge.within((serving) => show(serving, request, began, outcome)).catch(() => {});
    if (answer instanceof Error) {
      if (answer instanceof NotSent && !signal.aborted) await this.#warn(answer.message);
      return ownAnswer(502, answer.message);
    }
    return this.keepsReads ? { ...answer, body: this.#recorded(answer, key, earlier, url) } : answer;
  }

  async #warn(why: string): Promise<void> {
    if (this.refusals.size >= MAX_REFUSALS_SHOWN) return;
    this.refusals.add(why);
    await this.wires.bridge.within(({ scope }) => warnOnce(scope, [why]));
  }

  /** Passes a body on as it comes. Then it records it, or its hash, or compares that with the one in the record. */
  async *#recorded(
    answer: SandboxAnswer,
    key: string,
    earlier: ReadRecord | undefined,
    url: string,
  ): AsyncGenerator<Buffer> {
    const { bridge, replay, by } = this.wires;
    const declared = Number(headerOf(answer, "content-length"));
    const hasher = createHash("sha256");
    const start: Buffer[] = [];
    let size = 0;
    let last: Buffer | undefined;
    for await (const piece of piecesOf(answer.body)) {
      if (size <= LARGEST_KEPT_READ_BYTES) start.push(piece);
      size += piece.length;
      hasher.update(piece);
      // Given its last bytes, the program could act on the body before it is recorded, or known to have changed.
      if (size === declared) last = piece;
      else yield piece;
    }
    const hash = hasher.digest("base64url");
    const head = Buffer.concat(start);
    replay.tell(() => head.toString());
    await bridge.within((serving) => {
      if (!earlier) {
        const isKept = size <= LARGEST_KEPT_READ_BYTES && serving.recordSize <= KEPT_READS_CHARACTERS;
        const content = isKept ? { answer: { ...answer, body: inlineBody(head) } } : { hash };
        serving.keep<ReadRecord>({ wire: "read", by, key, ...content });
      } else if (earlier.hash !== hash) {
        replay.demandExactWrites();
        warnOnce(serving.scope, [`${withoutQuery(url)} has changed since the program first read it in this turn.`]);
      }
    });
    if (last) yield last;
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

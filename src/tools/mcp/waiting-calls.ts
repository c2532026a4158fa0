// Calls that stay open on this replica while a person fills in their server's form. The turn may go on elsewhere, and
// the reply then comes here through the store, and what follows it goes back the same way.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { parseJson, stringifyJson } from "../../common/exact-json.ts";
import type { Log } from "../../common/log.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { Collection, Store } from "../../store/store.ts";
import type { OpenCall, Step } from "./elicitation.ts";
import { ServerFault, timeoutFault, toFault, tooLargeFault } from "./faults.ts";

const POLL_MILLISECONDS = 250;
/** A replica that has not taken a reply by then is gone. */
const TAKING_MILLISECONDS = 6000;
const MAX_RELAYED_BYTES = 12 * 1024 * 1024;

/** `waitingId` is set with a question. `wasLate` says that the server had stopped waiting for the reply before it. */
export type Progress<Answer> = Step<Answer> & { waitingId?: string; wasLate?: boolean };

interface Relay {
  /** Begins with the time at which the call expires, so that what a crash leaves behind can be found. */
  _id: string;
  reply: string;
  taken?: true;
  progress?: string;
  fault?: string;
}

const lost = (): ServerFault => new ServerFault("The server's question had expired, or its connection had closed");

export class WaitingCalls<Answer extends object> {
  readonly #calls = new Map<string, { call: OpenCall<Answer>; expiry: NodeJS.Timeout }>();
  readonly #relays: Collection<Relay>;
  #isWatching = false;

  constructor(
    private readonly store: Store,
    private readonly timeoutMilliseconds: number,
    private readonly log: Log,
  ) {
    this.#relays = store.collection("harness_mcp_replies");
  }

  /** The call's next step. If that is a question, the call is kept for its reply. */
  async advance(call: OpenCall<Answer>): Promise<Progress<Answer>> {
    const step = await call.next();
    if (!step.question) return step;
    const waitingId = `${Date.now() + this.timeoutMilliseconds}-${randomUUID()}`;
    const expiry = setTimeout(() => this.#take(waitingId), this.timeoutMilliseconds).unref();
    this.#calls.set(waitingId, { call, expiry });
    if (!this.store.exclusive && !this.#isWatching) void this.#watch();
    return { ...step, waitingId };
  }

  /** Rejects with a `ServerFault`. */
  async reply(waitingId: string, values: JsonObject | undefined, signal?: AbortSignal): Promise<Progress<Answer>> {
    const call = this.#take(waitingId);
    if (!call) return this.#relay(waitingId, values, signal);
    const stop = (): void => call.controller.abort("The run was stopped");
    signal?.addEventListener("abort", stop);
    const wasLate = !call.reply(values);
    return { ...(await this.advance(call).finally(() => signal?.removeEventListener("abort", stop))), wasLate };
  }

  close(): void {
    for (const id of this.#calls.keys()) this.#take(id);
  }

  #take(id: string): OpenCall<Answer> | undefined {
    const waiting = this.#calls.get(id);
    clearTimeout(waiting?.expiry);
    this.#calls.delete(id);
    return waiting?.call;
  }

  async #relay(_id: string, values: JsonObject | undefined, signal?: AbortSignal): Promise<Progress<Answer>> {
    const sentAt = Date.now();
    const expiresAt = Number.parseInt(_id, 10);
    if (this.store.exclusive || expiresAt < sentAt) throw lost();
    await this.#relays.delete({ _id: { $lt: String(sentAt - this.timeoutMilliseconds) } });
    await this.#relays.insert({ _id, reply: stringifyJson({ values }) });
    try {
      while (Date.now() < expiresAt) {
        await sleep(POLL_MILLISECONDS, undefined, { signal });
        const { taken, progress, fault } = (await this.#relays.get(_id)) ?? {};
        if (progress) return parseJson(progress) as Progress<Answer>;
        if (fault) throw new ServerFault(fault);
        if (!taken && Date.now() - sentAt > TAKING_MILLISECONDS) throw lost();
      }
      throw timeoutFault();
    } finally {
      await this.#relays.delete({ _id });
    }
  }

  /** One query for all the calls that wait, and none while no call does. */
  async #watch(): Promise<void> {
    this.#isWatching = true;
    const report = (error: unknown): void => this.log.warn({ err: error }, "A form's reply could not be relayed");
    while (this.#calls.size > 0) {
      const found = await this.#relays.find({ where: { _id: { $in: [...this.#calls.keys()] } } }).catch(report);
      for (const relay of found ?? []) this.#serve(relay).catch(report);
      await sleep(POLL_MILLISECONDS, undefined, { ref: false });
    }
    this.#isWatching = false;
  }

  async #serve({ _id, reply }: Relay): Promise<void> {
    if (!(await this.#relays.update({ _id, taken: { $exists: false } }, { taken: true }))) return;
    const outcome = await this.reply(_id, (parseJson(reply) as { values?: JsonObject }).values)
      .then((step) => {
        const progress = stringifyJson(step);
        if (Buffer.byteLength(progress) > MAX_RELAYED_BYTES) throw tooLargeFault(MAX_RELAYED_BYTES);
        return { progress };
      })
      .catch((error: unknown) => ({ fault: toFault(error).message }));
    await this.#relays.update({ _id }, outcome);
  }
}

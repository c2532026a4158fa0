// Sends the deliveries that are due. Every replica does, and each attempt is claimed by one of them.
import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "../common/log.ts";
import { repeat } from "../common/repeat.ts";
import type { Collection } from "../store/store.ts";
import { ATTEMPT_SECONDS, type Attempt } from "./courier.ts";
import type { Delivery } from "./delivery.ts";

const POLL_MILLISECONDS = 2000;
/** After so long, an attempt whose replica has crashed is made again. */
const CLAIM_MILLISECONDS = 2 * ATTEMPT_SECONDS * 1000;
const CLOSING_MILLISECONDS = 2000;
/** The waits between attempts: about a day in all. */
const BACKOFF_SECONDS = [2, 10, 30, 120, 600, 1800, 3600, 7200, 14_400, 28_800, 28_800];
const LONGEST_RETRY_AFTER_SECONDS = 3600;
/** Requests in flight on one replica. The first two keep a slow receiver, or many of one owner, from using up the last. */
const AT_ONCE = { target: 4, owner: 32, total: 512 };
const PAGE = 50;

type Due = Pick<Delivery, "_id" | "due_at" | "owner" | "target">;

export interface SenderParts {
  deliveries: Collection<Delivery>;
  attempt(delivery: Delivery): Promise<Attempt>;
  log: Log;
}

function afterAttempt(delivery: Delivery, { error, http_status, isFinal, retryAfterSeconds = 0 }: Attempt) {
  const made = { error, http_status, attempts: delivery.attempts + 1, attempted_at: new Date(), sending: undefined };
  const backoff = BACKOFF_SECONDS[delivery.failures];
  if (!error || isFinal || backoff === undefined) {
    return { ...made, status: error ? "failed" : "delivered", due_at: undefined } as const;
  }
  // The spread keeps those that failed together from coming back together.
  const seconds = Math.max(backoff * (1 + Math.random() / 5), Math.min(retryAfterSeconds, LONGEST_RETRY_AFTER_SECONDS));
  return { ...made, failures: delivery.failures + 1, due_at: new Date(Date.now() + seconds * 1000) };
}

export class Sender {
  readonly #inFlight = new Map<Promise<void>, Due>();
  #stop: (() => Promise<void>) | undefined;
  #round: Promise<void> | undefined;
  #isWanted = false;
  #isOn = false;

  constructor(private readonly parts: SenderParts) {}

  start(): void {
    this.#isOn = true;
    this.#stop = repeat(POLL_MILLISECONDS, this.parts.log, () => this.#look());
  }

  /** Looks for due deliveries now. If that fails, the next poll does it, and logs why. */
  wake(): void {
    this.#look().catch(() => {});
  }

  /** Gives the requests in flight a moment, then has `cutOff` end them. Another replica tries those again. */
  async stop(cutOff: () => Promise<void>): Promise<void> {
    this.#isOn = false;
    await Promise.allSettled([this.#stop?.(), this.#round]);
    const finished = Promise.all(this.#inFlight.keys());
    await Promise.race([finished, sleep(CLOSING_MILLISECONDS, undefined, { ref: false })]);
    await cutOff();
    await finished;
  }

  /** One round runs at a time, and goes on for as long as more are asked for. */
  #look(): Promise<void> {
    this.#isWanted = true;
    this.#round ??= (async () => {
      while (this.#isWanted && this.#isOn) {
        this.#isWanted = false;
        await this.#claimPage();
      }
    })().finally(() => {
      this.#round = undefined;
    });
    return this.#round;
  }

  /** The receivers and the owners that have all their requests in flight. */
  #busy(field: "target" | "owner", limit: number): string[] {
    const counts = new Map<string, number>();
    for (const due of this.#inFlight.values()) counts.set(due[field], (counts.get(due[field]) ?? 0) + 1);
    return [...counts].flatMap(([name, count]) => (count >= limit ? [name] : []));
  }

  async #claimPage(): Promise<void> {
    const { deliveries } = this.parts;
    const busy = () => ({ targets: this.#busy("target", AT_ONCE.target), owners: this.#busy("owner", AT_ONCE.owner) });
    const page = await deliveries.find({
      where: { due_at: { $lte: new Date() }, target: { $nin: busy().targets }, owner: { $nin: busy().owners } },
      sort: { due_at: 1 },
      fields: ["due_at", "owner", "target"],
      limit: PAGE,
    });
    for (const due of page) {
      if (this.#inFlight.size >= AT_ONCE.total) return;
      const { targets, owners } = busy();
      if (targets.includes(due.target) || owners.includes(due.owner)) continue;
      const claim = new Date(Date.now() + CLAIM_MILLISECONDS);
      const isOurs = await deliveries.update({ _id: due._id, due_at: due.due_at }, { due_at: claim, sending: true });
      if (isOurs) this.#send(due, claim);
    }
    if (page.length === PAGE) this.#isWanted = true;
  }

  #send(due: Due, claim: Date): void {
    const sending: Promise<void> = this.#attempt(due._id, claim)
      .catch((error: unknown) => this.parts.log.warn({ err: error, delivery: due._id }, "A notification was put off"))
      .finally(() => {
        this.#inFlight.delete(sending);
        this.wake();
      });
    this.#inFlight.set(sending, due);
  }

  async #attempt(_id: string, claim: Date): Promise<void> {
    const { deliveries, attempt, log } = this.parts;
    const delivery = await deliveries.get(_id);
    if (!delivery) return;
    const changes = afterAttempt(delivery, await attempt(delivery));
    await deliveries.update({ _id, due_at: claim }, changes);
    if (changes.error && !changes.due_at) {
      log.warn({ delivery: _id, of: delivery.holder_id, reason: changes.error }, "A notification was given up");
    }
  }
}

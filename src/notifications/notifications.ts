// Tells the targets in a document's `notify` of something that has happened. A notice is stored as one delivery for
// each target, and then sent until it arrives. It checks no permission.
import type { Lender } from "../access/secrets/lender.ts";
import { type Holder, holderOf } from "../access/secrets/places.ts";
import { DAY_MILLISECONDS } from "../common/day.ts";
import { digest } from "../common/hash.ts";
import type { Log } from "../common/log.ts";
import { shortened } from "../common/shortened.ts";
import type { Caller } from "../domain/caller.ts";
import { isSuccessor, type Origin } from "../domain/incarnation.ts";
import { entryRange, type Position } from "../journal/entry.ts";
import type { Settings } from "../settings/settings.ts";
import type { Collection, Store } from "../store/store.ts";
import { type Attempt, Courier } from "./courier.ts";
import { DELIVERIES_COLLECTION, type Delivery, holderKey } from "./delivery.ts";
import { bodyOf, type Notice } from "./formats.ts";
import { Sender } from "./sender.ts";
import { destinationOf, targetId, targetsOf } from "./targets.ts";

export const KEPT_MILLISECONDS = 7 * DAY_MILLISECONDS;

/** A stored document that has `notify`. Its `harness_bindings` come from a save with `needsOfTargets`. */
export interface Notifier extends Origin {
  _id: string;
  notify?: unknown;
}

/** A kind of document that has `notify`. */
export interface NoticeSource {
  collection: string;
  /** Those whose deliveries the caller may list and resend. With `id`, only that one. */
  managedBy(caller: Caller, id?: string): Promise<Notifier[]>;
}

export interface NotificationsParts {
  store: Store;
  lender: Lender;
  settings: Settings;
  log: Log;
}

export class Notifications {
  readonly deliveries: Collection<Delivery>;
  readonly sources = new Map<Holder["type"], NoticeSource>();
  readonly #courier: Courier;
  readonly #sender: Sender;

  constructor(private readonly parts: NotificationsParts) {
    this.deliveries = parts.store.collection(DELIVERIES_COLLECTION);
    this.#courier = new Courier(parts.settings);
    this.#sender = new Sender({ deliveries: this.deliveries, attempt: (one) => this.#attempt(one), log: parts.log });
  }

  addSource(type: Holder["type"], source: NoticeSource): void {
    this.sources.set(type, source);
  }

  /**
   * Resolves once it is stored for each target that lists its event. It is safe to repeat. With `incarnation`, a document
   * that has only taken the id is not told.
   */
  async enqueue(type: Holder["type"], id: string, notice: Notice, incarnation?: number): Promise<void> {
    const document = await this.#read(type, id);
    if (!document || isSuccessor(document, { incarnation })) return;
    const holder = holderKey(holderOf(type, document));
    const targets = targetsOf(document.notify).filter(({ on }) => on.includes(notice.event));
    for (const target of targets) {
      const now = new Date();
      await this.deliveries.insert({
        _id: `msg_${digest([notice.key, targetId(holder, target)]).slice(0, 32)}`,
        holder,
        holder_type: type,
        holder_id: id,
        owner: digest([document.owner_subject ?? document.owner_id ?? holder], "base64url").slice(0, 11),
        target: targetId(holder, target),
        url: target.url,
        format: target.format,
        type: notice.type,
        title: shortened(notice.title, 300),
        body: bodyOf(notice, target.format, this.parts.settings.HARNESS_ENGINE_PUBLIC_URL),
        headers: notice.headers,
        run_id: notice.run?.id,
        entry: notice.run?.entry,
        created_at: now,
        status: "pending",
        due_at: now,
        attempts: 0,
        failures: 0,
      });
    }
    if (targets.length > 0) this.#sender.wake();
  }

  /** Sends it now, under the same id and with a new series of retries, unless it is being sent. */
  async resend(_id: string): Promise<void> {
    const changes = { status: "pending", due_at: new Date(), failures: 0 } as const;
    await this.deliveries.update({ _id, sending: { $exists: false } }, changes);
    this.#sender.wake();
  }

  /** Deliveries hold what was said, so they go with a conversation's entries: all of them, or those up to `number`. */
  async forget({ key, number }: Pick<Position, "key"> & Partial<Position>): Promise<void> {
    await this.deliveries.delete({ entry: entryRange(key, 1, number) });
  }

  async sweep(now: Date): Promise<void> {
    const before = new Date(now.getTime() - KEPT_MILLISECONDS);
    await this.deliveries.delete({ created_at: { $lt: before }, status: { $ne: "pending" } });
  }

  start(): void {
    this.#sender.start();
  }

  close(): Promise<void> {
    return this.#sender.stop(() => this.#courier.close());
  }

  #read(type: Holder["type"], id: string): Promise<Notifier | undefined> {
    const source = this.sources.get(type);
    if (!source) throw new Error(`No source of notices has the type ${type}`);
    return this.parts.store.collection<Notifier>(source.collection).get(id);
  }

  /** The document and its secrets are read for each attempt, so that an edit on any replica counts at once. */
  async #attempt(delivery: Delivery): Promise<Attempt> {
    const document = await this.#read(delivery.holder_type, delivery.holder_id);
    const holder = document && holderOf(delivery.holder_type, document);
    const targets = targetsOf(document?.notify);
    const at = holder ? targets.findIndex((one) => targetId(holderKey(holder), one) === delivery.target) : -1;
    const target = targets[at];
    if (!holder || !target) return { error: "Its target is no longer in `notify`", isFinal: true };
    const destination = destinationOf(target, at, await this.parts.lender.entitlementsOf(holder));
    return typeof destination === "string" ? { error: destination } : this.#courier.post(delivery, destination);
  }
}

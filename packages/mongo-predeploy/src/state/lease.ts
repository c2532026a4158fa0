// One runner at a time. Every time here is the server's, so no runner's clock matters.
import { randomUUID } from "node:crypto";
import { type ClientSession, type Document, MongoError } from "mongodb";
import { hasCode, ignoring, ServerCode } from "../errors.ts";
import type { Actor, Store } from "./store.ts";

/** Another runner may have taken over. Whoever catches this reads the state again. */
export class LeaseLost extends Error {
  override name = "LeaseLost";
}

export interface LeaseHolder {
  holder: Actor;
  expiresAt: Date;
}

/** What a write needs in order to count only while the lease is held. */
export interface Fence {
  session: ClientSession;
  /** Whether the writes commit together. They do not on a standalone server. */
  atomic: boolean;
  /**
   * The options of a write that need not wait for the disk, as a transaction's do not. A standalone server logs writes
   * in order, so after a crash it never has a checkpoint without its batch, and the step's last write flushes them all.
   */
  unflushed: { session: ClientSession; writeConcern?: { w: 1 } };
  /** Narrows a write's filter, so that without a transaction it matches nothing once the lease has run out. */
  guard(filter: object): Document;
  /** Moves the guard's deadline to a full lease from now. Throws `LeaseLost` after a takeover. */
  extend(): Promise<void>;
}

export interface LeaseTerms {
  seconds: number;
  holder: Actor;
  transactions: boolean;
}

const _id = "lease";
const isExpired = { $lte: [{ $ifNull: ["$expiresAt", new Date(0)] }, "$$NOW"] };

export function readLeaseHolder({ lock }: Store): Promise<LeaseHolder | null> {
  const projection = { _id: 0, holder: 1, expiresAt: 1 };
  return lock.findOne<LeaseHolder>({ _id, $expr: { $not: [isExpired] } }, { projection });
}

export class Lease {
  readonly #store: Store;
  readonly #terms: LeaseTerms;
  readonly #owner = randomUUID();
  #held?: { token: number; session: ClientSession; heartbeat: NodeJS.Timeout; renewed?: { at: number; until: Date } };
  #queue: Promise<unknown> = Promise.resolve();

  constructor(store: Store, terms: LeaseTerms) {
    this.#store = store;
    this.#terms = terms;
  }

  /** Takes the lease if it is free, has run out, or is still ours from before a failover. */
  async tryAcquire(): Promise<boolean> {
    const { db, lock } = this.#store;
    const isFree = { $or: [isExpired, { $eq: ["$owner", this.#owner] }] };
    const projection = { session: 1, isFree };
    const current = await lock.findOne({ _id }, { projection });
    if (current && !current.isFree) return false;
    // A killed or frozen runner can leave a batch open, which would block us and the service for up to a minute.
    if (current?.session) {
      await db
        .admin()
        .command({ killSessions: [current.session] })
        .catch(() => {}); // Not every host allows it, and the server ends the batch by itself in the end.
    }

    const session = db.client.startSession();
    const ours = {
      _id,
      owner: this.#owner,
      token: { $add: [{ $ifNull: ["$token", 0] }, 1] },
      holder: { $literal: this.#terms.holder },
      session: { $literal: session.id },
      expiresAt: this.#expiry(),
    };
    const takeIfFree = [{ $replaceWith: { $cond: [isFree, ours, "$$ROOT"] } }];
    const lease = await lock
      .findOneAndUpdate({ _id }, takeIfFree, { upsert: true, returnDocument: "after" })
      .catch(ignoring(ServerCode.duplicateKey));
    if (lease?.owner !== this.#owner) {
      await session.endSession();
      return false;
    }
    // A failed renewal needs no handling: the next fenced write finds out whether the lease is gone.
    const heartbeat = setInterval(() => this.renew().catch(() => {}), (this.#terms.seconds * 1000) / 4);
    this.#held = { token: lease.token, session, heartbeat };
    return true;
  }

  /** Extends the lease and returns when it now ends. Throws `LeaseLost` if it is no longer ours. */
  async renew(session?: ClientSession): Promise<Date> {
    // The counter makes this a real write even within one millisecond, and only a write conflicts with a takeover.
    const renewal = { expiresAt: this.#expiry(), renewals: { $add: [{ $ifNull: ["$renewals", 0] }, 1] } };
    const ours = { _id, owner: this.#owner, token: this.#held?.token ?? 0 };
    const lease = await this.#store.lock.findOneAndUpdate(ours, [{ $set: renewal }], {
      session,
      returnDocument: "after",
    });
    if (!lease) throw new LeaseLost();
    return lease.expiresAt;
  }

  /** Runs writes that must not land after a takeover. A transaction that conflicts calls `work` again. */
  fenced<Result>(work: (fence: Fence) => Promise<Result>): Promise<Result> {
    const result = this.#queue.then(async () => {
      const session = this.#held?.session;
      if (!session) throw new LeaseLost();
      if (!this.#terms.transactions) {
        let deadline = await this.#recentDeadline();
        return work({
          session,
          atomic: false,
          unflushed: { session, writeConcern: { w: 1 } },
          guard: (filter) => ({ $and: [filter, { $expr: { $lt: ["$$NOW", deadline] } }] }),
          extend: async () => {
            deadline = await this.renew();
          },
        });
      }
      return session.withTransaction(
        async () => {
          await this.renew(session);
          return work({
            session,
            atomic: true,
            unflushed: { session },
            guard: (filter) => filter,
            extend: async () => {},
          });
        },
        { readPreference: "primary", readConcern: { level: "local" }, writeConcern: { w: "majority" } },
      );
    });
    this.#queue = result.catch(() => {});
    return result.catch((error) => {
      // A takeover ends our session, and the driver gives up on a transaction that a frozen process left open.
      const wasCutOff = error instanceof MongoError && error.hasErrorLabel("TransientTransactionError");
      throw wasCutOff || hasCode(error, ServerCode.interrupted) ? new LeaseLost() : error;
    });
  }

  /** Ends the lease without deleting it, so that tokens only rise. If this fails, it runs out by itself. */
  async release(): Promise<void> {
    await this.#queue;
    const held = this.#held;
    if (!held) return;
    this.#held = undefined;
    clearInterval(held.heartbeat);
    await held.session.endSession();
    const ended = [{ $set: { expiresAt: "$$NOW" } }, { $unset: ["owner", "session"] }];
    await this.#store.lock.updateOne({ _id, owner: this.#owner, token: held.token }, ended).catch(() => {});
  }

  /** No takeover can come before the end of a lease that was ours, so a renewal of a moment ago serves as a new one. */
  async #recentDeadline(): Promise<Date> {
    const [held, at] = [this.#held, performance.now()];
    if (held?.renewed && at - held.renewed.at < (this.#terms.seconds * 1000) / 100) return held.renewed.until;
    const until = await this.renew();
    if (held) held.renewed = { at, until };
    return until;
  }

  #expiry(): Document {
    return { $add: ["$$NOW", Math.round(this.#terms.seconds * 1000)] };
  }
}

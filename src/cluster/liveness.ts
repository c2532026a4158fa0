import type { Collection, Store } from "../store/store.ts";

export const BEAT_MILLISECONDS = 500;
const DEAD_AFTER_MILLISECONDS = 4000;
/** A longer gap between two readings means that this replica or the store stalled, so it proves nothing of others. */
const MAX_GAP_MILLISECONDS = 1500;
/** An overloaded replica asks to be given this many times its latest delay, for a while and up to a limit. */
const DELAY_FACTOR = 4;
const MAX_GRACE_MILLISECONDS = 30_000;

interface Heartbeat {
  _id: string;
  beat: number;
  /** The milliseconds of silence that its writer wants to be allowed, if more than the usual. */
  grace?: number;
  /** The ids of the keys that its writer can decrypt secrets with. */
  keys?: readonly string[];
}

const HEARTBEATS_COLLECTION = "harness_replicas";

/** A replica that has died counts until the others remove its heartbeat, some seconds later. */
export async function replicasWithoutKey(store: Store, keyId: string): Promise<number> {
  const heartbeats = await store.collection<Heartbeat>(HEARTBEATS_COLLECTION).find({ where: {} });
  return heartbeats.filter(({ keys }) => !keys?.includes(keyId)).length;
}

/**
 * Tells which replicas are dead, without comparing clocks: one is dead once its heartbeat has been seen unchanged
 * through four seconds of prompt readings. Fencing makes a wrong verdict safe; this makes one rare.
 */
export class Liveness {
  readonly #heartbeats: Collection<Heartbeat>;
  #seen = new Map<string, { beat: number | undefined; since: number; grace?: number }>();
  #beat = 0;
  #beatAt: number | undefined;
  #grace = { milliseconds: 0, until: 0 };
  #readAt = 0;

  constructor(
    private readonly store: Store,
    private readonly replica: string,
    private readonly keys?: readonly string[],
  ) {
    this.#heartbeats = store.collection(HEARTBEATS_COLLECTION);
  }

  async beat(): Promise<void> {
    if (this.store.exclusive) return;
    const now = performance.now();
    const delay = now - (this.#beatAt ?? now) - BEAT_MILLISECONDS;
    this.#beatAt = now;
    const milliseconds = Math.min(delay * DELAY_FACTOR, MAX_GRACE_MILLISECONDS);
    if (milliseconds > this.#grace.milliseconds || now > this.#grace.until) {
      this.#grace = { milliseconds, until: now + MAX_GRACE_MILLISECONDS };
    }
    const grace = this.#grace.milliseconds > DEAD_AFTER_MILLISECONDS ? this.#grace.milliseconds : undefined;
    await this.#heartbeats.put({ _id: this.replica, beat: ++this.#beat, grace, keys: this.keys });
  }

  /** Takes a reading, and gives the replicas that are beating. `holders` are watched even if they have no heartbeat. */
  async read(holders: Iterable<string>): Promise<string[]> {
    if (this.store.exclusive) return [this.replica];
    const beats = new Map<string, Partial<Heartbeat>>([...holders].map((holder) => [holder, {}]));
    const heartbeats = await this.#heartbeats.find({ where: {} });
    for (const heartbeat of heartbeats) beats.set(heartbeat._id, heartbeat);
    const now = performance.now();
    // Our own beat must be getting through as well: while writes stall, everyone looks silent.
    const own = this.#seen.get(this.replica);
    const stalled =
      own !== undefined && own.beat === beats.get(this.replica)?.beat && now - own.since > MAX_GAP_MILLISECONDS;
    const before = stalled || now - this.#readAt > MAX_GAP_MILLISECONDS ? undefined : this.#seen;
    this.#readAt = now;
    this.#seen = new Map();
    for (const [replica, { beat, grace }] of beats) {
      const last = before?.get(replica);
      this.#seen.set(replica, last && last.beat === beat ? last : { beat, grace, since: now });
    }
    if (stalled) this.#seen.set(this.replica, own);
    return [this.replica, ...heartbeats.map(({ _id }) => _id).filter((replica) => !this.isDead(replica))];
  }

  isDead(replica: string): boolean {
    if (replica === this.replica) return false;
    const { since = this.#readAt, grace = DEAD_AFTER_MILLISECONDS } = this.#seen.get(replica) ?? {};
    return this.store.exclusive || this.#readAt - since >= grace;
  }

  /** Removes the heartbeats of the dead. One that wakes up writes its own again. */
  async bury(): Promise<void> {
    for (const [replica, { beat }] of this.#seen) {
      if (beat !== undefined && this.isDead(replica)) await this.#heartbeats.delete({ _id: replica, beat });
    }
  }

  async leave(): Promise<void> {
    if (!this.store.exclusive) await this.#heartbeats.delete({ _id: this.replica });
  }
}

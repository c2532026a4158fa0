import type { Collection, Store } from "../store/store.ts";

export const BEAT_MILLISECONDS = 500;
const DEAD_AFTER_MILLISECONDS = 4000;
/** After a longer gap between two readings, the silence may have been ours or the store's. */
const MAX_GAP_MILLISECONDS = 1500;

interface Heartbeat {
  _id: string;
  beat: number;
}

/**
 * Tells which replicas are dead, without comparing clocks: one is dead once its heartbeat has been seen unchanged
 * through four seconds of prompt readings. Fencing makes a wrong verdict safe; this makes one rare.
 */
export class Liveness {
  readonly #heartbeats: Collection<Heartbeat>;
  #seen = new Map<string, { beat: number | undefined; since: number }>();
  #beat = 0;
  #readAt = 0;

  constructor(
    private readonly store: Store,
    private readonly replica: string,
  ) {
    this.#heartbeats = store.collection("harness_replicas");
  }

  async beat(): Promise<void> {
    if (!this.store.exclusive) await this.#heartbeats.put({ _id: this.replica, beat: ++this.#beat });
  }

  /** Takes a reading, and gives the replicas that are beating. `holders` are watched even if they have no heartbeat. */
  async read(holders: Iterable<string>): Promise<string[]> {
    if (this.store.exclusive) return [this.replica];
    const beats = new Map<string, number | undefined>([...holders].map((holder) => [holder, undefined]));
    const heartbeats = await this.#heartbeats.find({ where: {} });
    for (const { _id, beat } of heartbeats) beats.set(_id, beat);
    const now = performance.now();
    // Our own beat must be getting through as well: while writes stall, everyone looks silent.
    const own = this.#seen.get(this.replica);
    const stalled = own !== undefined && own.beat === beats.get(this.replica) && now - own.since > MAX_GAP_MILLISECONDS;
    const before = stalled || now - this.#readAt > MAX_GAP_MILLISECONDS ? undefined : this.#seen;
    this.#readAt = now;
    this.#seen = new Map();
    for (const [replica, beat] of beats) {
      const last = before?.get(replica);
      this.#seen.set(replica, last && last.beat === beat ? last : { beat, since: now });
    }
    if (stalled) this.#seen.set(this.replica, own);
    return [this.replica, ...heartbeats.map(({ _id }) => _id).filter((replica) => !this.isDead(replica))];
  }

  isDead(replica: string): boolean {
    if (replica === this.replica) return false;
    const since = this.#seen.get(replica)?.since ?? this.#readAt;
    return this.store.exclusive || this.#readAt - since >= DEAD_AFTER_MILLISECONDS;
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

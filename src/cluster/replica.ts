// What a replica does in the background, from its start to its hand-over.

import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "../common/log.ts";
import { repeat } from "../common/repeat.ts";
import type { Outbox } from "../journal/outbox.ts";
import type { Inbox } from "../runtime/inbox.ts";
import type { LiveRuns } from "../runtime/live-runs.ts";
import type { Store } from "../store/store.ts";
import type { ApprovalExpiry } from "./approval-expiry.ts";
import { BEAT_MILLISECONDS, type Liveness } from "./liveness.ts";
import type { Recovery } from "./recovery.ts";

const TEXT_FLUSH_MILLISECONDS = 500;
const INBOX_MILLISECONDS = 200;
const EXPIRY_MILLISECONDS = 2000;
const OUTBOX_MILLISECONDS = 2000;

export interface ReplicaParts {
  store: Pick<Store, "exclusive">;
  live: LiveRuns;
  liveness: Liveness;
  recovery: Recovery;
  inbox: Inbox;
  outbox: Outbox;
  approvalExpiry: ApprovalExpiry;
  log: Log;
}

export class Replica {
  #background: (() => Promise<void>)[] = [];

  constructor(private readonly parts: ReplicaParts) {}

  /** Runs that wait for a replica to carry them on. */
  get parked(): number {
    return this.parts.recovery.parked;
  }

  /** On a store that is ours alone, the runs that a crash left open are closed before this resolves. */
  async start(): Promise<void> {
    const { store, live, liveness, recovery, inbox, outbox, log } = this.parts;
    if (store.exclusive) await recovery.round();
    await recovery.idle();
    this.#background = [
      // A beat that hangs on one bad connection must not hold up the next, or a healthy replica is taken for dead.
      repeat(BEAT_MILLISECONDS, log, () => Promise.race([liveness.beat(), sleep(BEAT_MILLISECONDS)])),
      repeat(BEAT_MILLISECONDS, log, () => recovery.round()),
      repeat(TEXT_FLUSH_MILLISECONDS, log, async () => live.tick()),
      repeat(INBOX_MILLISECONDS, log, () => inbox.deliver()),
      repeat(OUTBOX_MILLISECONDS, log, () => outbox.drain()),
      repeat(EXPIRY_MILLISECONDS, log, () => this.parts.approvalExpiry.round()),
    ];
  }

  /** Hands every run over within `drainSeconds`, then stops the background work. */
  async stop(drainSeconds: number): Promise<void> {
    const { live, liveness, recovery } = this.parts;
    await live.drain(drainSeconds);
    await Promise.all(this.#background.map((stop) => stop()));
    await recovery.idle();
    // A heartbeat that cannot be removed goes stale by itself.
    await liveness.leave().catch(() => {});
  }
}

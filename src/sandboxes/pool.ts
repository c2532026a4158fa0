// The workers that this replica holds: one for each binding, kept from turn to turn until it is idle.

import { randomUUID } from "node:crypto";
import { abortable } from "../common/abortable.ts";
import { Counts } from "../common/counts.ts";
import { digest } from "../common/hash.ts";
import type { Log } from "../common/log.ts";
import { RunFailure } from "../domain/policy.ts";
import { REHEARSAL_SHARE } from "../domain/rehearsal.ts";
import type { Scope } from "../domain/scope.ts";
import type { SandboxProfile } from "../settings/sandboxes.ts";
import type { Settings } from "../settings/settings.ts";
import type { Launcher, Mounts } from "./launchers/launcher.ts";
import { notReady, type Wanted, WorkerLink } from "./link.ts";
import { STALE_LEASE, WORKER_MISMATCH } from "./protocol.ts";

/** Starting a process holds the engine up, which the turn that took the last spare should not wait for. */
const REPLENISH_AFTER_MS = 200;

export type NamedProfile = SandboxProfile & { id: string };

interface Held {
  binding: string;
  conversationKey: string;
  subject: string;
  link: Promise<WorkerLink>;
  /** The link, once it is there. */
  ready?: WorkerLink;
  users: number;
  idleTimer?: NodeJS.Timeout;
}

/** A worker that is in use, until `release` is called. */
export interface Loan {
  link: WorkerLink;
  /** `isDone` if nothing will want this worker again. */
  release(options?: { isDone: boolean }): void;
}

export class WorkerPool {
  readonly maxWorkers: number;
  /** Busy ones. A caller may hold more that are idle, since those give way to whoever needs one. */
  readonly maxPerCaller: number;

  /** By binding, the longest unused first. */
  readonly #held = new Map<string, Held>();
  /** By binding. Its next worker waits, or it would inherit the one that is going. */
  readonly #releasing = new Map<string, Promise<void>>();
  readonly #spares = new Map<NamedProfile, Promise<WorkerLink>[]>();
  readonly #links = new Set<WorkerLink>();
  /** Harnesses whose last worker did not start, each with the trial of another, if one is under way. */
  readonly #doubted = new Map<Wanted, Promise<void> | undefined>();
  #isClosed = false;

  constructor(
    private readonly launcher: Launcher,
    private readonly settings: Settings,
    private readonly log: Log,
  ) {
    this.maxWorkers = settings.HARNESS_ENGINE_SANDBOX_MAX_WORKERS ?? launcher.defaultMaxWorkers;
    this.maxPerCaller = settings.HARNESS_ENGINE_SANDBOX_MAX_WORKERS_PER_CALLER ?? Math.ceil(this.maxWorkers / 2);
  }

  /**
   * The worker of the scope's binding, with `wanted` loaded. `apart` names a worker of its own beside the usual one, and
   * must tell one with other `mounts` apart.
   */
  async borrow(
    profile: NamedProfile,
    wanted: Wanted,
    scope: Scope,
    apart: readonly string[] = [],
    mounts: Mounts = {},
  ): Promise<Loan> {
    const { conversationKey, lease, caller, signal, throwaway } = scope;
    const { HARNESS_ENGINE_SECRET, MONGODB_DATABASE } = this.settings;
    // By caller too: in a group thread, what one user leaves running must not see the next user's turn.
    const owner = [conversationKey, lease.epoch, caller.subject, ...apart];
    const binding = digest([HARNESS_ENGINE_SECRET, MONGODB_DATABASE, ...owner, profile.id, profile.warm_pool]);
    let held = this.#held.get(binding);
    if (held?.ready?.isLost) this.#release(held);
    if (!this.#held.get(binding)?.users) this.#requireShare(scope);
    held = this.#held.get(binding) ?? this.#hold(profile, wanted, binding, scope, mounts);
    this.#held.delete(binding);
    this.#held.set(binding, held);
    held.users++;
    clearTimeout(held.idleTimer);

    const release: Loan["release"] = (options) => {
      if (--held.users > 0) return;
      const age = Date.now() - (held.ready?.sandbox.startedAt ?? Date.now());
      if (throwaway || options?.isDone || age > profile.lifetime_seconds * 1000) this.#release(held);
      else held.idleTimer = setTimeout(() => this.#release(held), profile.idle_seconds * 1000).unref();
    };
    try {
      const link = await abortable(held.link, signal);
      await abortable(link.load(wanted), signal);
      return { link, release };
    } catch (error) {
      this.#doubt(wanted, error);
      release();
      throw error;
    }
  }

  /** Rejects if no worker could be had now. After one has failed to start, only another that starts will do. */
  async check(profile: NamedProfile, wanted: Wanted): Promise<void> {
    await this.launcher.check(profile);
    if (!this.#doubted.has(wanted)) return;
    const trial = this.#doubted.get(wanted) ?? this.#try(profile, wanted);
    this.#doubted.set(wanted, trial);
    await trial;
  }

  /** A worker that belongs to no conversation. */
  startUnbound(profile: NamedProfile, mounts: Mounts = {}): Promise<WorkerLink> {
    return this.#start(profile, randomUUID(), 0, mounts);
  }

  /** Starts the profile's spare workers, each with `wanted` loaded. */
  replenish(profile: NamedProfile, wanted: Wanted): void {
    const spares = this.#spares.get(profile) ?? [];
    this.#spares.set(profile, spares);
    while (this.launcher.takesSpares && !this.#isClosed && spares.length < profile.spare_workers) {
      const spare = this.startUnbound(profile);
      // Whoever takes it starts another if it has failed.
      spare.then((link) => link.load(wanted)).catch((error: unknown) => this.#doubt(wanted, error));
      spares.push(spare);
    }
  }

  releaseConversation(conversationKey: string): void {
    for (const held of this.#held.values()) if (held.conversationKey === conversationKey) this.#release(held);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#releasing.values());
    await Promise.all([...this.#links].map((link) => link.leave()));
    await this.launcher.close?.();
  }

  #doubt(wanted: Wanted, error: unknown): void {
    const isUnfit = error instanceof RunFailure && ["sandbox_not_ready", WORKER_MISMATCH].includes(error.code ?? "");
    if (isUnfit && !this.#doubted.has(wanted)) this.#doubted.set(wanted, undefined);
  }

  async #try(profile: NamedProfile, wanted: Wanted): Promise<void> {
    try {
      const link = await this.startUnbound(profile);
      await link.load(wanted).finally(() => link.retire());
      this.#doubted.delete(wanted);
    } catch (error) {
      this.#doubted.set(wanted, undefined);
      throw error;
    }
  }

  #requireShare({ caller: { subject }, rehearsal }: Scope): void {
    const all = [...this.#held.values()].filter((held) => held.users > 0);
    const busy = all.filter((held) => held.subject === subject);
    if (
      rehearsal &&
      (all.length >= this.maxWorkers * REHEARSAL_SHARE || busy.length >= this.maxPerCaller * REHEARSAL_SHARE)
    ) {
      throw new RunFailure("sandbox_capacity", "Evaluations may use half of the sandboxes, and those are in use");
    }
    if (busy.length < this.maxPerCaller) return;
    const limit = `${this.maxPerCaller} (HARNESS_ENGINE_SANDBOX_MAX_WORKERS_PER_CALLER)`;
    throw new RunFailure("sandbox_capacity", `You are using as many sandboxes as one caller may: ${limit}`);
  }

  /** Releases the longest idle worker of the caller who holds the most, so that nobody can push out all the others'. */
  #makeRoom(): void {
    const all = [...this.#held.values()];
    const counts = new Counts();
    for (const { subject } of all) counts.add(subject, 1);
    const countOf = ({ subject }: Held): number => counts.of(subject);
    const [idle] = all.filter(({ users }) => users === 0).sort((a, b) => countOf(b) - countOf(a));
    if (!idle) throw new RunFailure("sandbox_capacity", "Every sandbox of this replica is in use");
    this.#release(idle);
  }

  #hold(profile: NamedProfile, wanted: Wanted, binding: string, scope: Scope, mounts: Mounts): Held {
    const { conversationKey, lease, caller } = scope;
    if (this.#held.size >= this.maxWorkers) this.#makeRoom();
    const obtain = async (): Promise<WorkerLink> => {
      await this.#releasing.get(binding);
      // Nothing can be mounted in a sandbox that has started.
      const taken = mounts.program || mounts.code ? undefined : this.#spares.get(profile)?.shift();
      setTimeout(() => this.replenish(profile, wanted), REPLENISH_AFTER_MS).unref();
      const spare = await taken?.catch(() => undefined);
      held.ready = spare && !spare.isLost ? spare : await this.#start(profile, binding, lease.generation, mounts);
      void held.ready.gone.then(() => this.#forget(held));
      return held.ready;
    };
    const held: Held = { binding, conversationKey, subject: caller.subject, users: 0, link: obtain() };
    held.link.catch(() => this.#forget(held));
    return held;
  }

  async #start(profile: NamedProfile, binding: string, generation: number, mounts: Mounts): Promise<WorkerLink> {
    // Whoever can list sandboxes sees the name, which must not give the binding away.
    const name = digest([binding]).slice(0, 40);
    for (let mayRetry = true; ; mayRetry = false) {
      const sandbox = await this.launcher.launch(profile, name, mounts).catch((error: unknown) => {
        throw error instanceof RunFailure ? error : notReady(error);
      });
      const link = new WorkerLink(sandbox, this.settings, this.log);
      this.#links.add(link);
      void link.gone.then(() => this.#links.delete(link));
      if (this.#isClosed) await link.leave();
      try {
        await link.greet({ binding, generation }, this.launcher.key);
        return link;
      } catch (error) {
        if (!mayRetry || !sandbox.isInherited || (error as RunFailure).code === STALE_LEASE) throw error;
      }
    }
  }

  #forget(held: Held): boolean {
    clearTimeout(held.idleTimer);
    return this.#held.get(held.binding) === held && this.#held.delete(held.binding);
  }

  #release(held: Held): void {
    if (!this.#forget(held)) return;
    const releasing = held.link
      .then(
        (link) => link.retire(),
        () => {},
      )
      .finally(() => this.#releasing.get(held.binding) === releasing && this.#releasing.delete(held.binding));
    this.#releasing.set(held.binding, releasing);
  }
}

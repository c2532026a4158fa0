// Saves a worker's folder as a snapshot, and restores one into any worker.
import type { ByteBudget } from "../../common/byte-budget.ts";
import { EngineError } from "../../common/errors.ts";
import type { Log } from "../../common/log.ts";
import { RunFailure } from "../../domain/policy.ts";
import type { Journal } from "../../journal/journal.ts";
import type { Settings } from "../../settings/settings.ts";
import { CallError } from "../peer.ts";
import { COPIES_IN_MEMORY, Exchange, type Link, nonsense } from "./exchange.ts";
import { manifestSchema, type Root, TOO_LARGE, TooLargeError } from "./format.ts";
import { snapshotIdOf } from "./note.ts";
import { type Owner, prefixOf, type Snapshot, type SnapshotStore, type StoredPack } from "./store.ts";
import { UnknownPackError, Upload } from "./upload.ts";

/**
 * A conversation keeps the snapshot that its journal names, and this many of its newest, whose notes may be on their
 * way to the journal.
 */
const NEWEST_KEPT = 2;
const MAX_CAUSE_CHARACTERS = 300;

/** A `Scope` is one. The bytes in memory count against the caller. */
export interface OnBehalf {
  caller: { subject: string };
  signal: AbortSignal;
}

/** A snapshot could not be saved or restored. The worker and every earlier snapshot are intact. */
export class SnapshotFailure extends RunFailure {}

export interface WorkspaceSnapshotParts {
  snapshotStore: SnapshotStore;
  journal: Pick<Journal, "load">;
  budget: ByteBudget;
  settings: Settings;
  log: Log;
}

const lost = (): SnapshotFailure =>
  new SnapshotFailure(
    "workspace_lost",
    "The workspace's snapshot is no longer stored. Clear the conversation to begin anew",
  );

/** Use a link's folder for one thing at a time, as `link.oneAtATime` does. */
export class WorkspaceSnapshots {
  /** What each worker's folders were last saved as or restored from. */
  readonly #held = new WeakMap<Link, Map<Root, { prefix: string; id: string | undefined }>>();
  /** By the owner's prefix. */
  readonly #pruning = new Map<string, Promise<void>>();

  constructor(private readonly parts: WorkspaceSnapshotParts) {}

  /** Whether the worker's folder was last saved as this snapshot or restored from it. It may have changed since. */
  isAt(link: Link, root: Root, id: string | undefined): boolean {
    const held = this.#held.get(link)?.get(root);
    return held !== undefined && held.id === id;
  }

  /** Resolves to the snapshot's id once it is stored. If nothing has changed, the store is neither read nor written. */
  async save(link: Link, owner: Owner, root: Root, { caller, signal }: OnBehalf): Promise<string> {
    const { snapshotStore, budget, settings, log } = this.parts;
    const maxBytes = settings.HARNESS_ENGINE_MAX_WORKSPACE_BYTES;
    const prefix = prefixOf(owner);
    const held = this.#held.get(link)?.get(root);
    // The folder may have come from another owner's snapshot, of which this owner may have a copy.
    const base =
      held?.id && (held.prefix === prefix || (await snapshotStore.get(owner, held.id))) ? held.id : undefined;
    const begin = async (): Promise<Upload> => {
      // This keeps saves from outrunning the deletion of old snapshots.
      await this.#pruning.get(prefix);
      return new Upload(snapshotStore, owner, maxBytes, base ? await snapshotStore.get(owner, base) : undefined);
    };
    let upload: Promise<Upload> | undefined;
    const begun = (): Promise<Upload> => (upload ??= begin());
    try {
      const exchange = new Exchange(link, budget, caller.subject, signal);
      const answer = await exchange.save({ root, base, maxBytes }, async (pack) => (await begun()).add(pack));
      if (answer === null && base && !upload) return base;
      const { data: manifest, error } = manifestSchema.safeParse(answer);
      if (error) throw nonsense(error);
      const id = await (await begun()).commit(manifest);
      this.#hold(link, root, owner, id);
      this.#prune(owner);
      return id;
    } catch (error) {
      await upload
        ?.then((each) => each.abandon())
        .catch((err: unknown) => log.warn({ err }, "Packs are left to the sweep"));
      throw this.#explain(error, "saved", signal);
    }
  }

  /** Makes the folder exactly equal to the snapshot, or empty. Nothing may be running in it. */
  async restore(
    link: Link,
    owner: Owner,
    root: Root,
    id: string | undefined,
    { caller, signal }: OnBehalf,
  ): Promise<void> {
    const { snapshotStore, budget } = this.parts;
    this.#held.get(link)?.delete(root);
    try {
      const snapshot = id === undefined ? undefined : await this.#require(owner, id);
      const manifest = snapshot && { index: snapshot.index, content: snapshot.content };
      const exchange = new Exchange(link, budget, caller.subject, signal);
      const maxBytes = root === "workspace" ? undefined : this.parts.settings.HARNESS_ENGINE_MAX_WORKSPACE_BYTES;
      await exchange.restore({ root, manifest, maxBytes }, snapshot?.packs ?? [], async (pack) => {
        return (await snapshotStore.readPack(pack)) ?? Promise.reject(lost());
      });
      this.#hold(link, root, owner, id);
    } catch (error) {
      throw this.#explain(error, "restored", signal);
    }
  }

  /** Gives `to` a snapshot of its own with the same id, which outlasts `from`. */
  async copy(from: Owner, id: string, to: Owner, { caller, signal }: OnBehalf): Promise<void> {
    const { snapshotStore, budget } = this.parts;
    if (await snapshotStore.get(to, id)) return;
    const hold = budget.hold(caller.subject);
    const packs: StoredPack[] = [];
    try {
      const snapshot = await this.#require(from, id);
      for (const pack of snapshot.packs) {
        signal.throwIfAborted();
        await hold.resize(COPIES_IN_MEMORY * pack.size, signal);
        const bytes = await snapshotStore.readPack(pack);
        if (!bytes) throw lost();
        packs.push(await snapshotStore.writePack(to, pack.hash, bytes));
        hold.release();
      }
      await snapshotStore.add(to, { ...snapshot, packs });
    } catch (error) {
      if (!(error instanceof SnapshotFailure)) throw error;
      throw new EngineError(409, "The workspace was replaced or deleted while it was copied", { code: error.code });
    } finally {
      hold.release();
      await snapshotStore.discard(to, packs);
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#pruning.values());
  }

  async #require(owner: Owner, id: string): Promise<Snapshot> {
    return (await this.parts.snapshotStore.get(owner, id)) ?? Promise.reject(lost());
  }

  #hold(link: Link, root: Root, owner: Owner, id: string | undefined): void {
    this.#held.set(link, (this.#held.get(link) ?? new Map()).set(root, { prefix: prefixOf(owner), id }));
  }

  /** In the background. If it fails, the next save's does its work. An agent's snapshots stay until they are dropped. */
  #prune(owner: Owner): void {
    if (!("conversation" in owner)) return;
    const { snapshotStore, journal, log } = this.parts;
    const prefix = prefixOf(owner);
    const dropOlder = async (): Promise<void> => {
      const older = (await snapshotStore.list(owner)).slice(NEWEST_KEPT);
      if (older.length === 0) return;
      const { transcript } = await journal.load(owner.conversation);
      const current = snapshotIdOf(transcript);
      await snapshotStore.drop(
        owner,
        older.filter((id) => id !== current),
      );
    };
    const pruning: Promise<void> = dropOlder()
      .catch((error: unknown) => log.warn({ err: error }, "Old snapshots of a workspace were not deleted"))
      .finally(() => this.#pruning.get(prefix) === pruning && this.#pruning.delete(prefix));
    this.#pruning.set(prefix, pruning);
  }

  #explain(cause: unknown, verb: "saved" | "restored", signal: AbortSignal): unknown {
    if (signal.aborted || cause instanceof RunFailure) return cause;
    if (cause instanceof UnknownPackError) return nonsense(cause);
    const failure = (code: string, why: string): SnapshotFailure =>
      new SnapshotFailure(code, `The workspace could not be ${verb}: ${why.slice(0, MAX_CAUSE_CHARACTERS)}`, { cause });
    if (cause instanceof TooLargeError) return failure(TOO_LARGE, cause.message);
    if (cause instanceof CallError)
      return failure(cause.code === TOO_LARGE ? TOO_LARGE : "workspace_failed", cause.message);
    this.parts.log.warn({ err: cause }, `A workspace could not be ${verb}`);
    return failure("workspace_unavailable", "its storage is not answering");
  }
}

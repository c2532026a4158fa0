// The worker's copy of the agent's files. The engine's are the true ones: a change counts once it has saved it.
// A worker has nobody else to serve, so its calls block: one through the thread pool costs many times as much.

import {
  accessSync,
  chmodSync,
  constants,
  lstatSync,
  mkdirSync,
  readFileSync,
  rmSync,
  type Stats,
  statfsSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { removeTreeSync } from "../../common/remove-tree.ts";
import {
  type Changes,
  type FileCopy,
  type FileVersions,
  MAX_SYNCED_CHANGES,
  MAX_SYNCED_FILE_BYTES,
  type Sync,
  type UnfitReason,
} from "../protocol.ts";
import { TICK_MS } from "../snapshots/packing/entries.ts";
import { attempt } from "./attempt.ts";
import { LEDGER, type Ledger, loadLedger, saveLedger } from "./ledger.ts";
import { type Listing, walk } from "./walk.ts";

/** What tools make for themselves. It stays in the workspace, and is not among the agent's files. */
const CACHES = new Set([".git", ".venv", "__pycache__", "node_modules"]);

/** The agent's files keep no modes, so a script or a program is told by how it begins. */
const isProgram = (bytes: Buffer): boolean =>
  ["#!", "\x7fELF"].some((magic) => bytes.toString("latin1", 0, magic.length) === magic);

/** Whether a path below the worker's folder is part of the workspace's snapshots. */
export const isKept = (path: string): boolean => path.includes("/") || ["workspace", "home", LEDGER].includes(path);

export class Folder {
  readonly workspace: string;
  /** A command's `$HOME`. */
  readonly home: string;
  /** A command's `$TMPDIR`, which no snapshot holds. */
  readonly scratch: string;
  /** See `ProgramFolder`. */
  readonly program: string;
  readonly code: string;

  /** The agent's files, as they were when the engine last had them. */
  readonly #known = new Map<string, { version: string; stamp?: string }>();
  /** What is not among the agent's files and has been reported, by its stamp or, if it is no file, by its kind. */
  #unfit = new Map<string, string | undefined>();
  /** The stamps of the files that the engine was last asked to save. */
  #offered = new Map<string, string>();
  #commandsSinceChanges = 0;
  /** The folders that a command has locked, and whether they are open for the worker's own work. */
  #locks: { folders: Listing["unlocked"]; areOpen: boolean } = { folders: [], areOpen: false };
  #turn: string | undefined;
  #newestStamp = 0;

  constructor(readonly base: string) {
    this.workspace = join(base, "workspace");
    this.home = join(base, "home");
    this.scratch = join(base, "scratch");
    this.program = join(base, "program");
    this.code = join(this.program, "code");
  }

  /** Makes the folders that a command expects, also where the last one has left a file or a link in their place. */
  prepare(): void {
    for (const folder of [this.workspace, this.home, this.scratch]) {
      if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() === false) removeTreeSync(folder);
      mkdirSync(folder, { recursive: true });
    }
  }

  /** Removes the files that the agent no longer has, and gives the paths of those that have to be sent. */
  sync({ versions, turn, keep }: Sync): string[] {
    if (!keep && turn !== this.#turn) removeTreeSync(this.scratch);
    this.#turn = turn;
    this.prepare();
    if (this.#locks.folders.length > 0) this.#walk();
    const current = new Map(versions);
    for (const path of this.#known.keys()) {
      if (current.has(path)) continue;
      this.#known.delete(path);
      if (this.#stat(path)) rmSync(this.#place(path));
    }
    const needed: string[] = [];
    for (const [path, version] of current) {
      const known = this.#known.get(path);
      if (known?.version !== version || known.stamp !== this.#stamp(path)) needed.push(path);
    }
    return needed;
  }

  /** False if a disk cannot hold it, as when another file has the name of its folder. */
  put({ path, version, base64 }: FileCopy): boolean {
    const bytes = Buffer.from(base64, "base64");
    const place = this.#place(path);
    try {
      // A file that is the same keeps its time, for `make` and its like.
      if (!this.read(path)?.equals(bytes)) {
        const mode = this.#stat(path)?.mode ?? (isProgram(bytes) ? 0o755 : undefined);
        mkdirSync(dirname(place), { recursive: true });
        rmSync(place, { force: true });
        writeFileSync(place, bytes, { mode });
      }
    } catch {
      // Whatever is there now, half of it or an older one, must not pass for a change.
      this.#known.delete(path);
      this.#unfit.set(path, this.#stamp(path));
      return false;
    }
    this.#known.set(path, { version, stamp: this.#stamp(path) });
    return true;
  }

  /** Undefined unless it is a plain file, and small enough to be sent. */
  read(path: string): Buffer | undefined {
    const stats = this.#stat(path);
    return stats && stats.size <= MAX_SYNCED_FILE_BYTES ? attempt(() => readFileSync(this.#place(path))) : undefined;
  }

  changes(): Changes {
    const followsCancelled = this.#commandsSinceChanges > 1;
    const changes: Changes = { written: [], retried: [], removed: [], unfit: [], more: false, followsCancelled };
    const { files, others } = this.#walk();
    const [reported, offered] = [this.#unfit, this.#offered];
    [this.#unfit, this.#offered, this.#commandsSinceChanges] = [new Map(), new Map(), 0];
    for (const path of new Set([...this.#known.keys(), ...files, ...others.keys()])) {
      const [known, stamp, kind] = [this.#known.get(path), this.#stamp(path), others.get(path)];
      if (known && known.stamp === stamp) continue;
      if (known && !stamp) {
        this.#known.delete(path);
        changes.removed.push(path);
        continue;
      }
      if (!known && reported.has(path) && reported.get(path) === (stamp ?? kind)) this.#unfit.set(path, stamp ?? kind);
      else if (changes.written.length + changes.unfit.length >= MAX_SYNCED_CHANGES) changes.more = true;
      else {
        const reason = kind ?? this.#whyUnfit(path);
        if (reason) {
          changes.unfit.push([path, reason]);
          this.#unfit.set(path, stamp ?? kind);
          // The engine keeps the last version that it could take, and the sandbox keeps this one.
          if (known) known.stamp = stamp;
        } else {
          changes.written.push([path, this.#stat(path)?.size ?? 0]);
          if (offered.get(path) === stamp) changes.retried.push(path);
          this.#offered.set(path, stamp as string);
        }
      }
    }
    return changes;
  }

  markSaved(versions: FileVersions): void {
    for (const [path, version] of versions) this.#known.set(path, { version, stamp: this.#stamp(path) });
  }

  /** Before a snapshot. Without it, a file that the agent has lost since would come back as the next command's. */
  writeLedger(): void {
    const isInStep = (path: string, stamp: string | undefined): boolean => stamp === this.#stamp(path);
    if (this.#locks.folders.length > 0 && !this.#locks.areOpen) this.#walk();
    const ledger: Ledger = {
      known: [...this.#known].map(([path, { version, stamp }]) => [path, version, isInStep(path, stamp)]),
      unfit: [...this.#unfit].map(([path, mark]) => [path, isInStep(path, mark) ? null : (mark ?? "")]),
    };
    this.#lock();
    saveLedger(this.base, ledger);
  }

  /** After a restore, which has undone whatever the snapshot does not hold. */
  readLedger(): void {
    const { known, unfit } = loadLedger(this.base);
    this.prepare();
    this.#locks = { folders: [], areOpen: false };
    if (known.length + unfit.length > 0) this.#walk();
    this.#known.clear();
    for (const [path, version, isInStep] of known) {
      this.#known.set(path, { version, stamp: isInStep ? this.#stamp(path) : "" });
    }
    this.#unfit = new Map(unfit.map(([path, mark]) => [path, mark ?? this.#stamp(path)]));
    this.#offered.clear();
    this.#commandsSinceChanges = 0;
    this.#lock();
  }

  async beginCommand(): Promise<void> {
    this.#lock();
    this.#commandsSinceChanges++;
    // A file that is written again within one tick, at the same size, would keep its stamp.
    if (Date.now() < this.#newestStamp + TICK_MS) await sleep(TICK_MS);
  }

  isFull(): boolean {
    return attempt(() => statfsSync(this.base).bavail) === 0;
  }

  /** Leaves every folder open, until `#lock`. */
  #walk(): Listing {
    this.#lock();
    const listing = walk(this.workspace, CACHES);
    this.#locks = { folders: listing.unlocked, areOpen: true };
    return listing;
  }

  /** Gives folders back the modes that a command gave them. */
  #lock(): void {
    if (!this.#locks.areOpen) return;
    for (const [place, mode] of this.#locks.folders.toReversed()) attempt(() => chmodSync(place, mode));
    this.#locks.areOpen = false;
  }

  #whyUnfit(path: string): UnfitReason | undefined {
    const size = attempt(() => {
      accessSync(this.#place(path), constants.R_OK);
      return lstatSync(this.#place(path)).size;
    });
    if (size === undefined) return "unreadable";
    return size > MAX_SYNCED_FILE_BYTES ? "size" : undefined;
  }

  #place(path: string): string {
    return join(this.workspace, path);
  }

  /** Undefined for anything but a plain file. */
  #stat(path: string): Stats | undefined {
    const stats = attempt(() => lstatSync(this.#place(path)));
    return stats?.isFile() ? stats : undefined;
  }

  /** Differs once a file has been touched in any way. A link has one too, so that it does not pass for a removal. */
  #stamp(path: string): string | undefined {
    const stats = attempt(() => lstatSync(this.#place(path)));
    if (!stats?.isFile() && !stats?.isSymbolicLink()) return undefined;
    this.#newestStamp = Math.max(this.#newestStamp, stats.ctimeMs);
    // A snapshot has to unlock an unreadable file for a moment, which changes its ctime.
    return `${stats.ino} ${stats.size} ${stats.mode & 0o400 ? stats.ctimeMs : stats.mtimeMs}`;
  }
}

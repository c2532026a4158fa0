// The worker's copy of the agent's files. The engine's are the true ones: a change counts once it has saved it.
import { isUtf8 } from "node:buffer";
import type { Stats } from "node:fs";
import { lstat, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { type FileCopy, MAX_SYNCED_CHANGES, MAX_SYNCED_FILE_BYTES, type Sync } from "../protocol.ts";

export interface Changes {
  written: string[];
  removed: string[];
  /** New or changed files that cannot be among the agent's. Each is named once. */
  unfit: string[];
  /** There are more changes than one command may save. */
  more: boolean;
}

/** What tools make for themselves. It stays in the sandbox. */
const NOT_SAVED = new Set([".git", ".venv", "__pycache__", "node_modules"]);

/** Differs once a file has been touched in any way. */
const stampOf = ({ ino, size, ctimeMs }: Stats): string => `${ino} ${size} ${ctimeMs}`;

export class Folder {
  readonly workspace: string;
  /** The shell's home and temporary folder. */
  readonly scratch: string;

  /** The agent's files, as they were when the engine last had them. */
  readonly #known = new Map<string, { version: string; stamp?: string }>();
  readonly #unfit = new Map<string, string | undefined>();
  #turn: number | undefined;

  constructor(home: string) {
    this.workspace = join(home, "workspace");
    this.scratch = join(home, "scratch");
  }

  /** Removes the files that the agent no longer has, and gives the paths of those that have to be sent. */
  async sync({ versions, turn, keep }: Sync): Promise<string[]> {
    for (const folder of [this.workspace, this.scratch]) {
      if (!keep && turn !== this.#turn) await rm(folder, { recursive: true, force: true });
      await mkdir(folder, { recursive: true });
    }
    this.#turn = turn;
    const current = new Map(versions);
    for (const path of this.#known.keys()) {
      if (current.has(path)) continue;
      this.#known.delete(path);
      if (await this.#stat(path)) await rm(this.#place(path));
    }
    const needed: string[] = [];
    for (const [path, version] of current) {
      const known = this.#known.get(path);
      if (known?.version !== version || known.stamp !== (await this.#stamp(path))) needed.push(path);
    }
    return needed;
  }

  /** Resolves to false if a disk cannot hold it, as when another file has the name of its folder. */
  async put({ path, version, content }: FileCopy): Promise<boolean> {
    const place = this.#place(path);
    try {
      // A file that is the same keeps its time, for `make` and its like.
      if ((await this.get(path)) !== content) {
        const mode = (await this.#stat(path))?.mode;
        await mkdir(dirname(place), { recursive: true });
        await rm(place, { force: true });
        await writeFile(place, content, { mode });
      }
    } catch {
      // Whatever is there now, half of it or an older one, must not pass for a change.
      this.#known.delete(path);
      this.#unfit.set(path, await this.#stamp(path));
      return false;
    }
    this.#known.set(path, { version, stamp: await this.#stamp(path) });
    return true;
  }

  /** Null unless it is text, and small enough to be sent. */
  async get(path: string): Promise<string | null> {
    const stats = await this.#stat(path);
    const bytes = stats && stats.size <= MAX_SYNCED_FILE_BYTES && (await readFile(this.#place(path)).catch(() => null));
    return bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : null;
  }

  async changes(): Promise<Changes> {
    const changes: Changes = { written: [], removed: [], unfit: [], more: false };
    for (const path of new Set([...this.#known.keys(), ...(await this.#walk("/"))])) {
      const [known, stamp] = [this.#known.get(path), await this.#stamp(path)];
      if (stamp === (known ? known.stamp : this.#unfit.get(path))) continue;
      changes.more = Math.max(changes.written.length, changes.unfit.length) >= MAX_SYNCED_CHANGES;
      if (changes.more) break;
      if (!stamp) {
        if (this.#known.delete(path)) changes.removed.push(path);
      } else if ((await this.get(path)) !== null) changes.written.push(path);
      else {
        // The engine keeps the last version that it could take, and the sandbox keeps this one.
        if (known) known.stamp = stamp;
        else this.#unfit.set(path, stamp);
        changes.unfit.push(path);
      }
    }
    return changes;
  }

  markSaved(paths: readonly string[]): void {
    for (const path of paths) this.#known.set(path, { version: "" });
  }

  #place(path: string): string {
    return join(this.workspace, path);
  }

  /** Undefined for anything but a plain file. */
  async #stat(path: string): Promise<Stats | undefined> {
    const stats = await lstat(this.#place(path)).catch(() => undefined);
    return stats?.isFile() ? stats : undefined;
  }

  async #stamp(path: string): Promise<string | undefined> {
    const stats = await this.#stat(path);
    return stats && stampOf(stats);
  }

  async #walk(folder: string, found: string[] = []): Promise<string[]> {
    for (const entry of await readdir(this.#place(folder), { withFileTypes: true }).catch(() => [])) {
      const path = posix.join(folder, entry.name);
      if (entry.isFile()) found.push(path);
      else if (entry.isDirectory() && !NOT_SAVED.has(entry.name)) await this.#walk(path, found);
    }
    return found;
  }
}

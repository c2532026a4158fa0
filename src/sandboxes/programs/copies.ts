// Unpacked snapshots on this machine's disk, each shared by all the workers that run it.
import { mkdir, mkdtemp, readdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { lazy } from "../../common/lazy.ts";
import type { Log } from "../../common/log.ts";
import { removeTree } from "../../common/remove-tree.ts";

/** Of those that no worker has. The number of workers bounds the others. */
const IDLE_COPIES = 8;
const IDLE_MILLISECONDS = 1_800_000;
const ROOT_NAME = /^harness-engine-programs-(\d+)-/;

/** This process may hold several engines, and may have the process id of one that crashed. */
const ownRoots = new Set<string>();

function isRunning(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/** Also removes what engines that crashed have left. */
async function makeTemporaryRoot(): Promise<string> {
  const names = await readdir(tmpdir());
  for (const name of names.filter((each) => ROOT_NAME.test(each))) {
    const path = join(tmpdir(), name);
    if (!ownRoots.has(path) && !isRunning(Number(ROOT_NAME.exec(name)?.[1]))) removeTree(path).catch(() => {});
  }
  const root = await mkdtemp(join(tmpdir(), `harness-engine-programs-${process.pid}-`));
  ownRoots.add(root);
  return root;
}

async function makeEmpty(path: string): Promise<string> {
  await removeTree(path);
  await mkdir(path, { recursive: true, mode: 0o700 });
  return path;
}

interface Copy {
  path: Promise<string>;
  users: number;
  idleTimer?: NodeJS.Timeout;
}

export interface HeldCopy {
  path: Promise<string>;
  release(): void;
}

export class Copies {
  readonly root: () => Promise<string>;

  /** By name, the longest unused first. */
  readonly #copies = new Map<string, Copy>();
  readonly #removing = new Map<string, Promise<void>>();
  #hasRoot = false;

  /** `folder` is for copies whose paths must be the same after a restart. It is this engine's alone. */
  constructor(
    folder: string | undefined,
    private readonly log: Log,
  ) {
    this.root = lazy(async () => {
      const root = await (folder ? makeEmpty(resolve(folder)) : makeTemporaryRoot());
      this.#hasRoot = true;
      return root;
    });
  }

  /** `fill` is called once for all who want the copy, with an empty folder. */
  hold(name: string, fill: (path: string) => Promise<void>): HeldCopy {
    const copy = this.#copies.get(name) ?? this.#make(name, fill);
    this.#copies.set(name, copy);
    copy.users++;
    clearTimeout(copy.idleTimer);
    return { path: copy.path, release: () => this.#release(name, copy) };
  }

  /** Call it once the workers have ended. */
  async close(): Promise<void> {
    for (const [name, copy] of this.#copies) this.#remove(name, copy);
    await Promise.all(this.#removing.values());
    if (this.#hasRoot) await removeTree(await this.root());
  }

  #make(name: string, fill: (path: string) => Promise<void>): Copy {
    const filled = async (): Promise<string> => {
      await this.#removing.get(name);
      const path = await makeEmpty(join(await this.root(), name));
      await fill(path);
      return path;
    };
    const copy: Copy = { path: filled(), users: 0 };
    copy.path.catch(() => this.#remove(name, copy));
    return copy;
  }

  #release(name: string, copy: Copy): void {
    if (--copy.users > 0 || this.#copies.get(name) !== copy) return;
    this.#copies.delete(name);
    this.#copies.set(name, copy);
    copy.idleTimer = setTimeout(() => this.#remove(name, copy), IDLE_MILLISECONDS).unref();
    const idle = [...this.#copies].filter(([, { users }]) => users === 0);
    for (const surplus of idle.slice(0, -IDLE_COPIES)) this.#remove(...surplus);
  }

  #remove(name: string, copy: Copy): void {
    if (this.#copies.get(name) !== copy) return;
    this.#copies.delete(name);
    clearTimeout(copy.idleTimer);
    const removing: Promise<void> = Promise.allSettled([copy.path])
      .then(async () => removeTree(join(await this.root(), name)))
      .catch((error: unknown) => this.log.warn({ err: error }, "A copy of a program was not removed"))
      .finally(() => this.#removing.get(name) === removing && this.#removing.delete(name));
    this.#removing.set(name, removing);
  }
}

// Workers on this machine: child processes with an empty environment, in bubblewrap where that is installed.

import { execFile, spawn } from "node:child_process";
import { mkdir, mkdtemp, readdir, symlink } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { lazy } from "../../common/lazy.ts";
import { packagePath } from "../../common/package-path.ts";
import { removeTree } from "../../common/remove-tree.ts";
import type { SandboxMode } from "../../harnesses/placement.ts";
import type { SandboxProfile } from "../../settings/sandboxes.ts";
import { EngineKey } from "../engine-key.ts";
import { WORKER_DESCRIPTOR } from "../protocol.ts";
import { bubblewrapArguments } from "./bubblewrap.ts";
import type { Launcher, Mounts, Sandbox } from "./launcher.ts";
import { findPython } from "./python.ts";

const COMMAND = packagePath("dist/cli/main.js");
const KEPT_OUTPUT_CHARACTERS = 8000;

/** Without bubblewrap, links stand in for mounts. One for each entry lets the worker put its own code among them. */
async function linkMounts(folder: string, { program, isWritable, isTemporary }: Mounts): Promise<void> {
  if (!program) return;
  const place = join(folder, "program");
  if (isTemporary) await mkdir(program, { recursive: true });
  if (isWritable) return symlink(program, place);
  await mkdir(place);
  for (const name of await readdir(program)) await symlink(join(program, name), join(place, name));
}

export class ProcessLauncher implements Launcher {
  readonly mode: SandboxMode;
  readonly defaultMaxWorkers = 32;
  readonly takesSpares = true;
  readonly key = new EngineKey();

  /** From then on, a worker that does not start is what shows a fault. */
  #hasWorked = false;
  readonly #findPython = lazy(findPython);

  /** `modules` gives the files of the operator's harnesses. In `dev`, programs get the Python of whoever runs it. */
  constructor(
    private readonly bubblewrap: string | undefined,
    private readonly modules: () => string[],
    private readonly isDev = false,
  ) {
    this.mode = bubblewrap ? "sandbox_process" : "child_process";
  }

  /** A bubblewrap that is installed and cannot make namespaces is a fault, never a reason to do without it. */
  async check(profile: SandboxProfile): Promise<void> {
    if (this.#hasWorked) return;
    const [program, args] = this.#node(profile, ["--version"]);
    await promisify(execFile)(program, args, { env: {} });
    this.#hasWorked = true;
  }

  async launch(profile: SandboxProfile, _name: string, mounts: Mounts): Promise<Sandbox> {
    const python = this.isDev ? await this.#findPython() : undefined;
    const folder = this.bubblewrap ? undefined : await mkdtemp(join(tmpdir(), "harness-engine-worker-"));
    if (folder) await linkMounts(folder, mounts);
    const worker = [COMMAND, "worker", "--descriptor", String(WORKER_DESCRIPTOR), `--engine-key=${this.key.publicKey}`];
    if (python) worker.push(`--python=${python.executable}`);
    const seeing = { ...profile, read_only_paths: [...profile.read_only_paths, ...(python?.paths ?? [])] };
    const [program, args] = this.#node(seeing, [`--max-old-space-size=${profile.heap_mb}`, ...worker], mounts);
    const child = spawn(program, args, {
      env: {},
      cwd: folder ?? "/",
      stdio: ["ignore", "ignore", "pipe", "pipe"],
      // A group of its own, so that Ctrl-C reaches only the engine, which hands its runs over first.
      detached: true,
    });
    let output = "";
    child.stderr?.on("data", (part) => {
      output = (output + part).slice(-KEPT_OUTPUT_CHARACTERS);
    });
    const ended = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));

    async function destroy(): Promise<void> {
      try {
        if (child.pid) process.kill(-child.pid, "SIGKILL");
      } catch {
        // Nothing of it is left.
      }
      await ended;
      if (folder) await removeTree(folder);
      if (mounts.isTemporary && mounts.program) await removeTree(mounts.program);
    }

    return {
      stream: child.stdio[WORKER_DESCRIPTOR] as Socket,
      startedAt: Date.now(),
      isInherited: false,
      commandLimits: { memoryMb: profile.command_memory_mb, processes: profile.command_processes, hasOwnUser: true },
      async autopsy() {
        // Its last words may still be in the pipe.
        await setImmediate();
        return { outOfMemory: output.includes("heap out of memory"), output };
      },
      destroy,
      leave: destroy,
    };
  }

  #node(profile: SandboxProfile, args: string[], mounts?: Mounts): [program: string, args: string[]] {
    if (!this.bubblewrap) return [process.execPath, args];
    return [this.bubblewrap, [...bubblewrapArguments(profile, this.modules(), mounts), process.execPath, ...args]];
  }
}

import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { Channels } from "../channels.ts";
import { type Command, type CommandLimits, type Execution, type Exit, ranOutOfDisk } from "../protocol.ts";
import type { Folder } from "./folder.ts";
import { openProxy } from "./network/proxy.ts";
import { Output } from "./output.ts";
import { CommandProcesses, isAlone } from "./processes.ts";

const PATH = ["/usr/local/bin", "/usr/bin", "/bin", dirname(process.execPath)].join(":");
/** How often a command's memory, its processes and the disk are measured. */
const WATCH_MS = 50;
const LOWEST_PRIORITY = 19;
/** The kernel counts the worker's own threads, and its harness's, against a command's limit on processes. */
const WORKERS_THREADS = 128;

/** Linux lets all users together change one session's priority in this time. */
const AUTOGROUP_PAUSE_MS = 100;

/** Where Linux shares the CPU out by session, `nice` counts only within one, and a command has its own. */
function lowerSession(child: ChildProcess, niceness: number): void {
  if (child.exitCode !== null || child.signalCode) return;
  writeFile(`/proc/${child.pid}/autogroup`, String(niceness)).catch(({ code }: NodeJS.ErrnoException) => {
    if (code === "EAGAIN") setTimeout(lowerSession, AUTOGROUP_PAUSE_MS, child, niceness);
  });
}

/** The script that runs the command in `$0`. */
function wrapperOf({ processes, hasOwnUser }: CommandLimits, niceness: number): string {
  // The kernel stops a fork bomb between two measurements. Its limit is the higher one, so that ours gets named.
  const ceiling = 2 * processes + WORKERS_THREADS;
  return [
    // Bash and BusyBox call it -u, and dash -p.
    ...(hasOwnUser ? [`{ ulimit -u ${ceiling} || ulimit -p ${ceiling}; } 2>/dev/null`] : []),
    // When the machine runs short, a command is the first to be killed for its memory and the last to get the CPU.
    "echo 1000 2>/dev/null >/proc/self/oom_score_adj",
    `exec nice -n ${niceness} /bin/sh -c -- "$0"`,
  ].join("\n");
}

export interface Supervised {
  command: string;
  limits: CommandLimits;
  /** The workspace, if absent. */
  cwd?: string;
  env: Record<string, string>;
  stdio: (number | "ignore")[];
  niceness: number;
  /** Kills it. */
  signal: AbortSignal;
}

/** Runs one command at a time in the workspace, within its limits. What a command starts ends with it. */
export class Shell {
  readonly #isAlone = isAlone();
  #interruption = new AbortController();

  constructor(private readonly folder: Folder) {}

  environment(): Record<string, string> {
    const { home, scratch } = this.folder;
    return { PATH, HOME: home, TMPDIR: scratch, LANG: "C.UTF-8" };
  }

  async execute(command: Command, channels: Channels): Promise<Execution> {
    const { folder } = this;
    this.#interruption = new AbortController();
    const { signal } = this.#interruption;
    await folder.beginCommand();
    const { env, close } = await openProxy(folder, channels, command.network, this.environment());
    const output = new Output(folder.base, env);
    const stdio = ["ignore" as const, output.descriptor, output.descriptor];
    const exit = await this.supervise({ ...command, env, stdio, niceness: LOWEST_PRIORITY, signal }).finally(close);
    const text = await output.finish();
    return { ...exit, output: text, filledDisk: ranOutOfDisk(exit, text) };
  }

  /** Kills the command that `execute` is running, or is about to. */
  interrupt(): void {
    this.#interruption.abort();
  }

  async supervise({ command, limits, cwd, env, stdio, niceness, signal }: Supervised): Promise<Exit> {
    const { folder } = this;
    const mark = randomUUID();
    const processes = new CommandProcesses(this.#isAlone, mark);
    const child = spawn("/bin/sh", ["-c", wrapperOf(limits, niceness), command], {
      cwd: cwd ?? folder.workspace,
      env: { ...env, SANDBOX_SHELL: mark },
      stdio,
      detached: true,
    });
    processes.beginWith(child.pid);
    lowerSession(child, niceness);
    const kill = (): void => void processes.kill();
    if (signal.aborted) kill();
    signal.addEventListener("abort", kill);

    let stoppedAt: Execution["stoppedAt"];
    let filledDisk = false;
    const stop = (limit: Execution["stoppedAt"]): void => {
      stoppedAt ??= limit;
      if (limit) processes.kill();
    };
    const measure = (): void => {
      filledDisk ||= folder.isFull();
      stop(processes.exceeded(limits));
    };
    const watching = setInterval(measure, WATCH_MS);
    const [exitCode, endedBy] = await once(child, "exit").finally(() => clearInterval(watching));
    signal.removeEventListener("abort", kill);
    // A shell that the kernel refuses a process exits at once, which may be before any measurement.
    measure();
    const leftRunning = processes.kill();
    if (leftRunning > 0) await processes.exited();
    return { exitCode, signal: endedBy, stoppedAt, filledDisk, leftRunning };
  }
}

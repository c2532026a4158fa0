import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { Command, CommandLimits, Execution } from "../protocol.ts";
import type { Folder } from "./folder.ts";
import { Output } from "./output.ts";
import { CommandProcesses, isAlone } from "./processes.ts";

const PATH = ["/usr/local/bin", "/usr/bin", "/bin", dirname(process.execPath)].join(":");
/** How often a command's memory, its processes and the disk are measured. */
const WATCH_MS = 50;
/** The kernel counts the worker's own threads, and its harness's, against a command's limit on processes. */
const WORKERS_THREADS = 128;

/** Linux lets all users together change one session's priority in this time. */
const AUTOGROUP_PAUSE_MS = 100;

/** Where Linux shares the CPU out by session, `nice` counts only within one, and a command has its own. */
function lowerSession(child: ChildProcess): void {
  if (child.exitCode !== null || child.signalCode) return;
  writeFile(`/proc/${child.pid}/autogroup`, "19").catch(({ code }: NodeJS.ErrnoException) => {
    if (code === "EAGAIN") setTimeout(lowerSession, AUTOGROUP_PAUSE_MS, child);
  });
}

/** The script that runs the command in `$0`. */
function wrapperOf({ processes, hasOwnUser }: CommandLimits): string {
  // The kernel stops a fork bomb between two measurements. Its limit is the higher one, so that ours gets named.
  const ceiling = 2 * processes + WORKERS_THREADS;
  return [
    // Bash and BusyBox call it -u, and dash -p.
    ...(hasOwnUser ? [`{ ulimit -u ${ceiling} || ulimit -p ${ceiling}; } 2>/dev/null`] : []),
    // When the machine runs short, a command is the first to be killed for its memory and the last to get the CPU.
    "echo 1000 2>/dev/null >/proc/self/oom_score_adj",
    'exec nice -n 19 /bin/sh -c -- "$0"',
  ].join("\n");
}

/** Runs one command at a time in the workspace, within its limits. What a command starts ends with it. */
export class Shell {
  readonly #isAlone = isAlone();
  #running: CommandProcesses | undefined;
  /** An interrupt may come before the command has started. */
  #isInterrupted = false;

  constructor(private readonly folder: Folder) {}

  async execute({ command, seconds, limits }: Command): Promise<Execution> {
    const { folder } = this;
    this.#isInterrupted = false;
    await folder.beginCommand();
    const env = { PATH, HOME: folder.home, TMPDIR: folder.scratch, LANG: "C.UTF-8", SANDBOX_SHELL: randomUUID() };
    const output = new Output(folder.base, env);
    const processes = new CommandProcesses(this.#isAlone, env.SANDBOX_SHELL);
    const child = spawn("/bin/sh", ["-c", wrapperOf(limits), command], {
      cwd: folder.workspace,
      env,
      stdio: ["ignore", output.descriptor, output.descriptor],
      detached: true,
    });
    processes.beginWith(child.pid);
    this.#running = processes;
    lowerSession(child);
    if (this.#isInterrupted) processes.kill();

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
    const timers = [setTimeout(stop, seconds * 1000, "seconds"), setInterval(measure, WATCH_MS)];
    const [exitCode] = await once(child, "exit").finally(() => timers.forEach(clearTimeout));
    // A shell that the kernel refuses a process exits at once, which may be before any measurement.
    measure();
    const leftRunning = processes.kill();
    this.#running = undefined;
    if (leftRunning > 0) await processes.exited();
    const text = await output.finish();
    // Programs such as gzip remove what they could not finish, and the disk then has room again.
    filledDisk ||= exitCode !== 0 && text.includes("No space left on device");
    return { output: text, exitCode, stoppedAt, filledDisk, leftRunning };
  }

  interrupt(): void {
    this.#isInterrupted = true;
    this.#running?.kill();
  }
}

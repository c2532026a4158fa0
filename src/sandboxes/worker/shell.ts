import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { open, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Command } from "../protocol.ts";
import { attempt } from "./attempt.ts";
import type { Folder } from "./folder.ts";

export interface Execution {
  output: string;
  /** Null if it was killed. */
  exitCode: number | null;
  timedOut: boolean;
}

/** Of longer output, this much of the start and of the end is kept. */
const END_BYTES = 256 * 1024;
const PATH = ["/usr/local/bin", "/usr/bin", "/bin", dirname(process.execPath)].join(":");
/** When the machine runs short, a command is the last to get the CPU and the first to be killed for its memory. */
const GIVING_WAY = 'echo 1000 2>/dev/null >/proc/self/oom_score_adj; exec nice -n 19 /bin/sh -c -- "$0"';

/** Linux lets all users together change one session's priority in this time. */
const AUTOGROUP_PAUSE_MS = 100;

/** Where Linux shares the CPU out by session, `nice` counts only within one, and a command has its own. */
function lowerSession(child: ChildProcess): void {
  if (child.exitCode !== null || child.signalCode) return;
  writeFile(`/proc/${child.pid}/autogroup`, "19").catch(({ code }: NodeJS.ErrnoException) => {
    if (code === "EAGAIN") setTimeout(lowerSession, AUTOGROUP_PAUSE_MS, child);
  });
}

/** False if there is no such process. */
function kill(pid: number): boolean {
  return attempt(() => process.kill(pid, "SIGKILL")) ?? false;
}

/** Ends the processes with `mark` in their environment, also those that they start meanwhile. */
function killMarked(mark: string): void {
  const killed = new Set<string>();
  const isMarked = (pid: string) => attempt(() => readFileSync(`/proc/${pid}/environ`).includes(mark));
  for (let before = -1; killed.size > before; ) {
    before = killed.size;
    for (const pid of readdirSync("/proc")) if (Number(pid) && isMarked(pid) && kill(Number(pid))) killed.add(pid);
  }
}

/** Runs one command at a time in the workspace. What a command starts ends with it. */
export class Shell {
  /** Finds what has left the command's process group, as `timeout` and daemons do. */
  readonly #mark = randomUUID();
  #group: number | undefined;
  /** An interrupt may come before the command has started. */
  #isInterrupted = false;

  constructor(private readonly folder: Folder) {}

  async execute({ command, seconds }: Command): Promise<Execution> {
    const { workspace, scratch } = this.folder;
    this.#isInterrupted = false;
    await this.folder.outwaitStamps();
    // A file, unlike a pipe, keeps both outputs in order and does not wait for a process in the background.
    const path = join(scratch, ".output");
    const file = await open(path, "a+");
    await rm(path);
    let timedOut = false;
    const timer = setTimeout(() => {
      timedOut = true;
      this.interrupt();
    }, seconds * 1000);
    try {
      const child = spawn("/bin/sh", ["-c", GIVING_WAY, command], {
        cwd: workspace,
        env: { PATH, HOME: scratch, TMPDIR: scratch, LANG: "C.UTF-8", SANDBOX_SHELL: this.#mark },
        stdio: ["ignore", file.fd, file.fd],
        detached: true,
      });
      this.#group = child.pid;
      lowerSession(child);
      if (this.#isInterrupted) this.interrupt();
      const [exitCode] = await once(child, "exit");
      this.interrupt();
      const { size } = await file.stat();
      const read = async (position: number, length: number): Promise<string> =>
        (await file.read(Buffer.alloc(length), 0, length, position)).buffer.toString();
      const omitted = size - 2 * END_BYTES;
      const output =
        omitted > 0
          ? `${await read(0, END_BYTES)}\n[${omitted} bytes are left out.]\n${await read(size - END_BYTES, END_BYTES)}`
          : await read(0, size);
      return { output, exitCode, timedOut };
    } finally {
      clearTimeout(timer);
      await file.close();
    }
  }

  interrupt(): void {
    this.#isInterrupted = true;
    if (!this.#group) return;
    kill(-this.#group);
    killMarked(this.#mark);
    this.#group = undefined;
  }
}

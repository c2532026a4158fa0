import { spawn } from "node:child_process";
import { once } from "node:events";
import { open, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Command } from "../protocol.ts";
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

/** Runs one command at a time in the workspace. Nothing that a command starts in its group outlives it. */
export class Shell {
  #group: number | undefined;

  constructor(private readonly folder: Folder) {}

  async execute({ command, seconds }: Command): Promise<Execution> {
    const { workspace, scratch } = this.folder;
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
      const child = spawn("/bin/sh", ["-c", command], {
        cwd: workspace,
        env: { PATH, HOME: scratch, TMPDIR: scratch, LANG: "C.UTF-8" },
        stdio: ["ignore", file.fd, file.fd],
        detached: true,
      });
      this.#group = child.pid;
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
    try {
      if (this.#group) process.kill(-this.#group, "SIGKILL");
    } catch {
      // Nothing of it is left.
    }
    this.#group = undefined;
  }
}

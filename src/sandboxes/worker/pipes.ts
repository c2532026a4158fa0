import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { constants, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";

export interface Pipe {
  reader: Socket;
  /** The end to give a process. `reader` ends only once this has been closed here too. */
  descriptor: number;
}

/** For a process's output. They have to be named pipes: Node.js's own are sockets, on which `> /dev/stderr` fails. */
export function openPipes(folder: string, count: number, env: NodeJS.ProcessEnv): Pipe[] {
  const paths = Array.from({ length: count }, () => join(folder, `.output-${randomUUID()}`));
  execFileSync("mkfifo", paths, { env });
  return paths.map((path) => {
    const reader = new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
    const descriptor = openSync(path, "w");
    rmSync(path);
    return { reader, descriptor };
  });
}

/** For a process's standard input. `descriptor` is the end to give it. */
export function openInputPipe(folder: string, env: NodeJS.ProcessEnv): { writer: Socket; descriptor: number } {
  const path = join(folder, `.input-${randomUUID()}`);
  execFileSync("mkfifo", [path], { env });
  // Opened for writing alone, it would wait for a reader.
  const writer = new Socket({ fd: openSync(path, "r+"), readable: false });
  const descriptor = openSync(path, "r");
  rmSync(path);
  return { writer, descriptor };
}

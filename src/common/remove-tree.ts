// Removes a tree even if it has folders that are read-only, or nested deeper than a path can be long. Node.js cannot
// remove those, so the shell does. No link is followed.
import { execFile, spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { promisify } from "node:util";

const SCRIPT = 'chmod -R u+rwX -- "$0"; rm -rf -- "$0"';

export async function removeTree(path: string): Promise<void> {
  await rm(path, { recursive: true, force: true }).catch(() => promisify(execFile)("/bin/sh", ["-c", SCRIPT, path]));
}

export function removeTreeSync(path: string | Buffer): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch (error) {
    if (typeof path !== "string" || spawnSync("/bin/sh", ["-c", SCRIPT, path]).status !== 0) throw error;
  }
}

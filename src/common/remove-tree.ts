import { execFile } from "node:child_process";
import { rm } from "node:fs/promises";
import { promisify } from "node:util";

/** Also if it has folders that are read-only, or nested deeper than a path can be long. No link is followed. */
export async function removeTree(path: string): Promise<void> {
  await rm(path, { recursive: true, force: true }).catch(() =>
    promisify(execFile)("/bin/sh", ["-c", 'chmod -R u+rwX -- "$0"; rm -rf -- "$0"', path]),
  );
}

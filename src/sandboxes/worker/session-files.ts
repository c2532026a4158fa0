// The files that the engine puts beside a coding harness, and those that it waits for. Both work while that runs.
import { createReadStream } from "node:fs";
import { mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { AwaitedText, Placing } from "../protocol.ts";

const PATIENCE_MS = 3000;
const CHECK_MS = 15;

export async function place({ path, base64, link }: Placing): Promise<void> {
  await rm(path, { recursive: true, force: true });
  await mkdir(dirname(path), { recursive: true });
  // A skill may hold scripts, and keeps no modes.
  if (base64 !== undefined) await writeFile(path, base64, { encoding: "base64", mode: 0o755 });
  else if (link) await symlink(link, path);
}

/** Resolves to the offset at which the text ends, or to null if it has not come in time. */
export async function awaitText({ path, text, after }: AwaitedText): Promise<number | null> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(CHECK_MS)) {
    const added = await buffer(createReadStream(path, { start: after })).catch(() => Buffer.alloc(0));
    const at = added.lastIndexOf(text);
    if (at >= 0) return after + at + Buffer.byteLength(text);
  }
  return null;
}

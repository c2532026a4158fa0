// Lists what a command has left in a folder.
import { isUtf8 } from "node:buffer";
import { chmodSync, type Dirent, lstatSync, readdirSync } from "node:fs";
import type { UnfitReason } from "../protocol.ts";
import { attempt } from "./attempt.ts";

const SLASH = Buffer.from("/");

export interface Listing {
  files: string[];
  /** All that is neither a plain file nor a folder with something in it. */
  others: Map<string, UnfitReason>;
  /** The folders that had to be unlocked, with the modes that they had. Parents come first. */
  unlocked: [place: Buffer, mode: number][];
}

/** Writes the bytes of a name that is not UTF-8 as `\xff`. */
function show(path: Buffer): string {
  if (isUtf8(path)) return path.toString();
  return path.toString("latin1").replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);
}

/** It unlocks the folder, or the files in it would pass for removed. */
function entriesOf(place: Buffer, unlocked: Listing["unlocked"]): Dirent<Buffer>[] {
  const { mode } = lstatSync(place);
  if (~mode & 0o700) {
    chmodSync(place, mode | 0o700);
    unlocked.push([place, mode]);
  }
  return readdirSync(place, { withFileTypes: true, encoding: "buffer" });
}

/** Paths begin with a slash. It does not look into folders that have a name in `caches`. */
export function walk(root: string, caches: ReadonlySet<string>): Listing {
  const { files, others, unlocked }: Listing = { files: [], others: new Map(), unlocked: [] };
  const folders = [Buffer.alloc(0)];
  for (const folder of folders) {
    const entries = attempt(() => entriesOf(Buffer.concat([Buffer.from(root), folder]), unlocked));
    if (folder.length > 0 && !entries?.length) others.set(show(folder), entries ? "empty" : "unreadable");
    for (const entry of entries ?? []) {
      const path = Buffer.concat([folder, SLASH, entry.name]);
      if (entry.isDirectory()) {
        if (caches.has(entry.name.toString())) others.set(show(path), "cache");
        else folders.push(path);
      } else if (!isUtf8(path)) others.set(show(path), "name");
      else if (entry.isFile()) files.push(path.toString());
      else others.set(path.toString(), entry.isSymbolicLink() ? "link" : "special");
    }
  }
  return { files, others, unlocked };
}

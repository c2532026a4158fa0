// Changes a folder until it equals a snapshot. Nothing else may write to the folder meanwhile.
//
// No link is ever followed. What differs is removed first, each entry lies in a real folder, and files are created
// exclusively, which fails on a link.

import {
  chmodSync,
  closeSync,
  constants,
  fchmodSync,
  fstatSync,
  futimesSync,
  linkSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  openSync,
  symlinkSync,
  writeSync,
} from "node:fs";
import { setImmediate } from "node:timers/promises";
import { removeTreeSync } from "../../../common/remove-tree.ts";
import type { PackSource } from "../format.ts";
import {
  asBytes,
  CHUNK_BYTES,
  type Chunk,
  chunksIn,
  type Entries,
  type Entry,
  hashOfChunk,
  type Locate,
  looksAlike,
  openFile,
  parentOf,
  secondsOf,
  takeStamp,
  type Written,
} from "./entries.ts";
import { damaged } from "./index-layers.ts";
import { readPacks } from "./packs.ts";

const TO_CREATE = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL;
const TO_CONTINUE = constants.O_WRONLY | constants.O_NOFOLLOW;
/** The next packs arrive only as the event loop turns, and a socket holds no more than about this many files. */
const WRITES_PER_TURN = 64;

interface Unwritten {
  path: string;
  entry: Entry;
  chunksLeft: number;
}

interface Write {
  file: Unwritten;
  chunk: Chunk;
  position: number;
}

function hasContentOf(place: string | Buffer, present: Entry, { chunks = [] }: Entry): boolean {
  let hashes = present.chunks?.map(({ hash }) => hash);
  if (!hashes) {
    const file = openFile(place);
    if (!file) return false;
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, present.size));
    try {
      hashes = Array.from(chunksIn(file.descriptor, present.size, buffer), hashOfChunk);
    } finally {
      closeSync(file.descriptor);
    }
  }
  return hashes.length === chunks.length && chunks.every(({ hash }, at) => hash === hashes[at]);
}

/** Removes what differs, and gives the paths of what stays. */
function removeUnwanted(locate: Locate, present: Entries, wanted: Entries): Set<string> {
  const staying = new Set<string>();
  for (const [path, entry] of present) {
    const goal = wanted.get(path);
    if (!goal || goal.kind !== entry.kind) continue;
    const isSame = entry === goal || (looksAlike(entry, goal) && hasContentOf(locate(path), entry, goal));
    if (!isSame && entry.kind !== "folder") continue;
    takeStamp(goal, entry);
    staying.add(path);
  }
  for (const [path, { kind, target }] of present) {
    if (kind === "hardlink" && !staying.has(target)) staying.delete(path);
    if (!staying.has(path)) removeTreeSync(locate(path));
  }
  return staying;
}

class FileWriter {
  /** By mode: whether a new file lacks it, because of the umask or so that it can be written. */
  readonly #needsChmod = new Map<number, boolean>();

  constructor(private readonly locate: Locate) {}

  write(file: Unwritten, pack: Buffer, { offset, length }: Pick<Chunk, "offset" | "length">, position: number): void {
    if (offset + length > pack.length) throw damaged("a file lies beyond the end of its pack");
    const { path, entry } = file;
    const isFirst = file.chunksLeft === entry.chunks?.length;
    const descriptor = openSync(this.locate(path), isFirst ? TO_CREATE : TO_CONTINUE, entry.mode | 0o200);
    try {
      for (let done = 0; done < length; )
        done += writeSync(descriptor, pack, offset + done, length - done, position + done);
      if (--file.chunksLeft <= 0) this.#finish(descriptor, entry);
    } finally {
      closeSync(descriptor);
    }
  }

  #finish(descriptor: number, entry: Entry): void {
    const { mode } = entry;
    futimesSync(descriptor, secondsOf(entry.mtime), secondsOf(entry.mtime));
    if (!this.#needsChmod.has(mode)) this.#needsChmod.set(mode, (fstatSync(descriptor).mode & 0o777) !== mode);
    if (this.#needsChmod.get(mode)) fchmodSync(descriptor, mode);
  }
}

/** By the hash of the pack that has the bytes. */
function planWrites(files: readonly [string, Entry][]): Map<string, Write[]> {
  const plan = new Map<string, Write[]>();
  for (const [path, entry] of files) {
    const { chunks = [] } = entry;
    const file = { path, entry, chunksLeft: chunks.length };
    let position = 0;
    for (const chunk of chunks) {
      const writes = plan.get(chunk.pack.hash) ?? [];
      if (writes.push({ file, chunk, position }) === 1) plan.set(chunk.pack.hash, writes);
      position += chunk.length;
    }
  }
  return plan;
}

/**
 * `present` is what the folder holds, in folders that can be written to. `disturbed` are folders whose mode or time
 * the caller has changed. The entries of `wanted` get their stat cache.
 */
export async function unpack(
  locate: Locate,
  present: Entries,
  wanted: Entries,
  disturbed: Iterable<string>,
  source: PackSource,
): Promise<void> {
  const staying = removeUnwanted(locate, present, wanted);
  const unsettled = new Set(disturbed);
  for (const [path, entry] of present) {
    if (!staying.has(path)) unsettled.add(parentOf(path));
    else if (!looksAlike(entry, wanted.get(path) as Entry)) unsettled.add(path);
  }
  const absent: Record<Entry["kind"], [string, Entry][]> = { file: [], folder: [], symlink: [], hardlink: [] };
  /** By the folders that get something new. */
  const stamps = new Map<string, Written>();
  wanted.forEach((entry, path) => {
    if (staying.has(path)) return;
    absent[entry.kind].push([path, entry]);
    const parent = parentOf(path);
    const written = stamps.get(parent) ?? { at: 0, folder: 0 };
    stamps.set(parent, written);
    if (entry.kind === "file") entry.written = written;
  });

  const plan = planWrites(absent.file);
  const packs = readPacks(source, [...plan.keys()]);
  for (const [path] of absent.folder.sort(([a], [b]) => a.length - b.length)) {
    mkdirSync(locate(path), 0o700);
    unsettled.add(path);
  }
  for (const [path, written] of stamps) {
    written.folder = lstatSync(locate(path)).ino;
    unsettled.add(path);
  }
  const writer = new FileWriter(locate);
  for (const [path, entry] of absent.file) {
    if (entry.chunks?.length === 0)
      writer.write({ path, entry, chunksLeft: 0 }, Buffer.alloc(0), { offset: 0, length: 0 }, 0);
  }
  for await (const [hash, pack] of packs) {
    for (const [at, { file, chunk, position }] of (plan.get(hash) ?? []).entries()) {
      if (at % WRITES_PER_TURN === 0) await setImmediate();
      writer.write(file, pack, chunk, position);
    }
  }
  for (const [path, { target }] of absent.hardlink) linkSync(locate(target), locate(path));
  for (const [path, entry] of absent.symlink) {
    symlinkSync(asBytes(entry.target), locate(path));
    lutimesSync(locate(path), secondsOf(entry.mtime), secondsOf(entry.mtime));
  }
  // The deepest first, since a folder's mode may shut off what is in it.
  for (const path of [...unsettled].sort((a, b) => b.length - a.length)) {
    const entry = wanted.get(path);
    if (entry?.kind !== "folder") continue;
    lutimesSync(locate(path), secondsOf(entry.mtime), secondsOf(entry.mtime));
    chmodSync(locate(path), entry.mode);
  }
  const now = Date.now();
  for (const written of stamps.values()) written.at = now;
}

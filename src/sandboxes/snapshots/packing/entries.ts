// A folder as a snapshot describes it. A path is relative, and has one character for each byte, so any name fits.
import { hash } from "node:crypto";
import { chmodSync, closeSync, constants, fstatSync, lstatSync, openSync, readSync, type Stats } from "node:fs";

/** A file is stored in chunks of this size, so that a change to a large one costs only the chunks that it touches. */
export const CHUNK_BYTES = 256 * 1024;
/** Longer than a tick of the clock by which Linux stamps files. */
export const TICK_MS = 15;
/** For file systems that keep only whole seconds. */
const COARSE_TICK_MS = 2000;
const UNTRUSTED = -1;
const NO_CHUNKS: readonly Chunk[] = [];

export interface Pack {
  /** Empty until the pack is full. */
  hash: string;
  /** Before compression. */
  size: number;
}

export interface Chunk {
  hash: string;
  pack: Pack;
  offset: number;
  length: number;
}

export const KINDS = ["file", "folder", "symlink", "hardlink"] as const;

/** Set-user-id and set-group-id are dropped from files. Links have no mode of their own. */
export const KEPT_MODES = { file: 0o777, folder: 0o7777, symlink: 0, hardlink: 0 } as const;

/** When a restore ended, and the inode of the folder into which it put a file. */
export interface Written {
  at: number;
  folder: number;
}

export interface Entry {
  kind: (typeof KINDS)[number];
  mode: number;
  /** In microseconds. */
  mtime: number;
  size: number;
  /** What a symbolic link says, or the path of the file that a hard link is another name for. */
  target: string;
  /** Undefined for a file that has been found and not yet read. */
  chunks: readonly Chunk[] | undefined;
  /** With `ctime`, the stat cache: while the disk has the same two, the entry need not be read. Neither is stored. */
  inode: number;
  ctime: number;
  /** In place of those two, for a file that a restore wrote. A stat for each would make a restore a fifth slower. */
  written: Written | undefined;
  /** The last survey that came across it. */
  seenIn: number;
}

export type Entries = Map<string, Entry>;

export function newEntry(kind: Entry["kind"], mode: number, mtime: number, size: number, target: string): Entry {
  const chunks = kind === "file" ? undefined : NO_CHUNKS;
  return { kind, mode, mtime, size, target, chunks, inode: 0, ctime: UNTRUSTED, written: undefined, seenIn: 0 };
}

/**
 * The time of the last change, if any later change is sure to have another. One in the same tick of the clock would
 * not, so what was changed just before `now` is read again the next time. `now` must be from before the stat.
 */
export function trustedCtime(ctimeMs: number, now: number): number {
  return ctimeMs < now - (ctimeMs % 1000 === 0 ? COARSE_TICK_MS : TICK_MS) ? ctimeMs : UNTRUSTED;
}

/** An entry's `mtime`. */
export const mtimeOf = ({ mtimeMs }: Stats): number => Math.max(0, Math.round(mtimeMs * 1000));

/** An `mtime` as `utimes` takes it. That truncates to microseconds, and a float may lie just below the one meant. */
export const secondsOf = (mtime: number): number => (mtime + 0.4) / 1e6;

export function entryOf(kind: Entry["kind"], stats: Stats, now: number, target = ""): Entry {
  const mode = stats.mode & KEPT_MODES[kind];
  const entry = newEntry(kind, mode, mtimeOf(stats), kind === "file" ? stats.size : 0, target);
  entry.inode = stats.ino;
  entry.ctime = trustedCtime(stats.ctimeMs, now);
  return entry;
}

/** Whether the two are alike, leaving aside the bytes of a file. */
export function looksAlike(a: Entry, b: Entry): boolean {
  return a.kind === b.kind && a.mode === b.mode && a.mtime === b.mtime && a.size === b.size && a.target === b.target;
}

/** For an entry that has turned out to be the same as `onDisk`. */
export function takeStamp(entry: Entry, onDisk: Entry): void {
  entry.inode = onDisk.inode;
  entry.ctime = onDisk.ctime;
  entry.written = undefined;
}

/**
 * Whether a file is as a restore wrote it. To write, move or link a file sets its ctime. To move its folder does not,
 * which is why the folder has to be the same.
 */
export function isAsWritten({ written }: Entry, file: Stats, folder: Stats): boolean {
  return written?.folder === folder.ino && trustedCtime(file.ctimeMs, written.at) !== UNTRUSTED;
}

export const sizeOf = (chunks: readonly Chunk[]): number => chunks.reduce((sum, { length }) => sum + length, 0);

export const parentOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));

/** Text of one character for each byte, as `node:fs` takes it. */
export const asBytes = (text: string): string | Buffer =>
  /[\x80-\xff]/.test(text) ? Buffer.from(text, "latin1") : text;

/** Gives the place on the disk of a path in the folder. */
export type Locate = (path: string) => string | Buffer;

export function locator(root: string): Locate {
  const prefix = `${Buffer.from(root).toString("latin1")}/`;
  return (path) => asBytes(prefix + path);
}

/** 132 bits. Chunks are compared only within one folder. */
export const hashOfChunk = (bytes: Buffer): string => hash("sha256", bytes, "base64url").slice(0, 22);

/** Something else may have been put in the file's place since it was found: a link, or a pipe that would block. */
const TO_READ = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

function openEvenIfLocked(place: string | Buffer): number {
  try {
    return openSync(place, TO_READ);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EACCES") throw error;
    const { mode } = lstatSync(place);
    chmodSync(place, mode | 0o400);
    try {
      return openSync(place, TO_READ);
    } finally {
      chmodSync(place, mode);
    }
  }
}

/** Whether an error means that a running program has removed or replaced what was there a moment ago. */
export const isGone = (error: unknown): boolean =>
  ["ENOENT", "ENOTDIR", "ELOOP", "EINVAL", "ENXIO"].includes((error as NodeJS.ErrnoException).code ?? "");

/** Undefined if there is no longer a plain file there. The caller closes the descriptor. */
export function openFile(place: string | Buffer): { descriptor: number; entry: Entry } | undefined {
  try {
    const descriptor = openEvenIfLocked(place);
    const now = Date.now();
    const stats = fstatSync(descriptor);
    if (stats.isFile()) return { descriptor, entry: entryOf("file", stats, now) };
    closeSync(descriptor);
  } catch (error) {
    if (!isGone(error)) throw error;
  }
  return undefined;
}

/** Each chunk is read into `buffer`, and so is good only until the next. */
export function* chunksIn(descriptor: number, size: number, buffer: Buffer): Generator<Buffer> {
  for (let position = 0; position < size; ) {
    const length = readSync(descriptor, buffer, 0, Math.min(CHUNK_BYTES, size - position), position);
    if (length === 0) return;
    position += length;
    yield buffer.subarray(0, length);
  }
}

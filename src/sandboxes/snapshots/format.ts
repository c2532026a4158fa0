// What the engine knows of a snapshot: two lists of packs, each named by the hash of its bytes. It never opens a pack.
// What is inside them is the business of ./packing, which runs where the folder is.
import { hash } from "node:crypto";
import { z } from "zod";
import { digest } from "../../common/hash.ts";

/** Before compression. */
export const PACK_BYTES = 4 * 1024 * 1024;
/** Compression adds a little to what does not compress. */
export const MAX_STORED_PACK_BYTES = PACK_BYTES + 64 * 1024;
/** Files, folders and links. */
export const MAX_ENTRIES = 500_000;
export const PACKS_AT_ONCE = 4;

export const packHashSchema = z.string().regex(/^[\w-]{43}$/);
export const manifestSchema = z.object({
  /** The packs that list the folder's entries, in the order in which they are read. */
  index: z.array(packHashSchema),
  /** The packs that hold the bytes of its files. */
  content: z.array(packHashSchema),
});
export type Manifest = z.output<typeof manifestSchema>;

export const hashOfPack = (bytes: Buffer): string => hash("sha256", bytes, "base64url");
export const idOf = ({ index, content }: Manifest): string => digest([index, content], "base64url");

/** Where packs go. It is given at most `PACKS_AT_ONCE` at a time. */
export type PackSink = (bytes: Buffer) => Promise<unknown>;
/** Where packs come from. It is asked for at most `PACKS_AT_ONCE` at a time. */
export type PackSource = (hash: string) => Promise<Buffer>;

export const TOO_LARGE = "workspace_too_large";

/** The folder is past a limit. The message says which, as in "it holds more than 500000 files". */
export class TooLargeError extends Error {}

export const tooManyBytes = (maxBytes: number): TooLargeError =>
  new TooLargeError(`it holds more than ${maxBytes} bytes`);

/** In a worker: the workspace with `$HOME`, the folder of a hosted program, or the code that is part of that. */
export type Root = "workspace" | "program" | "code";

/** `channel` names the channels that the worker may open, one for each pack, until it answers. */
export interface SaveRequest {
  root: Root;
  channel: string;
  /** The snapshot whose packs the engine has, and need not be sent again. */
  base?: string;
  maxBytes: number;
}

export interface RestoreRequest {
  root: Root;
  channel: string;
  /** Absent for an empty folder. */
  manifest?: Manifest;
  /** A small snapshot can name one chunk many times. This is for a folder that is on a disk with no limit of its own. */
  maxBytes?: number;
}

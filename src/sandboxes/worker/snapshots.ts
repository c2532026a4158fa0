// The worker's end of a save or a restore.

import { finished } from "node:stream/promises";
import { serial } from "../../common/serial.ts";
import type { Channels } from "../channels.ts";
import { CallError } from "../peer.ts";
import {
  type Manifest,
  type RestoreRequest,
  type Root,
  type SaveRequest,
  TOO_LARGE,
  TooLargeError,
} from "../snapshots/format.ts";
import { PackedFolder } from "../snapshots/packing/packed-folder.ts";
import { type Folder, isKept } from "./folder.ts";

export class FolderSnapshots {
  readonly #roots: Record<Root, PackedFolder>;
  /** Work that the engine has given up on may still be under way. */
  readonly #oneAtATime = serial();

  constructor(private readonly folder: Folder) {
    this.#roots = {
      workspace: new PackedFolder(folder.base, isKept),
      program: new PackedFolder(folder.program),
      code: new PackedFolder(folder.code),
    };
  }

  save(channels: Channels, { root, channel, base, maxBytes }: SaveRequest): Promise<Manifest | undefined> {
    // The engine ends its side once it has stored the pack.
    const send = (pack: Buffer): Promise<void> =>
      finished(channels.open(channel, { bytes: pack.length }).end(pack).resume());
    return this.#oneAtATime(async () => {
      if (root === "workspace") this.folder.writeLedger();
      return this.#roots[root].save(send, maxBytes, base).catch((error: unknown) => {
        throw error instanceof TooLargeError ? new CallError(error.message, TOO_LARGE) : error;
      });
    });
  }

  restore(channels: Channels, { root, channel, manifest, maxBytes }: RestoreRequest): Promise<void> {
    async function fetch(hash: string): Promise<Buffer> {
      // The `buffer` of node:stream/consumers would copy each byte several times.
      const pieces: Buffer[] = [];
      await finished(
        channels
          .open(channel, { hash })
          .end()
          .on("data", (piece) => pieces.push(piece)),
      );
      return Buffer.concat(pieces);
    }
    return this.#oneAtATime(async () => {
      await this.#roots[root].restore(fetch, manifest, maxBytes);
      if (root === "workspace") this.folder.readLedger();
    });
  }
}

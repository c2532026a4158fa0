// One save or restore, as the engine sees it: a call to the worker, during which the worker opens a channel for each pack.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { addAbortSignal, type Duplex } from "node:stream";
import { finished } from "node:stream/promises";
import { z } from "zod";
import { abortable } from "../../common/abortable.ts";
import type { ByteBudget } from "../../common/byte-budget.ts";
import { breach } from "../../harnesses/harness-output.ts";
import type { WorkerLink } from "../link.ts";
import {
  MAX_STORED_PACK_BYTES,
  PACKS_AT_ONCE,
  packHashSchema,
  type RestoreRequest,
  type SaveRequest,
} from "./format.ts";
import type { StoredPack } from "./store.ts";

/** A pack on its way to or from SQLite is in memory as bytes, and a piece of it as base64 and as JSON. */
export const COPIES_IN_MEMORY = 2;

const sendingSchema = z.object({ bytes: z.int().min(1).max(MAX_STORED_PACK_BYTES) });
const askingSchema = z.object({ hash: packHashSchema });

export type Link = Pick<WorkerLink, "call" | "channels" | "watchdog" | "settings">;

export const nonsense = (cause?: unknown): Error => breach("sent a snapshot that makes no sense", cause);

async function readExactly(stream: Duplex, size: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(size);
  let filled = 0;
  for await (const part of stream.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    if (filled + part.length > size) throw nonsense();
    filled += part.copy(bytes, filled);
  }
  if (filled < size) throw nonsense();
  return bytes;
}

/** Waits until there is room for a pack of this size in the caller's share of memory. */
type MakeRoom = (size: number) => Promise<void> | undefined;
type Serve = (stream: Duplex, params: unknown, makeRoom: MakeRoom) => Promise<void>;

export class Exchange {
  /** How many packs wait for the engine and not for the worker. */
  #excuses = 0;

  constructor(
    private readonly link: Link,
    private readonly budget: ByteBudget,
    private readonly subject: string,
    private readonly signal: AbortSignal,
  ) {}

  /** Resolves to the worker's answer. */
  save(request: Omit<SaveRequest, "channel">, store: (pack: Buffer) => Promise<void>): Promise<unknown> {
    return this.#call("saveSnapshot", request, async (stream, params, makeRoom) => {
      const { data, error } = sendingSchema.safeParse(params);
      if (error) throw nonsense(error);
      await this.#excused(makeRoom(data.bytes));
      await this.#excused(store(await readExactly(stream, data.bytes)));
      stream.end();
    });
  }

  /** The worker can have only `packs`, and each of them once. */
  async restore(
    request: Omit<RestoreRequest, "channel">,
    packs: readonly StoredPack[],
    read: (pack: StoredPack) => Promise<Buffer>,
  ): Promise<void> {
    const unsent = new Map(packs.map((pack) => [pack.hash, pack]));
    await this.#call("restoreSnapshot", request, async (stream, params, makeRoom) => {
      const pack = unsent.get(askingSchema.safeParse(params).data?.hash ?? "");
      if (!pack) throw nonsense();
      unsent.delete(pack.hash);
      await this.#excused(makeRoom(pack.size));
      stream.resume().end(await this.#excused(read(pack)));
      await finished(stream, { readable: false });
    });
  }

  async #excused<Result>(work: Result | Promise<Result>): Promise<Result> {
    this.#excuses++;
    try {
      return await work;
    } finally {
      this.#excuses--;
    }
  }

  /** Nothing of it is still at work when it settles. */
  async #call(method: string, request: object, serve: Serve): Promise<unknown> {
    const { link } = this;
    this.signal.throwIfAborted();
    const over = new AbortController();
    // Each pack listens to it, and their number is bounded below.
    setMaxListeners(0, over.signal);
    const abort = (): void => over.abort(this.signal.reason);
    this.signal.addEventListener("abort", abort);
    const watchdog = link.watchdog(link.settings.HARNESS_ENGINE_SANDBOX_PATIENCE_SECONDS, () => this.#excuses > 0);
    const serving = new Set<Promise<void>>();
    const channel = randomUUID();
    const stopAccepting = link.channels.accept(channel, (stream, params) => {
      addAbortSignal(over.signal, stream).on("error", () => {});
      // The worker may hear that a pack is through, and ask for the next, just before it is counted out here.
      if (serving.size >= 2 * PACKS_AT_ONCE) return over.abort(nonsense());
      const hold = this.budget.hold(this.subject);
      const served: Promise<void> = serve(stream, params, (size) => hold.resize(COPIES_IN_MEMORY * size, over.signal))
        .then(() => void watchdog.refresh())
        // A channel breaks when the worker fails or is lost. The call then says why.
        .catch((error) => void (error?.code === "ERR_STREAM_PREMATURE_CLOSE" || over.abort(error)))
        .finally(() => {
          hold.release();
          serving.delete(served);
        });
      serving.add(served);
    });
    try {
      return await abortable(link.call(method, { ...request, channel }), over.signal);
    } finally {
      stopAccepting();
      clearTimeout(watchdog);
      this.signal.removeEventListener("abort", abort);
      if (serving.size > 0) over.abort();
      await Promise.all(serving);
    }
  }
}

// A run's events as one unbroken sequence, over as many connections as that takes.

import { createParser } from "eventsource-parser";
import { parseJson } from "../common/exact-json.ts";
import { ApiError, isUnavailable } from "./errors.ts";
import { Patience } from "./retry.ts";
import type { Transport } from "./transport.ts";
import type { RunEvent, RunView } from "./types.ts";

export interface FollowOptions {
  /** The sequence of the last event that you already have. */
  after?: number;
  /** Stops reading. The run goes on. */
  signal?: AbortSignal;
  /** Called with false when the connection is lost, and with true when it is back. */
  onConnection?(connected: boolean): void;
  /** How long to keep trying while the engine cannot be reached. By default, 120. */
  patienceSeconds?: number;
}

/** The engine sends heartbeats well within this, so a connection that is silent for longer has died unnoticed. */
const SILENCE_MILLISECONDS = 60_000;

const lost = (cause?: unknown): ApiError =>
  new ApiError(0, "The connection to the run was lost", { code: "unreachable", cause });

/** True of the last event of a run. */
export function isEnding({ type }: RunEvent): boolean {
  return type !== "run.started" && type.startsWith("run.");
}

/** What one connection delivers, a batch for each read. A heartbeat is an empty batch. */
async function* connect(
  transport: Transport,
  runPath: string,
  after: number,
  signal?: AbortSignal,
): AsyncGenerator<RunEvent[]> {
  const connection = new AbortController();
  const close = (): void => connection.abort();
  async function unlessSilent<Result>(pending: Promise<Result>): Promise<Result> {
    const timer = setTimeout(close, SILENCE_MILLISECONDS);
    try {
      return await pending;
    } catch (error) {
      signal?.throwIfAborted();
      throw error instanceof ApiError ? error : lost(error);
    } finally {
      clearTimeout(timer);
    }
  }

  const batch: RunEvent[] = [];
  const parser = createParser({
    onEvent: ({ id, event, data }) =>
      batch.push({ sequence: Number(id ?? 0), type: event, data: parseJson(data) } as RunEvent),
  });
  const decoder = new TextDecoder();
  signal?.throwIfAborted();
  signal?.addEventListener("abort", close);
  try {
    const request = { query: { after }, signal: connection.signal };
    const { body } = await unlessSilent(transport.send("GET", `${runPath}/events/stream`, request));
    const reader = (body as ReadableStream<Uint8Array>).getReader();
    for (;;) {
      const { value, done } = await unlessSilent(reader.read());
      if (done) return;
      parser.feed(decoder.decode(value, { stream: true }));
      yield batch.splice(0);
    }
  } finally {
    signal?.removeEventListener("abort", close);
    close();
  }
}

/** A failure with no sequence is the stream's and not the run's. If the store was away, the log has the last word. */
function streamFailure({ data }: RunEvent): ApiError {
  const { code, message } = data as { code: string; message: string };
  return new ApiError(code === "thread_durability_uncertain" ? 503 : 409, message, { code });
}

export async function* followRun(
  transport: Transport,
  runPath: string,
  { after = 0, signal, onConnection, patienceSeconds = 120 }: FollowOptions = {},
): AsyncGenerator<RunEvent, void> {
  const patience = new Patience(patienceSeconds, signal);
  let connected = true;
  for (;;) {
    try {
      for await (const events of connect(transport, runPath, after, signal)) {
        if (events[0]?.sequence === 0) throw streamFailure(events[0]);
        patience.reset();
        if (!connected) onConnection?.(true);
        connected = true;
        for (const event of events) {
          signal?.throwIfAborted();
          if (event.sequence === 0) throw streamFailure(event);
          after = event.sequence;
          yield event;
          if (isEnding(event)) return;
        }
      }
      // Either the cursor was past the run's end, or a proxy closed the stream as if it were whole.
      const { status, last_sequence } = await transport.request<RunView>("GET", runPath, { signal });
      if (status !== "queued" && status !== "running" && last_sequence <= after) return;
      throw lost();
    } catch (error) {
      if (!isUnavailable(error)) throw error;
      if (connected) onConnection?.(false);
      connected = false;
      await patience.wait(error);
    }
  }
}

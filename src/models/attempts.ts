// Making a model call again, without the client seeing anything twice.
import { setTimeout as sleep } from "node:timers/promises";
import type { DeltaSink, ModelCall, ModelReply, ModelRequest } from "../domain/model.ts";
import type { Retry } from "../domain/views.ts";
import { ProviderError } from "./provider-error.ts";

const MAX_WAIT_MS = 60_000;
/** No attempt starts later than this, so that a model which hangs is not waited for six times over. */
const MAX_RETRYING_MS = 10 * 60_000;

/** For calls whose output is not the agent's. */
export const SILENCE: DeltaSink = { text() {}, reasoning() {} };

/** Several tries at one reply. Once one has sent text there can be no other, and only one sends its reasoning. */
export class Attempts {
  /** The text that the client has been sent. */
  sent = "";
  #reasoned = false;

  constructor(
    private readonly sink: DeltaSink,
    private readonly next: ModelCall,
  ) {}

  make(request: ModelRequest): Promise<ModelReply> {
    const muted = this.#reasoned;
    return this.next(request, {
      text: (delta) => {
        this.sent += delta;
        this.sink.text(delta);
      },
      reasoning: (delta) => {
        this.#reasoned = true;
        if (!muted) this.sink.reasoning(delta);
      },
    });
  }

  /** Gives the failure if another attempt may follow it, and throws it if not. */
  recoverable(error: unknown): ProviderError {
    if (error instanceof ProviderError && !this.sent) return error;
    throw error;
  }
}

export interface Backoff {
  retries: number;
  firstSeconds: number;
  factor: number;
}

/** Jittered, so that runs which failed together do not come back together. */
export function backoffMs({ firstSeconds, factor }: Backoff, retriesMade: number): number {
  const wait = firstSeconds * 1000 * Math.max(factor, 1) ** retriesMade;
  return Math.min(wait * (0.75 + Math.random() / 2), MAX_WAIT_MS);
}

export async function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal }).catch(() => signal.throwIfAborted());
}

/** Repeats a call for as long as its failure may pass. */
export async function withRetries(
  attempts: Attempts,
  request: ModelRequest,
  backoff: Backoff,
  onRetry?: (retry: Retry, failure: ProviderError) => void,
): Promise<ModelReply> {
  const deadline = performance.now() + MAX_RETRYING_MS;
  for (let retriesMade = 0; ; retriesMade++) {
    try {
      return await attempts.make(request);
    } catch (error) {
      const failure = attempts.recoverable(error);
      const { retryable, retryAfterMs = 0, kind: cause } = failure;
      const wait = Math.max(retryAfterMs, backoffMs(backoff, retriesMade));
      const tooLate = wait > MAX_WAIT_MS || performance.now() + wait > deadline;
      if (!retryable || retriesMade >= backoff.retries || tooLate) throw error;
      const retry = { attempt: retriesMade + 2, max_attempts: backoff.retries + 1, cause, wait_ms: Math.round(wait) };
      onRetry?.(retry, failure);
      await pause(wait, request.signal);
    }
  }
}

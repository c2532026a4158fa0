import { type ApiError, isUnavailable } from "./errors.ts";

const FIRST_PAUSE_MILLISECONDS = 100;
const LONGEST_PAUSE_MILLISECONDS = 3000;

/** Spaces out the attempts at one thing, for as long as `seconds` after the first failure. */
export class Patience {
  #failures = 0;
  #since = 0;

  constructor(
    private readonly seconds: number,
    private readonly signal?: AbortSignal,
  ) {}

  /** Resolves when it is time to try again. Rejects with `error` once the time is up. */
  async wait(error: ApiError): Promise<void> {
    if (this.#failures === 0) this.#since = Date.now();
    if (Date.now() - this.#since >= this.seconds * 1000) throw error;
    const longest = Math.min(FIRST_PAUSE_MILLISECONDS * 2 ** this.#failures++, LONGEST_PAUSE_MILLISECONDS);
    const { signal } = this;
    await new Promise<void>((resolve) => {
      // Random, so that the clients of a replica that went away do not all return at once.
      const timer = setTimeout(wake, (error.retryAfterSeconds ?? 0) * 1000 + (longest * (1 + Math.random())) / 2);
      function wake(): void {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        resolve();
      }
      signal?.addEventListener("abort", wake);
    });
    signal?.throwIfAborted();
  }

  /** Calls `attempt` until it succeeds, fails in a way that is not worth a retry, or the time is up. */
  async retry<Result>(
    attempt: () => Promise<Result>,
    isWorthRetrying: (error: unknown) => boolean = isUnavailable,
  ): Promise<Result> {
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        if (!isWorthRetrying(error)) throw error;
        await this.wait(error as ApiError);
      }
    }
  }

  reset(): void {
    this.#failures = 0;
  }
}

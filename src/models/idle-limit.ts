import { ProviderError } from "./provider-error.ts";

/**
 * Runs `stream`, and aborts it once `reply` has not grown for `idleMs`. A time-out on the connection is not enough:
 * providers and proxies send keep-alives for as long as the model behind them hangs.
 */
export async function withIdleLimit<Result>(
  reply: { readonly grewAt: number },
  idleMs: number,
  outer: AbortSignal,
  stream: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  const forward = (): void => controller.abort(outer.reason);

  function check(): void {
    const left = reply.grewAt + idleMs - performance.now();
    if (left > 0) timer = setTimeout(check, left);
    else
      controller.abort(
        new ProviderError("no_answer", `Timeout: the model sent nothing for ${idleMs / 1000} s`).taken(),
      );
  }

  outer.throwIfAborted();
  outer.addEventListener("abort", forward);
  let timer = setTimeout(check, idleMs);
  try {
    return await stream(controller.signal);
  } catch (error) {
    controller.signal.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(timer);
    outer.removeEventListener("abort", forward);
  }
}

/** Why a call failed, as far as that decides what to do next. */
export type FailureKind = "transient" | "throttled" | "context_overflow" | "invalid_request" | "permanent";

/** A model call failed. The message may quote the provider, so it is for the log only. */
export class ProviderError extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
    /** How long the provider asked us to wait. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }

  get retryable(): boolean {
    return this.kind === "transient" || this.kind === "throttled";
  }
}

type Headers = Record<string, string | string[] | undefined>;

const QUOTED_CHARACTERS = 2000;
// No provider has a status of its own for these two, and few have a code.
const CONTEXT_OVERFLOW =
  /context.(length|window|limit|size)|(prompt|input) is too long|input token count|reduce the length/i;
const OUT_OF_CREDIT = /insufficient_quota/;

function kindOf(status: number, detail: string): FailureKind {
  if (status === 429) return OUT_OF_CREDIT.test(detail) ? "permanent" : "throttled";
  if (status === 408 || status === 409 || (status >= 500 && status !== 501)) return "transient";
  if (status === 413 || CONTEXT_OVERFLOW.test(detail)) return "context_overflow";
  return status === 400 || status === 422 ? "invalid_request" : "permanent";
}

function retryAfterMs(headers: Headers, detail: string): number | undefined {
  // Google puts it in the body.
  const after = String(headers["retry-after"] ?? /"retryDelay":\s*"([\d.]+)s"/.exec(detail)?.[1]);
  const readings = [Number(headers["retry-after-ms"]), Number(after) * 1000, Date.parse(after) - Date.now()];
  return readings.find((wait) => wait >= 0);
}

/** The provider's refusal, as an HTTP status or as an event that stands for one. */
export function refusal(status: number, detail: string, headers: Headers = {}): ProviderError {
  const message = `The provider answered ${status}: ${detail.slice(0, QUOTED_CHARACTERS)}`;
  return new ProviderError(kindOf(status, message), message, retryAfterMs(headers, detail));
}

const STATUS_OF_ERROR: Record<string, number> = {
  invalid_request_error: 400,
  invalid_prompt: 400,
  context_length_exceeded: 400,
  content_filter: 400,
  invalid_image: 400,
  invalid_image_url: 400,
  authentication_error: 401,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  rate_limit_exceeded: 429,
  insufficient_quota: 429,
};

export interface ErrorEvent {
  type?: string;
  code?: string | number | null;
}

/** An error that arrives inside a stream, after the status line said 200. */
export function streamedError(error: ErrorEvent): ProviderError {
  const named = STATUS_OF_ERROR[error.code ?? ""] ?? STATUS_OF_ERROR[error.type ?? ""];
  return refusal(typeof error.code === "number" ? error.code : (named ?? 500), JSON.stringify(error));
}

/** A request that the engine refused, or that did not reach it. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  /** Stable and machine-readable, such as `harness_session_conflict`. */
  readonly code: string | undefined;
  readonly retryAfterSeconds: number | undefined;
  /** All that the engine answered, such as the `report` on an agent that it would not save. */
  readonly body: Record<string, unknown>;

  constructor(
    /** The HTTP status, or 0 if the connection failed. */
    readonly status: number,
    message: string,
    details: { code?: string; retryAfterSeconds?: number; body?: Record<string, unknown>; cause?: unknown } = {},
  ) {
    super(message, { cause: details.cause });
    this.code = details.code;
    this.retryAfterSeconds = details.retryAfterSeconds;
    this.body = details.body ?? {};
  }
}

/** True of what a deploy or a network fault causes: no connection, or a proxy that found no replica. */
export function isOutage(error: unknown): boolean {
  return error instanceof ApiError && [0, 502, 504].includes(error.status);
}

/** An outage, or an engine that is at capacity or cannot reach its database. A read can wait for either to pass. */
export function isUnavailable(error: unknown): error is ApiError {
  return error instanceof ApiError && (isOutage(error) || error.status === 503);
}

interface Refusal {
  error?: string;
  code?: string;
  detail?: string | Refusal | { loc: unknown[]; msg: string }[];
}

/** The console's routes say `error`. The others say `detail`: a sentence, a refusal or a list of faults. */
function describe({ error, code, detail }: Refusal): { message?: string; code?: string } {
  if (Array.isArray(detail)) {
    const message = detail.map(({ loc, msg }) => `${loc.slice(1).join(".")}: ${msg}`).join("; ");
    return { message, code: "INVALID_REQUEST" };
  }
  return detail && typeof detail === "object" ? describe(detail) : { message: detail ?? error, code };
}

export async function errorOf(response: Response): Promise<ApiError> {
  // A proxy's error page is no JSON.
  const body = Object(await response.json().catch(() => ({})));
  const { message = `The server answered ${response.status} ${response.statusText}`.trim(), code } = describe(body);
  const retryAfterSeconds = Number(response.headers.get("retry-after")) || undefined;
  return new ApiError(response.status, message, { code, retryAfterSeconds, body });
}

// How a failure is told to a program.
import { EngineError } from "../../common/errors.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { type FailureKind, ProviderError } from "../provider-error.ts";

/** The relay does not serve this request. Both the program and the user are told why. */
export class Unserved extends EngineError {
  constructor(message: string, status = 400) {
    super(status, message, { code: "unsupported_request" });
  }
}

/** A provider's error in the program's own format: a whole answer, or an event in a stream. It holds no secret. */
export class PassedError extends ProviderError {
  constructor(
    cause: ProviderError,
    readonly passed: { headers: Record<string, string>; text: string } | { event: JsonObject },
  ) {
    super(cause.kind, cause.message, cause.retryAfterMs, cause.status);
  }
}

/** For a failure that came with no status of the provider's. SDKs retry after 429 and 5xx. */
const STATUSES: Partial<Record<FailureKind, number>> = {
  throttled: 429,
  context_overflow: 400,
  filtered: 400,
  invalid_request: 400,
  reply_too_long: 400,
  key_refused: 401,
  model_unknown: 404,
};

/** Undefined for an error that is the engine's own fault. */
export function asProgramError(error: unknown): EngineError | undefined {
  if (error instanceof EngineError) return error;
  if (!(error instanceof ProviderError)) return undefined;
  const { kind, status = 0, retryAfterMs } = error;
  const isProviders = status >= 400;
  // Other messages are about the connection, and may name a host that the program has no business knowing.
  const message = isProviders ? error.message : error.explanation;
  return new EngineError(isProviders ? status : (STATUSES[kind] ?? 502), message, {
    // Frameworks know this code, and condense their history when they see it.
    code: kind === "context_overflow" ? "context_length_exceeded" : kind,
    retryAfterSeconds: retryAfterMs === undefined ? undefined : Math.ceil(retryAfterMs / 1000),
  });
}

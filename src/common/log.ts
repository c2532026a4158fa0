import { type DestinationStream, type Logger, pino } from "pino";
import { createRedactor } from "./redact.ts";

export type Log = Logger;

const MAX_CAUSES = 5;

/** Only these fields: an SDK's error may also carry the whole request, with its headers and its prompt. */
function describeError(error: unknown, depth = 0): unknown {
  if (!(error instanceof Error)) return String(error);
  const { message, stack, cause, code, status, errors } = error as Error & Record<string, unknown>;
  const deeper = (inner: unknown): unknown => (depth < MAX_CAUSES ? describeError(inner, depth + 1) : undefined);
  return {
    type: error.constructor.name,
    message,
    code,
    status,
    stack,
    cause: cause === undefined ? undefined : deeper(cause),
    errors: Array.isArray(errors) ? errors.slice(0, MAX_CAUSES).map(deeper) : undefined,
  };
}

/** Each finished line is redacted, so no field and no message can pass a credential by. */
export function createLog(level: string, secrets: readonly string[] = [], destination?: DestinationStream): Log {
  const redact = createRedactor(secrets);
  return pino(
    {
      level,
      base: undefined,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: (error) => describeError(error) },
      hooks: { streamWrite: (line) => `${JSON.stringify(JSON.parse(line, redact))}\n` },
    },
    destination,
  );
}

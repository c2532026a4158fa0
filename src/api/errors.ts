// How a failure is told to a client. Only an `EngineError` or a refused request has a message that may leave.
import type { FastifyError, FastifyReply } from "fastify";
import { z } from "zod";
import { EngineError } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import { StoreUnavailableError } from "../store/store.ts";
import { InvalidRequest, invalidJson } from "./validation.ts";

const refusalSchema = z.object({ error: z.string(), code: z.string(), reason: z.string(), action: z.string() });

/** The bodies that `sendError` sends, but for that of a malformed request. */
export const errorSchema = z
  .union([
    z.looseObject({ detail: z.string(), code: z.string().optional() }),
    z.object({ detail: refusalSchema.extend({ success: z.literal(false) }) }),
    z.object({
      detail: z.object({ message: z.string(), issues: z.array(z.looseObject({})) }),
      code: z.string().optional(),
    }),
    refusalSchema,
  ])
  .meta({ id: "Error", description: "The request is refused" });

/** The error as a client may know it. Whatever else it held goes to the log. */
export function publicError(error: unknown, log: Log): EngineError | InvalidRequest {
  if (error instanceof InvalidRequest) return error;
  if (error instanceof EngineError) {
    if (error.status >= 500 && error.cause) log.warn({ err: error.cause }, error.message);
    return error;
  }
  const { code, statusCode = 500, message } = error as FastifyError;
  if (code === "FST_ERR_CTP_INVALID_JSON_BODY") return invalidJson(["body"]);
  if (code?.startsWith?.("FST_") && statusCode < 500) return new EngineError(statusCode, message);
  log.error({ err: error }, "A request failed");
  if (!(error instanceof StoreUnavailableError)) return new EngineError(500, "Internal Server Error");
  return new EngineError(503, "Database not connected", { code: "store_unavailable", retryAfterSeconds: 5 });
}

export function withStatus(reply: FastifyReply, { status, details }: EngineError): FastifyReply {
  if (details.retryAfterSeconds) reply.header("retry-after", Math.ceil(details.retryAfterSeconds));
  return reply.code(status);
}

function bodyOf({ message, details: { code, reason, action, data } }: EngineError): object {
  if (!reason) return { detail: message, code, ...data };
  const refusal = { error: message, code, reason, action };
  return code === "bearer_invalid" || data?.topLevel ? refusal : { detail: { success: false, ...refusal } };
}

export function sendError(reply: FastifyReply, error: EngineError | InvalidRequest): FastifyReply {
  if (error instanceof InvalidRequest) return reply.code(422).send({ detail: error.faults });
  return withStatus(reply, error).send(bodyOf(error));
}

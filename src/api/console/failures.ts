// Failures in the envelope that the console's clients read.
import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { reportSchema } from "../../agents/validation/report.ts";
import { EngineError } from "../../common/errors.ts";
import type { Log } from "../../common/log.ts";
import { REVISION_CONFLICT } from "../../services/saving.ts";
import { publicError, withStatus } from "../errors.ts";
import { InvalidRequest } from "../validation.ts";

/** Under these paths, clients expect `PDP_UNAVAILABLE` with the new message but under its own code. */
const CHAT_PATH = /^\/api\/(chat|harness-engine)\//;

export const failureSchema = z.object({
  success: z.literal(false),
  error: z.string(),
  code: z.string().optional().describe("Such as `NOT_SIGNED_IN`, `agent#write` or `REVISION_CONFLICT`."),
  reason: z.string().optional(),
  action: z.string().optional(),
  field: z.string().optional().describe("The field at fault in a malformed request."),
  mistakes: z
    .array(z.object({ path: z.array(z.union([z.string(), z.number()])), message: z.string() }))
    .optional()
    .describe("With an evaluation that was refused: each field at fault."),
  report: reportSchema.optional().describe("With an agent's save that validation refused."),
});

export type Failure = z.output<typeof failureSchema>;

/** By the engine's own code: the errors that have another code or message on these routes than under /api/v1. */
const REWORDED: Record<string, Partial<Failure>> = {
  missing_bearer: { code: "NOT_SIGNED_IN", error: "You are not signed in. Please sign in to continue." },
  PDP_UNAVAILABLE: { code: "AUTHZ_UNAVAILABLE", error: "Authorization service temporarily unavailable." },
  harness_validation_stale: { code: "HARNESS_VALIDATION_STALE" },
  agent_revision_conflict: REVISION_CONFLICT,
};

/** Our own messages name their field already. Zod's do not, so it is put before them. */
function malformed({ faults: [fault] }: InvalidRequest): EngineError {
  const field = fault?.loc.slice(1).join(".") || undefined;
  const message = fault?.type === "value_error" ? fault.msg : `${field ?? "Invalid request body"}: ${fault?.msg}`;
  return new EngineError(400, message, { code: "INVALID_REQUEST", data: { field } });
}

export function sendFailure({ url }: FastifyRequest, reply: FastifyReply, thrown: unknown, log: Log): FastifyReply {
  const known = publicError(thrown, log);
  const error = known instanceof InvalidRequest ? malformed(known) : known;
  const { code, reason, action, data: { topLevel: _topLevel, ...data } = {} } = error.details;
  const failure: Failure = { success: false, error: error.message, code, reason, action, ...data };
  const keepsCode = code === "PDP_UNAVAILABLE" && CHAT_PATH.test(url);
  return withStatus(reply, error).send({ ...failure, ...REWORDED[code ?? ""], ...(keepsCode && { code }) });
}

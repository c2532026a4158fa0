// A2A's errors, in its JSON-RPC binding.
import type { FastifyReply } from "fastify";
import { EngineError } from "../../common/errors.ts";
import { withStatus } from "../errors.ts";
import { codeOfInvalid, RPC_CODES, rpcAnswer } from "../json-rpc.ts";
import { InvalidRequest } from "../validation.ts";

const CODES = {
  TASK_NOT_FOUND: -32001,
  TASK_NOT_CANCELABLE: -32002,
  PUSH_NOTIFICATION_NOT_SUPPORTED: -32003,
  UNSUPPORTED_OPERATION: -32004,
  CONTENT_TYPE_NOT_SUPPORTED: -32005,
  VERSION_NOT_SUPPORTED: -32009,
  METHOD_NOT_FOUND: RPC_CODES.unknownMethod,
  INVALID_PARAMS: RPC_CODES.invalidParams,
};

type Reason = keyof typeof CODES;

/** The engine's refusals that A2A has an error for. The others, such as 401 and 503, keep their HTTP status. */
const BY_STATUS: Record<number, Reason> = {
  400: "INVALID_PARAMS",
  409: "UNSUPPORTED_OPERATION",
  415: "CONTENT_TYPE_NOT_SUPPORTED",
  422: "INVALID_PARAMS",
};

export function refuse(reason: Reason, message: string): never {
  throw new EngineError(400, message, { code: reason });
}

export function sendA2aError(reply: FastifyReply, error: EngineError | InvalidRequest): FastifyReply {
  const send = (code: number, data?: unknown): FastifyReply =>
    reply.send(rpcAnswer(reply.request.body, { error: { code, message: error.message, data } }));
  reply.code(200);
  if (error instanceof InvalidRequest) return send(codeOfInvalid(error));
  const reason = Object.hasOwn(CODES, error.code ?? "") ? (error.code as Reason) : BY_STATUS[error.status];
  if (reason) {
    return send(CODES[reason], [
      { "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason, domain: "a2a-protocol.org" },
    ]);
  }
  if (error.status === 401) reply.header("www-authenticate", "Bearer");
  withStatus(reply, error);
  return send(error.status < 500 ? RPC_CODES.invalidRequest : RPC_CODES.internal);
}

import type { EngineError } from "../../common/errors.ts";

const ERROR_TYPES: Record<number, string> = { 401: "authentication_error", 403: "permission_error" };

export function errorBody(
  { status, message, code }: EngineError,
  param: string | null = null,
): { error: { message: string; type: string; code: string | null; param: string | null } } {
  const type = status >= 500 ? "server_error" : (ERROR_TYPES[status] ?? "invalid_request_error");
  return { error: { message, type, code: code ?? null, param } };
}

// What MCP and A2A share of JSON-RPC 2.0.
import { z } from "zod";
import { isJsonObject } from "../common/exact-json.ts";
import type { InvalidRequest } from "./validation.ts";

export const RPC_CODES = {
  parse: -32700,
  invalidRequest: -32600,
  unknownMethod: -32601,
  invalidParams: -32602,
  internal: -32603,
};

export const rpcId = z.union([z.string().max(1024), z.number()]);

const rpcError = z.object({ code: z.number(), message: z.string(), data: z.unknown().optional() });

export const rpcAnswerSchema = z
  .object({
    jsonrpc: z.literal("2.0"),
    id: rpcId.nullish(),
    result: z.unknown().optional(),
    error: rpcError.optional(),
  })
  .meta({ id: "JsonRpcAnswer", description: "A result or an error of JSON-RPC 2.0" });

export type RpcAnswer = z.output<typeof rpcAnswerSchema>;

/** An answer to the request `body`, which may be anything. */
export function rpcAnswer(body: unknown, outcome: Pick<RpcAnswer, "result" | "error">): RpcAnswer {
  return { jsonrpc: "2.0", id: (isJsonObject(body) ? rpcId.safeParse(body.id).data : undefined) ?? null, ...outcome };
}

export function codeOfInvalid({ faults: [fault] }: InvalidRequest): number {
  if (fault?.type === "json_invalid") return RPC_CODES.parse;
  return fault?.loc[1] === "params" ? RPC_CODES.invalidParams : RPC_CODES.invalidRequest;
}

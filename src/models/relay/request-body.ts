// Reads a program's request, within the limits on its size.
import type { IncomingMessage } from "node:http";
import { collectRequest } from "../../common/collect.ts";
import { messageOf } from "../../common/errors.ts";
import { isJsonObject, parseJson } from "../../common/exact-json.ts";
import { jsonShapeFault } from "../../common/json-shape.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { Unserved } from "./failures.ts";

/** A request for embeddings may give its texts as lists of tokens. */
const MAX_VALUES = 1_000_000;

export async function readText(request: IncomingMessage, maxBytes: number): Promise<string> {
  const encoding = request.headers["content-encoding"] ?? "identity";
  if (encoding !== "identity") throw new Unserved(`A request cannot have Content-Encoding: ${encoding}`, 415);
  const bytes = await collectRequest(request, maxBytes);
  if (!bytes) throw new Unserved(`The request is larger than HARNESS_ENGINE_MAX_BODY_BYTES, which is ${maxBytes}`, 413);
  return bytes.toString();
}

export function parseBody(text: string): JsonObject {
  const fault = jsonShapeFault(text, MAX_VALUES);
  if (fault) throw new Unserved(`The request ${fault}`);
  try {
    const body = parseJson(text);
    if (isJsonObject(body)) return body;
  } catch (error) {
    throw new Unserved(`The request is not JSON: ${messageOf(error)}`);
  }
  throw new Unserved("The request must be a JSON object");
}

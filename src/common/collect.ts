import type { IncomingMessage } from "node:http";
import { RESERVE_NOTHING, type Reserve } from "./byte-budget.ts";

/** Reads a body whole. It stops reading, and resolves to undefined, once that has more than `maxBytes`. */
export async function collect(
  body: Iterable<Buffer> | AsyncIterable<Buffer>,
  maxBytes: number,
  reserve: Reserve = RESERVE_NOTHING,
): Promise<Buffer | undefined> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of body) {
    size += piece.length;
    if (size > maxBytes) return undefined;
    await reserve(size);
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

/** The same for a request, which may declare its length. One that is too large stays open, so that it can be answered. */
export async function collectRequest(
  request: IncomingMessage,
  maxBytes: number,
  reserve?: Reserve,
): Promise<Buffer | undefined> {
  if (Number(request.headers["content-length"]) > maxBytes) return undefined;
  return collect(request.iterator({ destroyOnReturn: false }), maxBytes, reserve);
}

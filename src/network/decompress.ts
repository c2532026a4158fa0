import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";

const DECODERS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

/** Undefined if `contentEncoding` is none that we know. A fault of either stream shows when the result is read. */
export function decompressed(body: Readable, contentEncoding: string): Readable | undefined {
  const decoder = DECODERS.get(contentEncoding.toLowerCase())?.();
  return decoder && pipeline(body, decoder, () => {});
}

// The bodies of requests and answers, as the record keeps them.
import { isUtf8 } from "node:buffer";
import type { Attachments, Holder } from "../../attachments/attachments.ts";
import { RunFailure } from "../../domain/policy.ts";
import type { Scope } from "../../domain/scope.ts";
import type { StoredBody } from "./record.ts";

const LARGEST_INLINE_BYTES = 16 * 1024;

export const asText = (bytes: Buffer): string | undefined => (isUtf8(bytes) ? bytes.toString() : undefined);

export function inlineBody(bytes: Buffer): StoredBody {
  const text = asText(bytes);
  return text === undefined ? { base64: bytes.toString("base64") } : { text };
}

export async function keepBody(attachments: Attachments, scope: Scope, bytes: Buffer): Promise<StoredBody> {
  if (bytes.length <= LARGEST_INLINE_BYTES) return inlineBody(bytes);
  const holder: Holder = { conversation: scope.conversationKey, epoch: scope.lease.epoch };
  const key = attachments.keyOf(holder, bytes);
  await attachments.save(holder, [{ attachment: { key, mimeType: "application/octet-stream" }, bytes }]);
  return { key };
}

export async function readBody(attachments: Attachments, body: StoredBody): Promise<Buffer> {
  if ("text" in body) return Buffer.from(body.text);
  const bytes = "base64" in body ? Buffer.from(body.base64, "base64") : await attachments.read(body.key);
  if (!bytes) throw new RunFailure("attachments_unavailable", "A body that the turn had stored is gone");
  return bytes;
}

/** Reads until the body ends or is past `most` bytes. In the second case `rest` has what follows. */
export async function collect(
  body: Buffer | AsyncIterable<Buffer>,
  most: number,
): Promise<{ head: Buffer; rest?: AsyncIterator<Buffer> }> {
  const rest = Buffer.isBuffer(body) ? once(body) : body[Symbol.asyncIterator]();
  const pieces: Buffer[] = [];
  for (let size = 0; size <= most; ) {
    const { done, value } = await rest.next();
    if (done) return { head: Buffer.concat(pieces) };
    pieces.push(value);
    size += value.length;
  }
  return { head: Buffer.concat(pieces), rest };
}

async function* once(body: Buffer): AsyncGenerator<Buffer> {
  yield body;
}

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

export const piecesOf = (body: Buffer | AsyncIterable<Buffer>): Iterable<Buffer> | AsyncIterable<Buffer> =>
  Buffer.isBuffer(body) ? [body] : body;

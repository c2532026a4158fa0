// A server's bytes as messages, alike on every transport.
import { isUtf8 } from "node:buffer";
import type { JSONRPCMessage, RequestId } from "@modelcontextprotocol/client";
import { Hold } from "../../common/byte-budget.ts";
import { parseJson } from "../../common/exact-json.ts";
import { decodePaced, giveWay, LARGE_TEXT } from "../../common/pace.ts";

/** Set in the `_meta` of a result whose bytes were not UTF-8. The tool has run, so what is left of it still counts. */
export const GARBLED = "harness-engine/garbled";

/** Set in the `_meta` of a large result, since the SDK passes nothing else from a transport to the caller. */
const HELD = "harness-engine/held";

/** Set in the `_meta` of a server's request that came on a call's own stream. It names the `OpenCall`. */
export const RELATED_CALL = "harness-engine/call";

export function relatedTo(call: RequestId | undefined, message: JSONRPCMessage): JSONRPCMessage {
  if (call === undefined || !("method" in message && "id" in message)) return message;
  return { ...message, params: { ...message.params, _meta: { ...message.params?._meta, [RELATED_CALL]: call } } };
}

function marked(messages: JSONRPCMessage[], marks: Record<string, unknown>): JSONRPCMessage[] {
  return messages.map((message) =>
    "result" in message
      ? { ...message, result: { ...message.result, _meta: { ...message.result?._meta, ...marks } } }
      : message,
  );
}

/** Numbers keep every digit. The SDK's client checks the shape of what it is given. */
export function parseMessages(bytes: Buffer, text = bytes.toString()): JSONRPCMessage[] {
  const messages = [parseJson(text)].flat() as JSONRPCMessage[];
  return isUtf8(bytes) ? messages : marked(messages, { [GARBLED]: true });
}

/**
 * Parses what was read under `hold`, and hands it on. A tool call that gets a large result takes over the hold, since
 * the result stays in memory until it is stored. Otherwise the hold ends here.
 */
export async function deliver(bytes: Buffer, hold: Hold, receive: (message: JSONRPCMessage) => void): Promise<void> {
  try {
    const messages = parseMessages(bytes, await decodePaced(bytes));
    if (bytes.length >= LARGE_TEXT) await giveWay();
    for (const message of hold.isEmpty ? messages : marked(messages, { [HELD]: hold })) receive(message);
    if (!hold.isEmpty) await giveWay();
  } finally {
    hold.release();
  }
}

/** The hold under which a result was read, if it is large. */
export function holdOf({ _meta }: { _meta?: Record<string, unknown> }): Hold | undefined {
  return _meta?.[HELD] instanceof Hold ? _meta[HELD] : undefined;
}

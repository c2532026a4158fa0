import { stringifyJson } from "../../../common/exact-json.ts";
import { objectOf, objectsOf, stringOf } from "../../../common/json-values.ts";
import type { JsonObject } from "../../../domain/messages.ts";
import type { Assembler, Flow, Item, Streams, StreamWriter } from "../api.ts";
import { namedFrame } from "../json.ts";
import { asBlock, withArguments } from "./replies.ts";

interface OpenBlock {
  block: Item;
  json: string;
  index: number;
}

function assembler(flow: Flow): Assembler {
  let envelope: JsonObject = {};
  const blocks: OpenBlock[] = [];
  const byIndex = new Map<unknown, OpenBlock>();
  let heldFrom = Number.POSITIVE_INFINITY;

  function openBlock({ index, content_block }: JsonObject): void {
    const open = { block: { ...objectOf(content_block) }, json: "", index: blocks.length };
    flow.grow(stringifyJson(open.block).length);
    if (open.block.type === "tool_use") heldFrom = Math.min(heldFrom, open.index);
    blocks.push(open);
    byIndex.set(index, open);
  }

  function readDelta(open: OpenBlock, { type: _type, partial_json, citation, ...pieces }: JsonObject): void {
    const { block } = open;
    open.json += stringOf(partial_json);
    flow.grow(citation ? stringifyJson(citation).length : stringOf(partial_json).length);
    if (citation) block.citations = [...objectsOf(block.citations), citation];
    for (const [field, piece] of Object.entries(pieces)) {
      if (typeof piece !== "string") continue;
      flow.grow(piece.length);
      block[field] = stringOf(block[field]) + piece;
    }
  }

  return {
    read(event) {
      const { type, delta, usage, ...rest } = event;
      if (type === "message_start") {
        const { content: _empty, ...opening } = objectOf(event.message);
        envelope = opening;
        flow.begin(envelope);
      } else if (type === "message_delta") {
        const counts = Object.entries(objectOf(usage)).filter(([, count]) => count != null);
        const total = { ...objectOf(envelope.usage), ...Object.fromEntries(counts) };
        envelope = { ...envelope, ...rest, ...objectOf(delta), usage: total };
      } else if (String(type).startsWith("content_block_")) {
        if (type === "content_block_start") openBlock(event);
        const open = byIndex.get(event.index);
        if (open && type === "content_block_delta") readDelta(open, objectOf(delta));
        if (open && open.index < heldFrom) flow.pass(event, open.index);
      }
      return type === "message_stop";
    },

    reply() {
      if (!envelope.stop_reason) return undefined;
      return { envelope, items: blocks.map(({ block, json }) => (json.trim() ? withArguments(block, json) : block)) };
    },
  };
}

/** A block as it opens, and the deltas that fill it. */
function inPieces(item: Item): [Item, ...JsonObject[]] {
  const { type, text, citations, thinking, signature, input, partial_json } = item;
  if (type === "text") {
    const cited = objectsOf(citations).map((citation) => ({ type: "citations_delta", citation }));
    return [{ ...item, text: "", citations: citations && [] }, ...cited, { type: "text_delta", text }];
  }
  if (type === "thinking") {
    const signed = signature ? [{ type: "signature_delta", signature }] : [];
    return [{ ...item, thinking: "", signature: "" }, { type: "thinking_delta", thinking }, ...signed];
  }
  if (!String(type).endsWith("tool_use")) return [item];
  return [
    { ...asBlock(item), input: {} },
    { type: "input_json_delta", partial_json: partial_json ?? stringifyJson(input) },
  ];
}

function writer(send: (frame: string) => void): StreamWriter {
  const emit = (event: JsonObject): void => send(namedFrame(event));
  const open = (content_block: Item, index: number): void =>
    emit({ type: "content_block_start", index, content_block });
  const fill = (delta: JsonObject, index: number): void => emit({ type: "content_block_delta", index, delta });
  const close = (_block: Item, index: number): void => emit({ type: "content_block_stop", index });

  return {
    begin: (envelope) =>
      emit({ type: "message_start", message: { ...envelope, content: [], stop_reason: null, stop_sequence: null } }),
    pass: (event, index) => emit({ ...event, index }),

    item(item, index) {
      const [block, ...deltas] = inPieces(item);
      open(block, index);
      for (const delta of deltas) fill(delta, index);
      close(block, index);
    },

    openText(item, index) {
      open(item, index);
      return (text) => fill({ type: "text_delta", text }, index);
    },
    closeText: close,

    end({ envelope: { stop_reason, stop_sequence = null, stop_details, container, usage, context_management } }) {
      const delta = { stop_reason, stop_sequence, stop_details, container };
      emit({ type: "message_delta", delta, usage, context_management });
      emit({ type: "message_stop" });
    },

    ping: () => emit({ type: "ping" }),
    fail: (error) => emit({ ...error, type: "error" }),
  };
}

export const streams: Streams = { assembler, writer };

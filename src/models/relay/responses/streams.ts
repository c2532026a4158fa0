import { stringifyJson } from "../../../common/exact-json.ts";
import { objectOf, objectsOf, stringOf } from "../../../common/json-values.ts";
import type { JsonObject } from "../../../domain/messages.ts";
import type { Assembler, Flow, Item, Reply, Streams, StreamWriter } from "../api.ts";
import { namedFrame } from "../json.ts";
import { readCall } from "./calls.ts";

interface OpenItem {
  item: Item;
  index: number;
  /** How many characters of it have been counted. */
  counted: number;
  isDone: boolean;
}

function assembler(flow: Flow): Assembler {
  const items: OpenItem[] = [];
  // Each under its index and its id: llama.cpp sends no index, and some proxies change an item's id on the way.
  const known = new Map<unknown, OpenItem>();
  let heldFrom = Number.POSITIVE_INFINITY;
  let reply: Reply | undefined;

  function itemOf({ type, output_index, item_id, item: given }: JsonObject): OpenItem | undefined {
    const item = objectOf(given);
    const found = known.get(output_index ?? item_id ?? item.id ?? item.call_id);
    if (!given || (found && type !== "response.output_item.added")) return found;
    const open = { item, index: items.length, counted: 0, isDone: false };
    items.push(open);
    for (const key of [output_index, item.id, item.call_id]) if (key != null) known.set(key, open);
    return open;
  }

  function readItemEvent(event: JsonObject): void {
    const open = itemOf(event);
    if (!open) return;
    const size = event.item ? stringifyJson(event.item).length : open.counted + stringOf(event.delta).length;
    // A tool that the provider runs reports progress in events with no output.
    flow.grow(Math.max(size - open.counted, 1));
    open.counted = size;
    if (event.item) {
      open.item = objectOf(event.item);
      open.isDone = event.type === "response.output_item.done";
      if (readCall(open.item)) heldFrom = Math.min(heldFrom, open.index);
    }
    if (open.index < heldFrom) flow.pass(event, open.index);
  }

  return {
    read(event) {
      const { type } = event;
      if (!event.response) {
        readItemEvent(event);
        return type === "done";
      }
      const { output, ...envelope } = objectOf(event.response);
      flow.begin(envelope);
      if (type !== "response.completed" && type !== "response.incomplete") return false;
      // Some servers list the items only here, and some list none here.
      const listed = objectsOf(output);
      const streamed = items.map(({ item, index, isDone }) => (isDone ? item : (listed[index] ?? item)));
      const unstreamed = listed.slice(streamed.length);
      flow.grow(stringifyJson(unstreamed).length);
      reply = { envelope: { status: type.replace("response.", ""), ...envelope }, items: [...streamed, ...unstreamed] };
      return true;
    },
    reply: () => reply,
  };
}

/** The events that carry a call's input, and the field that holds it. */
const CALL_INPUTS = new Map<unknown, [event: string, field: string]>([
  ["function_call", ["function_call_arguments", "arguments"]],
  ["custom_tool_call", ["custom_tool_call_input", "input"]],
]);

function writer(send: (frame: string) => void): StreamWriter {
  let sequence = 0;
  let opening: JsonObject = {};

  function emit(event: JsonObject): void {
    send(namedFrame({ ...event, sequence_number: sequence++ }));
  }

  type Emit = (type: string, data: JsonObject) => void;
  const within =
    (item: Item, output_index: number, place: JsonObject = {}): Emit =>
    (type, data) =>
      emit({ type: `response.${type}`, item_id: item.id, output_index, ...place, ...data });

  function announce(stage: "added" | "done", item: Item, output_index: number): void {
    emit({ type: `response.output_item.${stage}`, output_index, item });
  }

  const textField = ({ type }: Item): string => (type === "refusal" ? "refusal" : "text");
  const logprobs = ({ type }: Item): JsonObject => (type === "output_text" ? { logprobs: [] } : {});
  /** The names of the events about a part, and about its text. */
  const eventsOf = ({ type }: Item): [string, string] =>
    type === "summary_text" ? ["reasoning_summary_part", "reasoning_summary_text"] : ["content_part", String(type)];

  function openPart(part: Item, emitThere: Emit): (delta: string) => void {
    const [partEvent, textEvent] = eventsOf(part);
    emitThere(`${partEvent}.added`, { part: { ...part, [textField(part)]: "" } });
    return (delta) => emitThere(`${textEvent}.delta`, { delta, ...logprobs(part) });
  }

  function closePart(part: Item, emitThere: Emit): void {
    const [partEvent, textEvent] = eventsOf(part);
    emitThere(`${textEvent}.done`, { [textField(part)]: part[textField(part)], ...logprobs(part) });
    emitThere(`${partEvent}.done`, { part });
  }

  function emptied(item: Item): Item {
    const empty: Item = { ...item, ...(item.status ? { status: "in_progress" } : {}) };
    const input = CALL_INPUTS.get(item.type)?.[1];
    if (input) empty[input] = "";
    for (const field of ["summary", "content"]) if (Array.isArray(item[field])) empty[field] = [];
    return empty;
  }

  const firstPart = (item: Item): Item => objectsOf(item.content)[0] ?? {};

  return {
    begin(envelope) {
      opening = { ...envelope, status: "in_progress", output: [], usage: null };
      emit({ type: "response.created", response: opening });
      emit({ type: "response.in_progress", response: opening });
    },

    pass: (event, output_index) => emit({ ...event, output_index }),

    item(item, index) {
      announce("added", emptied(item), index);
      for (const list of ["summary", "content"]) {
        for (const [position, part] of objectsOf(item[list]).entries()) {
          const emitThere = within(item, index, { [`${list}_index`]: position });
          openPart(part, emitThere)(stringOf(part[textField(part)]));
          closePart(part, emitThere);
        }
      }
      const [event, field] = CALL_INPUTS.get(item.type) ?? [];
      if (field) {
        within(item, index)(`${event}.delta`, { delta: item[field] });
        within(item, index)(`${event}.done`, { name: item.name, [field]: item[field] });
      }
      announce("done", item, index);
    },

    openText(item, index) {
      announce("added", emptied(item), index);
      return openPart(firstPart(item), within(item, index, { content_index: 0 }));
    },

    closeText(item, index) {
      closePart(firstPart(item), within(item, index, { content_index: 0 }));
      announce("done", item, index);
    },

    end({ envelope, items }) {
      const type = envelope.status === "incomplete" ? "response.incomplete" : "response.completed";
      emit({ type, response: { ...envelope, output: items } });
    },

    ping: () => emit({ type: "keepalive" }),

    fail(event) {
      if (event.response) return emit({ ...event, response: { ...objectOf(event.response), id: opening.id } });
      // The API documents the error's fields on the event itself, but its SDKs throw only for an `error` field.
      const { type: _type, ...flat } = event;
      const error = objectOf(event.error ?? flat);
      emit({ ...error, type: "error", error });
    },
  };
}

export const streams: Streams = { assembler, writer };

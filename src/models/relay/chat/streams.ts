import { isJsonObject, stringifyJson } from "../../../common/exact-json.ts";
import { objectOf, objectsOf, stringOf } from "../../../common/json-values.ts";
import type { JsonObject } from "../../../domain/messages.ts";
import { beginsAnother } from "../../formats/chat-completions.ts";
import type { Assembler, Flow, Streams, StreamWriter } from "../api.ts";
import { dataFrame } from "../json.ts";
import { BETWEEN_REPLIES, replies, withoutCalls } from "./replies.ts";

/** Fields that a server may repeat in every delta. Other strings arrive in pieces. */
const WHOLE_STRINGS = new Set(["id", "type", "name", "format", "channel"]);

const isBlank = (value: unknown): boolean => value == null || value === "";

/** Adds a delta to what has come so far, and gives the number of characters that it adds. */
function merge(whole: JsonObject, delta: JsonObject): number {
  let characters = 0;
  for (const [field, part] of Object.entries(delta)) {
    if (part == null || field === "__proto__") continue;
    const known = Object.hasOwn(whole, field) ? whole[field] : undefined;
    if (typeof part === "string") {
      whole[field] = WHOLE_STRINGS.has(field) ? known || part : stringOf(known) + part;
      characters += WHOLE_STRINGS.has(field) ? 0 : part.length;
    } else if (Array.isArray(part)) {
      const list = Array.isArray(known) ? known : [];
      for (const entry of part) list.push(entry);
      whole[field] = list;
      characters += stringifyJson(part).length - 2;
    } else if (isJsonObject(part)) {
      whole[field] = objectOf(known);
      characters += merge(whole[field] as JsonObject, part);
    } else whole[field] = part;
  }
  return characters;
}

function assembler(flow: Flow): Assembler {
  const envelope: JsonObject = {};
  const choices = new Map<unknown, JsonObject>();
  const calls: JsonObject[] = [];
  const openCalls = new Map<unknown, JsonObject>();
  let isDone = false;

  function readCall({ index, ...delta }: JsonObject): void {
    const { function: given } = delta;
    if (isJsonObject(given) && isJsonObject(given.arguments)) given.arguments = stringifyJson(given.arguments);
    let call = openCalls.get(index);
    const open = call && { id: stringOf(call.id), json: stringOf(objectOf(call.function).arguments) };
    if (!call || (open && beginsAnother(open, delta))) {
      call = { id: "", type: delta.custom ? "custom" : "function" };
      calls.push(call);
      openCalls.set(index, call);
      flow.grow(stringifyJson(delta).length);
    }
    flow.grow(merge(call, delta));
  }

  /** Gives what the program may see of it at once. */
  function readChoice({
    index = 0,
    delta,
    finish_reason,
    usage,
    message: _whole,
    ...details
  }: JsonObject): JsonObject[] {
    const choice = choices.get(index) ?? { index, message: { role: "assistant", content: null } };
    choices.set(index, choice);
    choice.finish_reason ??= finish_reason || undefined;
    envelope.usage = usage ?? envelope.usage;
    if (index === 0) objectsOf(objectOf(delta).tool_calls).forEach(readCall);
    const { role: _role, ...fields } = withoutCalls(objectOf(delta));
    const said = Object.fromEntries(Object.entries(fields).filter(([, value]) => !isBlank(value)));
    // Mistral sends a list of parts while it thinks, and then plain text.
    if (Array.isArray(said.content))
      said.content = objectsOf(said.content)
        .map(({ text }) => stringOf(text))
        .join("");
    flow.grow(merge(choice, { message: said, logprobs: details.logprobs }));
    return Object.keys(said).length > 0 ? [{ index, delta: said, ...details, finish_reason: null }] : [];
  }

  return {
    read({ type, choices: given, usage, obfuscation: _padding, ...about }) {
      isDone = type === "done";
      if (isDone) return true;
      envelope.usage = usage ?? objectOf(about.x_groq).usage ?? envelope.usage;
      const deltas = objectsOf(given);
      if (deltas.length === 0) return false;
      if (choices.size === 0) flow.begin({ ...Object.assign(envelope, about) });
      const passed = deltas.flatMap(readChoice);
      if (passed.length > 0) flow.pass({ ...about, choices: passed }, 0);
      return false;
    },

    reply() {
      const all = [...choices.values()].sort((one, other) => Number(one.index) - Number(other.index));
      const [first] = all;
      if (!first || (!isDone && !first.finish_reason)) return undefined;
      first.finish_reason ??= calls.length > 0 ? "tool_calls" : "stop";
      objectOf(first.message).tool_calls = calls;
      return replies.read({ ...envelope, choices: all });
    },
  };
}

function writer(send: (frame: string) => void, request: JsonObject): StreamWriter {
  let about: JsonObject = {};
  let calls = 0;
  /** The item that the text so far came from. */
  let textFrom: number | undefined;
  /** The choices after the first that have been opened. */
  const opened = new Set<unknown>();

  function sendDelta(delta: JsonObject, choice: JsonObject = {}): void {
    send(dataFrame({ ...about, choices: [{ index: 0, delta, finish_reason: null, ...choice }] }));
  }

  function separate(index: number | undefined): void {
    if (textFrom !== undefined && textFrom !== index) sendDelta({ content: BETWEEN_REPLIES });
    textFrom = index;
  }

  return {
    begin({ id, created, model }) {
      about = { id, object: "chat.completion.chunk", created, model };
      sendDelta({ role: "assistant" });
    },

    pass(chunk, index) {
      for (const choice of objectsOf(chunk.choices)) {
        if (choice.index === 0 && objectOf(choice.delta).content) separate(index);
        if (choice.index === 0 || opened.has(choice.index)) continue;
        opened.add(choice.index);
        sendDelta({ role: "assistant" }, { index: choice.index });
      }
      send(dataFrame({ ...chunk, id: about.id }));
    },

    item({ role, ...item }, index) {
      if (!role) return sendDelta({ tool_calls: [{ ...item, index: calls++ }] });
      const said = Object.entries(item).filter(([, value]) => !isBlank(value));
      if (item.content) separate(index);
      if (said.length > 0) sendDelta(Object.fromEntries(said));
    },

    openText(_item, index) {
      separate(index);
      return (content) => sendDelta({ content });
    },
    closeText() {},

    end({ envelope: { finish_reason, others, usage } }) {
      for (const { index, message, finish_reason } of objectsOf(others)) {
        sendDelta(opened.has(index) ? {} : objectOf(message), { index, finish_reason });
      }
      sendDelta({}, { finish_reason });
      if (usage && objectOf(request.stream_options).include_usage) send(dataFrame({ ...about, choices: [], usage }));
      send("data: [DONE]\n\n");
    },

    fail: (error) => send(dataFrame(error.error ? error : { error })),
  };
}

export const streams: Streams = { assembler, writer };

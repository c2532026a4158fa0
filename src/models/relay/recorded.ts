// A reply as it is recorded, and back. The items keep their shape, with the text and the calls cut out. They come back
// exactly, since a program quotes them in its next request, by which a replay finds the next reply.
import { stringifyJson } from "../../common/exact-json.ts";
import { objectOf } from "../../common/json-values.ts";
import type { JsonObject, ToolCall } from "../../domain/messages.ts";
import type { ModelChoice } from "../../domain/model.ts";
import { parseArguments } from "../reply-builder.ts";
import type { Api, Item, Reply, WrittenCall } from "./api.ts";
import type { RelayedReply } from "./host.ts";
import { mapTexts } from "./json.ts";

type Rest = [envelope: JsonObject, ...items: Item[]];

/** The ways in which models space their JSON. Arguments that are written in one of them need only its number. */
const SPACINGS = [
  (args: JsonObject): string => stringifyJson(args),
  (args: JsonObject): string => stringifyJson(args, null, 1).replace(/,\n */g, ", ").replace(/\n */g, ""),
  (args: JsonObject): string => stringifyJson(args, null, 2),
];

function toolCall({ id, name, input, form }: WrittenCall): ToolCall {
  if (form !== "json") return { id, name, args: form === "text" ? { input } : objectOf(input) };
  const args = parseArguments(String(input).trim() || "{}");
  return args ? { id, name, args } : { id, name, args: {}, malformedArgs: String(input) };
}

/** `args` in the form that a call has them in. */
export function inputOf(args: JsonObject, form: WrittenCall["form"]): unknown {
  if (form === "object") return args;
  return form === "text" && typeof args.input === "string" ? args.input : stringifyJson(args);
}

export function toRecord({ replies }: Api, { envelope, items }: Reply, model: ModelChoice): RelayedReply {
  let text = "";
  const calls: ToolCall[] = [];

  function cutOut(item: Item): Item {
    const written = replies.readCall(item);
    if (!written) {
      return mapTexts(item, (said) => {
        text += said;
        return String(said).length;
      });
    }
    const call = toolCall(written);
    calls.push(call);
    const spacing = written.form === "json" ? SPACINGS.findIndex((write) => write(call.args) === written.input) : 0;
    return replies.writeCall(item, { ...written, id: "", name: "", input: spacing < 0 ? written.input : spacing });
  }

  const fields = replies.recordedFields.flatMap((name) => (envelope[name] == null ? [] : [[name, envelope[name]]]));
  const rest: Rest = [Object.fromEntries(fields), ...items.map(cutOut)];
  return { text, calls, usage: replies.usage(envelope), model, rest };
}

export function fromRecord({ replies }: Api, recorded: RelayedReply, request: JsonObject): Reply {
  const [known, ...items] = recorded.rest as Rest;
  const calls = recorded.calls.values();
  let position = 0;

  function nextText(length: string | number): string {
    const start = position;
    position += Number(length);
    return recorded.text.slice(start, position);
  }

  function fillIn(item: Item): Item {
    const blank = replies.readCall(item);
    if (!blank) return mapTexts(item, nextText);
    const { id, name, args } = calls.next().value as ToolCall;
    const { form, input: kept } = blank;
    const spaced = typeof kept === "number" ? SPACINGS[kept]?.(args) : kept;
    return replies.writeCall(item, { id, name, form, input: form === "json" ? spaced : inputOf(args, form) });
  }

  const envelope = replies.envelope({ ...known, model: recorded.model.id }, recorded.usage, request);
  return { envelope, items: items.map(fillIn) };
}

// What the relay needs to know of each API that it serves. Requests and replies stay in the API's own form, so that
// what the engine does not know of passes all the same.
import type { EngineError } from "../../common/errors.ts";
import type { JsonObject, ToolDescriptor, ToolResult } from "../../domain/messages.ts";
import type { ModelReply, ModelRequest, Usage } from "../../domain/model.ts";

/** One piece of a reply: a content block, an output item, or in chat completions the message or one of its calls. */
export type Item = JsonObject;

export interface Reply {
  /** All but the items: the id, the usage, and why it ended. */
  envelope: JsonObject;
  items: Item[];
}

export interface WrittenCall {
  id: string;
  name: string;
  input: unknown;
  /** Whether `input` is JSON in a string, free text, or an object. */
  form: "json" | "text" | "object";
}

export interface RefusedCall {
  item: Item;
  result: ToolResult;
}

type CallResult = ToolResult & { callId: string };
export type PlainRequest = Omit<ModelRequest, "model" | "signal">;

/** Where an assembler sends what the program may see at once. That is everything before the first call. */
export interface Flow {
  begin(envelope: JsonObject): void;
  /** `index` is that of the item which the event belongs to. */
  pass(event: JsonObject, index?: number): void;
  /** Charges output against the limit on a reply's size, and resets the idle limit. */
  grow(characters: number): void;
}

/** Puts a reply together from a provider's events. */
export interface Assembler {
  /** Gives true after the last event. */
  read(event: JsonObject): boolean;
  /** Undefined if the stream ended before the reply did. */
  reply(): Reply | undefined;
}

/** Writes the events of one response, which may be made of several replies. An index counts over all of them. */
export interface StreamWriter {
  begin(envelope: JsonObject): void;
  pass(event: JsonObject, index?: number): void;
  item(item: Item, index: number): void;
  /** Gives the function that adds to the text. */
  openText(item: Item, index: number): (delta: string) => void;
  closeText(item: Item, index: number): void;
  end(reply: Reply): void;
  /** For an API whose clients do not count a comment as a sign of life. */
  ping?(): void;
  fail(error: JsonObject): void;
}

export interface Requests {
  historyField: "messages" | "input";
  /** Throws for what the gate cannot guard. Removes the provider's own tools, but for those that `allows`. */
  admit(body: JsonObject, allows: (type: string) => boolean): void;
  tools(body: JsonObject): ToolDescriptor[];
  trailingResults(history: Item[]): CallResult[];
  /** The items in a message of the history, if it is the model's. */
  itemsIn(message: Item): Item[] | undefined;
  /** A reply's items as messages of the history in `body`. */
  asHistory(items: Item[], body: JsonObject): Item[];
  /** The messages that answer `refused`, followed by or joined with the message that comes `next`. */
  withResults(refused: RefusedCall[], next?: Item): Item[];
}

export interface Replies {
  read(whole: JsonObject): Reply;
  write(reply: Reply): JsonObject;
  /** Undefined unless the item asks the program to run something. */
  readCall(item: Item): WrittenCall | undefined;
  writeCall(item: Item, call: WrittenCall): Item;
  usage(envelope: JsonObject): Usage;
  /** The fields of an envelope that are recorded. `envelope` fills in the others. */
  recordedFields: readonly string[];
  envelope(known: JsonObject, usage: Usage, request: JsonObject): JsonObject;
}

export interface Streams {
  assembler(flow: Flow): Assembler;
  writer(send: (frame: string) => void, request: JsonObject): StreamWriter;
}

export interface Translation {
  /** Throws a `ZodError` for what is not plain. */
  read(body: JsonObject, warn: (message: string) => void): PlainRequest;
  /** The id of a new reply, and what else is known before it begins. */
  opening(): JsonObject;
  ending(reply: ModelReply): JsonObject;
  textItem(text: string): Item;
  callItem(id: string, name: string, json: string): Item;
}

export interface Api {
  name: "chat" | "responses" | "messages";
  requests: Requests;
  replies: Replies;
  streams: Streams;
  translation: Translation;
  errorBody(error: EngineError): JsonObject;
}

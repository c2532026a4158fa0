import { stringifyJson } from "../common/exact-json.ts";
import { alreadyRanNote } from "./already-ran.ts";
import type { Verdict } from "./facts.ts";
import type { Message, ToolCall, ToolResult, UserMessage } from "./messages.ts";
import { emptyTally, type Tally } from "./turn.ts";

export const SUMMARY_NOTE = "summary";
/** What a message takes in memory beyond its text, roughly. */
const MESSAGE_OVERHEAD = 100;

/** The value of the note `SUMMARY_NOTE`. `messages` is how many it stands for, from the thread's very first. */
export interface Summary {
  text: string;
  messages: number;
}

export function summaryMessage({ text, messages }: Summary): UserMessage {
  const heading = "A summary of the conversation so far:";
  return { role: "user", text: `${heading}\n\n${text}`, synthetic: true, summarizes: messages };
}

/** What to add to an index in `messages` to count from the thread's first message, of which a summary hides many. */
export function offsetOf([first]: readonly Message[]): number {
  return first?.role === "user" && first.summarizes ? first.summarizes - 1 : 0;
}

function sizeOf(message: Message): number {
  const extras = message.role === "assistant" && (message.calls ?? message.reasoning);
  return (
    MESSAGE_OVERHEAD + message.text.length + (extras ? stringifyJson([message.calls, message.reasoning]).length : 0)
  );
}

export function beginsTurn(message: Message): boolean {
  return message.role === "user" && !message.synthetic && !message.steers;
}

function forModel(message: Message): Message {
  if (message.role !== "user" || !(message.note || message.alreadyRan)) return message;
  const { note = "", alreadyRan, refused: _refused, ...rest } = message;
  return {
    ...rest,
    text: rest.text + note + (alreadyRan ? alreadyRanNote(alreadyRan) : ""),
    noteFrom: rest.text.length,
  };
}

/** A call that a process made, as far as it has come. */
export interface DirectCall {
  call: ToolCall;
  verdict?: Verdict;
  started?: boolean;
  result?: ToolResult;
}

/** What a turn's processes have asked for and been told. It is kept until the turn has its answer, or another begins. */
export interface ProcessRecord {
  requests: Map<number, object>;
  calls: Map<string, DirectCall>;
  /** In characters, roughly. */
  size: number;
}

export interface StoredThread {
  messages: Message[];
  notes: [string, unknown][];
  tally: Omit<Tally, "started"> & { started: [string, number][] };
  turnIndex: number;
  size: number;
  record?: { requests: [number, object][]; calls: [string, DirectCall][]; size: number };
}

/** One agent's side of a conversation. It holds only what its model can still be shown: summarized messages go. */
export class Thread {
  messages: Message[];
  tally: Tally;
  /** Where the user's latest message stands, counted from the very first. */
  turnIndex: number;
  /** Of `messages`, in characters. */
  size: number;
  readonly notes: Map<string, unknown>;
  record: ProcessRecord | undefined;

  constructor(stored?: StoredThread) {
    this.messages = [...(stored?.messages ?? [])];
    this.notes = new Map(stored?.notes);
    this.tally = stored ? { ...stored.tally, started: new Map(stored.tally.started) } : emptyTally();
    this.turnIndex = stored?.turnIndex ?? -1;
    this.size = stored?.size ?? 0;
    const record = stored?.record;
    this.record = record && { ...record, requests: new Map(record.requests), calls: new Map(record.calls) };
  }

  stored(): StoredThread {
    const { messages, notes, tally, turnIndex, size } = this;
    const record = this.record && {
      ...this.record,
      requests: [...this.record.requests],
      calls: [...this.record.calls],
    };
    return { messages, notes: [...notes], tally: { ...tally, started: [...tally.started] }, turnIndex, size, record };
  }

  add(stored: Message): void {
    const message = forModel(stored);
    if (beginsTurn(message)) {
      this.turnIndex = offsetOf(this.messages) + this.messages.length;
      this.tally = emptyTally();
      this.record = undefined;
    }
    this.size += sizeOf(message);
    if (message.role !== "assistant") return void this.messages.push(message);
    if (!message.calls && !message.cutShort) this.record = undefined;
    const last = this.messages.at(-1);
    const begun = message.printed && last?.role === "assistant" && last.printed && last.cutShort && this.messages.pop();
    this.messages.push(begun ? { ...message, text: begun.text + message.text } : message);
  }

  /** Entries are shared between copies, so each change makes a new one. */
  amendRequest(id: number, fields: object): void {
    const { requests } = this.#growRecord(fields);
    requests.set(id, { ...requests.get(id), ...fields });
  }

  amendCall(id: string, fields: Partial<DirectCall>): void {
    const { calls } = this.#growRecord(fields);
    calls.set(id, { ...calls.get(id), ...fields } as DirectCall);
  }

  #growRecord(added: object): ProcessRecord {
    this.record ??= { requests: new Map(), calls: new Map(), size: 0 };
    this.record.size += stringifyJson(added).length;
    return this.record;
  }

  setNote(key: string, value: unknown): void {
    if (value === undefined) this.notes.delete(key);
    else this.notes.set(key, value);
    if (key !== SUMMARY_NOTE) return;
    const summary = value as Summary;
    this.messages = [summaryMessage(summary), ...this.messages.slice(summary.messages - offsetOf(this.messages))];
    this.size = this.messages.reduce((sum, message) => sum + sizeOf(message), 0);
  }
}

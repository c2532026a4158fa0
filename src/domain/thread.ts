import { stringifyJson } from "../common/exact-json.ts";
import { alreadyRanNote } from "./already-ran.ts";
import type { Message, UserMessage } from "./messages.ts";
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
  return { ...rest, text: rest.text + note + (alreadyRan ? alreadyRanNote(alreadyRan) : "") };
}

export interface StoredThread {
  messages: Message[];
  notes: [string, unknown][];
  tally: Omit<Tally, "started"> & { started: [string, number][] };
  turnIndex: number;
  size: number;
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

  constructor(stored?: StoredThread) {
    this.messages = [...(stored?.messages ?? [])];
    this.notes = new Map(stored?.notes);
    this.tally = stored ? { ...stored.tally, started: new Map(stored.tally.started) } : emptyTally();
    this.turnIndex = stored?.turnIndex ?? -1;
    this.size = stored?.size ?? 0;
  }

  stored(): StoredThread {
    const { messages, notes, tally, turnIndex, size } = this;
    return { messages, notes: [...notes], tally: { ...tally, started: [...tally.started] }, turnIndex, size };
  }

  add(stored: Message): void {
    const message = forModel(stored);
    if (beginsTurn(message)) {
      this.turnIndex = offsetOf(this.messages) + this.messages.length;
      this.tally = emptyTally();
    }
    this.messages.push(message);
    this.size += sizeOf(message);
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

import { said, type TranscriptFact, type Verdict } from "./facts.ts";
import type { ServerForm } from "./input-request.ts";
import type { Message, Namespace, ToolCall, ToolResult, UserMessage } from "./messages.ts";
import { beginsTurn, type StoredThread, Thread } from "./thread.ts";
import { emptyTally, type Tally } from "./turn.ts";

/** A call that has no result yet. */
export interface OpenCall {
  call: ToolCall;
  namespace: Namespace;
  verdict?: Verdict;
  /** Who has approved it with the arguments that it has now. */
  approvedBy?: readonly Pick<Verdict, "by" | "teams">[];
  /** Recorded as started, so it may have had its effect. */
  started?: boolean;
  /** What its server asked in the middle of it. It counts as not started until it is given the `reply`. */
  asked?: { form: ServerForm; reply?: Verdict };
  /** It has no effect of its own, and can be re-entered: it runs a subagent, or a program carries it out. */
  delegation?: boolean;
  /** A process made it, so it is in the turn's record and in no message. */
  direct?: boolean;
  /** Where people are shown it, if that is not `namespace`. */
  within?: Namespace;
}

/** A transcript as JSON. */
export interface StoredTranscript {
  threads: [string, StoredThread][];
  open: OpenCall[];
  callIds: Iterable<string>;
  unheard?: readonly UserMessage[];
}

const TOP_LEVEL = "";
const CALL_ID_CHARACTERS = 40;

const threadKey = (namespace: Namespace): string => namespace.at(-1) ?? TOP_LEVEL;

export const UNKNOWN_OUTCOME: ToolResult = {
  text: "ERROR: This call was interrupted after it started. Its outcome is unknown: it may or may not have taken effect. Check before making it again.",
  isError: true,
  outcome: "unknown",
};

export const NEVER_STARTED: ToolResult = {
  text: "ERROR: This call was cancelled before it started.",
  isError: true,
  outcome: "abandoned",
};

/** Results that the first release stored have no `outcome`, and are known by their text. */
export function outcomeOf({ outcome, text }: ToolResult): ToolResult["outcome"] {
  return outcome ?? [UNKNOWN_OUTCOME, NEVER_STARTED].find((closing) => closing.text === text)?.outcome;
}

/** For a call that its agent leaves behind. */
export function closingResult({ started, asked, verdict }: OpenCall): ToolResult {
  return verdict?.result ?? (started || asked ? UNKNOWN_OUTCOME : NEVER_STARTED);
}

export function resultFact({ call, namespace, direct }: OpenCall, result: ToolResult): TranscriptFact {
  if (direct) return { kind: "returned", callId: call.id, result, ...(namespace.length > 0 && { namespace }) };
  return said(namespace, { role: "tool", callId: call.id, name: call.name, ...result });
}

/** What each agent of a conversation has said, and which of their calls are still open. */
export class Transcript {
  /** By the id of the call that delegated. A subagent's is dropped once that call has its result. */
  readonly #threads: Map<string, Thread>;
  readonly #open: Map<string, OpenCall>;
  readonly #callIds: Set<string>;
  #unheard: readonly UserMessage[];

  /** A copy of `source`. Messages are shared between copies, and never changed. */
  constructor(source?: Transcript | StoredTranscript) {
    const {
      threads = [],
      open = [],
      callIds,
      unheard = [],
    } = (source instanceof Transcript ? source.#parts() : source) ?? {};
    this.#threads = new Map(threads.map(([key, thread]) => [key, new Thread(thread)]));
    this.#open = new Map(open.map((call) => [call.call.id, call]));
    this.#callIds = new Set(callIds);
    this.#unheard = unheard;
  }

  #parts(): StoredTranscript {
    const threads = [...this.#threads].map(([key, thread]): [string, StoredThread] => [key, thread.stored()]);
    return { threads, open: [...this.#open.values()], callIds: this.#callIds, unheard: this.#unheard };
  }

  stored(): StoredTranscript {
    return { ...this.#parts(), callIds: [...this.#callIds] };
  }

  /** `earlier`, but with this one's call ids taken too. Files are named after calls, so no branch may reuse an id. */
  rewoundTo(earlier: Transcript): Transcript {
    return new Transcript({ ...earlier.#parts(), callIds: this.#callIds });
  }

  /** What it takes in memory, in characters and roughly. */
  get size(): number {
    const rest = this.#unheard.reduce((sum, { text }) => sum + text.length, this.#callIds.size * CALL_ID_CHARACTERS);
    return [...this.#threads.values()].reduce((sum, { size, record }) => sum + size + (record?.size ?? 0), rest);
  }

  /** Messages that were sent during a run, and that are not among `messages` yet. */
  get unheard(): readonly UserMessage[] {
    return this.#unheard;
  }

  thread(namespace: Namespace): Readonly<Pick<Thread, "size" | "turnIndex" | "record">> {
    return this.#threads.get(threadKey(namespace)) ?? new Thread();
  }

  /** Once there is a summary, it is the first of them, in place of those that it stands for. */
  messages(namespace: Namespace = []): readonly Message[] {
    return this.#threads.get(threadKey(namespace))?.messages ?? [];
  }

  note(namespace: Namespace, key: string): unknown {
    return this.#threads.get(threadKey(namespace))?.notes.get(key);
  }

  tally(namespace: Namespace): Readonly<Tally> {
    return this.#threads.get(threadKey(namespace))?.tally ?? emptyTally();
  }

  /** In the model's order. With no namespace, those of every agent. */
  openCalls(namespace?: Namespace): OpenCall[] {
    const all = [...this.#open.values()];
    return namespace ? all.filter((open) => open.namespace.at(-1) === namespace.at(-1)) : all;
  }

  /** An error result for each open call. Providers refuse a history in which a call has no result. */
  closingFacts(): TranscriptFact[] {
    // A subagent's calls came after the call that delegated to it, and must close before it.
    const innermostFirst = this.openCalls().sort((a, b) => b.namespace.length - a.namespace.length);
    return innermostFirst.map((open) => resultFact(open, closingResult(open)));
  }

  /** Renames calls whose ids are taken. Some providers reuse ids, and the engine tells by id whether a call has run. */
  withUniqueIds(calls: readonly ToolCall[]): ToolCall[] {
    const taken = new Set<string>();
    return calls.map((call) => {
      let id = call.id;
      for (let serial = this.#callIds.size; !id || this.#callIds.has(id) || taken.has(id); serial++) {
        id = `${call.id || "call"}_${serial}`;
      }
      taken.add(id);
      return { ...call, id };
    });
  }

  apply(fact: TranscriptFact): void {
    if (fact.kind === "message") this.#add(fact.namespace ?? [], fact.message);
    else if (fact.kind === "note") this.#thread(fact.namespace ?? []).setNote(fact.key, fact.value);
    else if (fact.kind === "steered") this.#unheard = [...this.#unheard, fact.message];
    else if (fact.kind === "heard") this.#hear();
    else if (fact.kind === "recorded") this.#thread(fact.namespace ?? []).amendRequest(fact.id, fact.fields);
    else if (fact.kind === "called") this.#openDirect(fact.namespace ?? [], fact.call, fact.within);
    else if (fact.kind === "returned") {
      this.#thread(fact.namespace ?? []).amendCall(fact.callId, { result: fact.result });
      this.#close(fact.callId);
    } else if (fact.kind === "spent") {
      for (const tally of this.#tallies(fact.namespace ?? [])) {
        tally.tokens += fact.tokens ?? 0;
        tally.milliseconds += fact.milliseconds ?? 0;
        tally.modelCalls += fact.modelCalls ?? 0;
      }
    } else if (fact.kind === "decided" || fact.kind === "started" || fact.kind === "held") {
      const open = this.#open.get(fact.callId);
      if (!open) return;
      if (fact.kind === "started") this.#setStarted({ ...open, delegation: fact.delegation, asked: undefined }, true);
      else if (fact.kind === "held") this.#setStarted({ ...open, asked: fact.form && { form: fact.form } }, false);
      else if (!fact.isReply) this.#decide(open, fact.verdict);
      else if (open.asked) this.#open.set(fact.callId, { ...open, asked: { ...open.asked, reply: fact.verdict } });
    }
  }

  /** The tallies that an agent's work counts towards: its own, and that of each agent above it. */
  #tallies(namespace: Namespace): Tally[] {
    return [TOP_LEVEL, ...namespace].flatMap((key) => this.#threads.get(key)?.tally ?? []);
  }

  #setStarted(open: OpenCall, isStarted: boolean): void {
    const { id, name } = open.call;
    this.#open.set(id, { ...open, started: isStarted });
    if (open.direct) this.#thread(open.namespace).amendCall(id, { started: isStarted || open.asked !== undefined });
    const step = isStarted ? 1 : -1;
    for (const { started } of this.#tallies(open.namespace)) started.set(name, (started.get(name) ?? 0) + step);
  }

  #thread(namespace: Namespace): Thread {
    const key = threadKey(namespace);
    const thread = this.#threads.get(key) ?? new Thread();
    this.#threads.set(key, thread);
    return thread;
  }

  /** They become one message, since some harnesses take only the latest. */
  #hear(): void {
    if (this.#unheard.length === 0) return;
    const text = this.#unheard.map(({ text, note = "" }) => text + note).join("\n\n");
    const attachments = this.#unheard.flatMap((message) => message.attachments ?? []);
    const author = this.#unheard[0]?.author;
    this.#unheard = [];
    this.#thread([]).add({
      role: "user",
      text,
      steers: true,
      ...(author && { author }),
      ...(attachments.length > 0 && { attachments }),
    });
  }

  #add(namespace: Namespace, message: Message): void {
    // What the last turn ended without reading comes before the next turn's message.
    if (namespace.length === 0 && beginsTurn(message)) this.#hear();
    this.#thread(namespace).add(message);
    if (message.role === "tool") this.#close(message.callId);
    else if (message.role === "assistant" && !message.printed) {
      for (const tally of this.#tallies(namespace)) {
        tally.modelCalls++;
        tally.toolCalls += message.calls?.length ?? 0;
      }
      for (const call of message.calls ?? []) {
        this.#open.set(call.id, { call, namespace });
        this.#callIds.add(call.id);
      }
    }
  }

  #openDirect(namespace: Namespace, call: ToolCall, within: Namespace | undefined): void {
    this.#open.set(call.id, { call, namespace, direct: true, ...(within && { within }) });
    this.#callIds.add(call.id);
    this.#thread(namespace).amendCall(call.id, { call });
    for (const tally of this.#tallies(namespace)) tally.toolCalls++;
  }

  #close(callId: string): void {
    this.#open.delete(callId);
    this.#threads.delete(callId);
  }

  /** The model is shown an edited call as it ran. Messages are shared between copies, so this one is replaced. */
  #decide(open: OpenCall, given: Verdict): void {
    // A second approver approves the call as the first has edited it. An edit of their own needs the first again.
    const isAsBefore = given.outcome === "approved" && !given.args;
    const edit = isAsBefore && open.verdict?.outcome === "approved" ? open.verdict.args : undefined;
    const verdict: Verdict = edit ? { ...given, outcome: "approved", args: edit } : given;
    const approver = given.by ? [{ by: given.by, teams: given.teams }] : [];
    const approvedBy = [...(isAsBefore ? (open.approvedBy ?? []) : []), ...approver];
    const call = verdict.outcome === "approved" && verdict.args ? { ...open.call, args: verdict.args } : open.call;
    this.#open.set(call.id, { ...open, call, verdict, approvedBy });
    if (open.direct) {
      this.#thread(open.namespace).amendCall(call.id, { call, verdict });
      return;
    }
    const { messages } = this.#thread(open.namespace);
    const index = messages.findLastIndex((message) => message.role === "assistant");
    const message = messages[index];
    if (message?.role !== "assistant") return;
    messages[index] = { ...message, calls: message.calls?.map((other) => (other.id === call.id ? call : other)) };
  }
}

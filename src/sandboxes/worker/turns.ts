// Turns as an adapter in a worker gets them. It cannot tell them from the engine's own.
import { cloneJson } from "../../common/map-json.ts";
import type {
  AssistantMessage,
  Harness,
  HarnessTurn,
  Message,
  ToolDescriptor,
  ToolResult,
} from "../../harnesses/contract.ts";
import { storableState } from "../../harnesses/harness-output.ts";
import { CallError, type Peer } from "../peer.ts";
import { type Continued, copiedOf, type Drive } from "../protocol.ts";

interface Lists {
  history: readonly Message[];
  tools: readonly ToolDescriptor[];
}

interface Open {
  controller: AbortController;
  produce?: Parameters<HarnessTurn["reportModel"]>[0];
}

const joined = <Item>(before: readonly Item[], { kept, added }: Continued<Item>): Item[] =>
  before.slice(0, kept).concat(added);

export class LocalTurns {
  readonly #open = new Map<string, Open>();
  #received: Lists = { history: [], tools: [] };

  constructor(private readonly peer: Peer) {}

  /** For every `drive` that arrives, also one that is refused: the engine counts on its having been kept. */
  receive({ history, tools }: Drive): Lists {
    this.#received = { history: joined(this.#received.history, history), tools: joined(this.#received.tools, tools) };
    return this.#received;
  }

  async drive(harness: Harness, drive: Drive, lists: Lists): Promise<void> {
    const { token } = drive;
    const options = judged(harness, drive);
    const open: Open = { controller: new AbortController() };
    const { signal } = open.controller;
    const tell = (method: string, params: object): void => {
      if (!signal.aborted) this.peer.notify(method, { token, ...params });
    };
    const call = <Result>(method: string, params: object): Promise<Result> => {
      const result = signal.aborted ? Promise.reject(signal.reason) : this.peer.call(method, { token, ...params });
      result.catch((error: unknown) => open.controller.abort(error));
      return result as Promise<Result>;
    };
    const copies: Partial<Lists> = {};
    const turn: HarnessTurn = {
      ...copiedOf(drive),
      options,
      signal,
      get history() {
        copies.history ??= cloneJson(lists.history);
        return copies.history;
      },
      get tools() {
        copies.tools ??= lists.tools.map((tool) => ({ ...tool }));
        return copies.tools;
      },
      callModel: (step) => call<AssistantMessage>("callModel", { step }),
      toolResult: (callId) => call<ToolResult>("toolResult", { callId: String(callId) }),
      reportModel(produce) {
        open.produce = produce;
        return call<AssistantMessage>("reportModel", {});
      },
      saveState: (saved) => tell("saveState", { state: storableState(saved) }),
      stopAtLimit: (option) => tell("stopAtLimit", { option }),
    };
    this.#open.set(token, open);
    try {
      await harness.drive(turn);
    } finally {
      this.#open.delete(token);
    }
  }

  produce(token: string): Promise<unknown> | undefined {
    const stream = (kind: string) => (delta: string) => this.peer.notify("delta", { token, kind, delta });
    return this.#open.get(token)?.produce?.({ text: stream("text"), reasoning: stream("reasoning") });
  }

  abort(token: string): void {
    this.#open.get(token)?.controller.abort();
  }

  abortAll(): void {
    for (const token of this.#open.keys()) this.abort(token);
  }
}

/** The engine has only a description of a module, so the module's own checks are made here. */
function judged(harness: Harness, { model, profileId, options: given }: Drive): HarnessTurn["options"] {
  const { data: options, error } = harness.options.safeParse(given);
  const problems = options
    ? harness.check({ model, profileId, options })
    : error.issues.map(({ path, message }) => ({ path: ["harness.options", ...path].join("."), message }));
  if (options && problems.length === 0) return options;
  const message = problems.map(({ path, message }) => `${path}: ${message}`).join(" ");
  throw new CallError(message, "harness_capability_unsupported");
}

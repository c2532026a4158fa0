// Judges a workload by what its clients and the outside servers saw. It imports nothing of the engine, and reads no store.
export interface SeenEvent {
  id: number;
  event: string;
  data: { text?: string; code?: string; message?: string };
}

export interface SeenRun {
  id: string;
  /** What arrived while it ran, over any number of connections. */
  live: SeenEvent[];
  /** A later reading from the start. */
  replay: SeenEvent[];
  /** If it began with an answer to a pause: each decision and its tool, such as `approve bank_pay`. */
  decisions?: string[];
}

/** The most that one turn may make, with its subagents: calls of any tool, `task` included, and calls of `note`. */
export interface Limits {
  calls?: number;
  notes?: number;
}

export interface SeenConversation {
  id: string;
  limits?: Limits;
  /** In order. A turn has several runs if it was resumed or continued, and none if no answer said it was admitted. */
  turns: { id: string; runs: SeenRun[]; strays?: boolean }[];
  /** Why its client gave up, if it did. */
  complaint?: string;
}

export interface Observations {
  conversations: SeenConversation[];
  /** When a client first sent its approval of each call. */
  approvals: Map<string, number>;
  /** A call's id is `turn.call`, or `turn.task.call` inside a subagent. Each start of a program that strays has a `path`. */
  calls: { tool: string; id: string; at: number; wire?: string; path?: number }[];
}

export const isEnding = ({ event }: SeenEvent): boolean => /^run\.(?!started)/.test(event);

/** Its status, or the code of its failure. */
export function outcomeOf({ live }: SeenRun): string {
  const ending = live.find(isEnding);
  return ending?.data.code ?? ending?.event.slice("run.".length) ?? "unknown";
}

function* callViolations({ calls, approvals }: Observations): Generator<string> {
  const made = new Set<string>();
  for (const { tool, id, at } of calls) {
    if (made.has(id)) yield `Call made twice: ${id}`;
    if (tool === "pay" && at < (approvals.get(id) ?? Number.POSITIVE_INFINITY)) yield `Call without approval: ${id}`;
    made.add(id);
  }
}

/** Once one start of a program has sent something, a start that strays from it may send nothing. No other may fail so. */
function* pathViolations({ conversations, calls }: Observations): Generator<string> {
  const paths = new Map<string, number>();
  for (const { id, path } of calls.filter(({ path }) => path)) {
    const [turn] = id.split(".");
    if (!paths.has(turn)) paths.set(turn, path);
    if (paths.get(turn) !== path) yield `Call made on another path: ${id}`;
  }
  for (const { id, runs, strays } of conversations.flatMap(({ turns }) => turns)) {
    const failure = runs.flatMap(({ live }) => live).find(({ data }) => data.code === "program_diverged");
    if (failure && !strays) yield `Diverged without straying: ${id}. ${failure.data.message}`;
  }
}

function* limitViolations({ conversations, calls }: Observations): Generator<string> {
  const callsByTurn = new Map<string, Observations["calls"]>();
  for (const call of calls) {
    const [turn] = call.id.split(".");
    callsByTurn.set(turn, [...(callsByTurn.get(turn) ?? []), call]);
  }
  for (const { turns, limits = {} } of conversations) {
    for (const { id } of turns) {
      const made = callsByTurn.get(id) ?? [];
      // The MCP server does not see a `task` call, but a call from inside one shows that it ran.
      const tasks = new Set(made.flatMap((call) => call.id.split(".").slice(1, -1)));
      const counts = { calls: made.length + tasks.size, notes: made.filter(({ tool }) => tool === "note").length };
      for (const [kind, limit] of Object.entries(limits)) {
        if (counts[kind] > limit) yield `Limit passed, with ${counts[kind]} ${kind} for ${limit}: ${id}`;
      }
    }
  }
}

function* eventViolations(run: SeenRun): Generator<string> {
  const { id, live, replay } = run;
  for (const events of [live, replay]) {
    if (events.some((event, index) => event.id <= (events[index - 1]?.id ?? 0))) yield `Events out of order: ${id}`;
    if (events.findIndex(isEnding) !== events.length - 1) yield `Events after the end, or no end: ${id}`;
  }
  // Only a run that lost its owner may have sent text that it never stored.
  const mayHaveGap = outcomeOf(run) === "thread_durability_uncertain";
  if (!mayHaveGap && replay.at(-1)?.id !== replay.length) yield `Events missing: ${id}`;
  const stored = new Map(replay.map((event) => [event.id, event]));
  for (const { id: sequence, event, data } of live) {
    const again = stored.get(sequence);
    if (!again && mayHaveGap && event === "content.delta") continue;
    if (again?.event !== event || again.data.text !== data.text) yield `Event ${sequence} changed: ${id}`;
  }
}

/** Each answer names the questions and the answers that were in the model's history. */
function* historyViolations({ turns }: SeenConversation): Generator<string> {
  const admitted: string[] = [];
  const done: string[] = [];
  for (const { id, runs } of turns) {
    if (runs.length > 0) admitted.push(id);
    const text = runs.flatMap(({ live }) => live.map(({ data }) => data.text ?? "")).join("");
    const [, asked, answered] = new RegExp(`\\[asked:([\\w.,]*\\b${id}) answered:([\\w.,]*)\\]`).exec(text) ?? [];
    const lacking = (known: string[], list: string) => known.filter((turn) => !list.split(",").includes(turn));
    if (asked) {
      for (const turn of lacking(admitted, asked)) yield `Message lost: ${turn}, by ${id}`;
      for (const turn of lacking(done, answered)) yield `Done turn lost: ${turn}, by ${id}`;
    }
    if (!runs.some((run) => outcomeOf(run) === "completed")) continue;
    if (!asked || !text.includes(`${id};`)) yield `Done without its answer: ${id}`;
    done.push(id);
  }
}

export const runsOf = ({ conversations }: Pick<Observations, "conversations">): SeenRun[] =>
  conversations.flatMap(({ turns }) => turns.flatMap(({ runs }) => runs));

/** Every promise that was broken. */
export function violations(seen: Observations): string[] {
  return [
    ...callViolations(seen),
    ...pathViolations(seen),
    ...limitViolations(seen),
    ...seen.conversations.flatMap(({ id, complaint }) => (complaint ? `${complaint}: ${id}` : [])),
    ...runsOf(seen).flatMap((run) => (run.replay.length > 0 ? [...eventViolations(run)] : [])),
    ...seen.conversations.flatMap((conversation) => [...historyViolations(conversation)]),
  ];
}

export function tally(names: string[]): Record<string, number> {
  const counts = {};
  for (const name of names.toSorted()) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

// The one way by which a process's request has an effect: recorded first, gated, and made at most once.
import { setTimeout as sleep } from "node:timers/promises";
import { stringifyJson } from "../../common/exact-json.ts";
import { giveWay } from "../../common/pace.ts";
import type { JsonObject, ToolResult } from "../../domain/messages.ts";
import { RunFailure } from "../../domain/policy.ts";
import type { Tool } from "../../domain/tool.ts";
import type { Bridge } from "./bridge.ts";
import { fingerprintOf } from "./fingerprint.ts";
import type { CallRecord } from "./record.ts";
import type { Replay } from "./replay.ts";
import type { Serving } from "./serving.ts";

/** In a replay, one branch's new write may overtake another's recorded one. It waits this long for that to arrive. */
const OVERTAKING_MS = 5000;
const CHECK_MS = 25;

/** What all the wires of one process share. */
export interface Wires {
  bridge: Bridge<Serving>;
  replay: Replay;
  /** See `ExchangeRecord`. */
  by: string | undefined;
}

export interface CallRequest {
  /** All that makes it this request and no other. */
  identity: string | Buffer;
  /** For people, should it be refused. */
  description: string;
  readOnly?: boolean;
  signal: AbortSignal;
  /** Gives the call for a request that is new. */
  prepare(serving: Serving): Promise<{ name: string; args: JsonObject; request?: CallRecord["request"] }>;
  /** Absent for one of the agent's own tools. */
  toolFor?(serving: Serving, record: CallRecord): Promise<Tool>;
}

export interface CallOutcome {
  result: ToolResult;
  record: CallRecord;
  started: boolean;
  isUnknown: boolean;
}

export function diverged(what: string): RunFailure {
  const message = `The program took another path when it was started again, and ${what}. Nothing more was sent.`;
  return new RunFailure("program_diverged", message);
}

/** Waits while `isAhead`. It gives up once the program's other branches have used no record for `patienceMs`. */
export async function letCatchUp(
  { bridge, replay }: Wires,
  hangUp: AbortSignal,
  patienceMs: number,
  isAhead: () => boolean,
): Promise<void> {
  // Counted, and not read from the clock, since a pause or a stalled replica holds up the other branches too.
  for (let waited = 0; isAhead() && waited < patienceMs; ) {
    const before = replay.recordsAhead;
    await sleep(CHECK_MS);
    await bridge.request(hangUp, async () => {});
    waited = replay.recordsAhead < before ? 0 : waited + CHECK_MS;
  }
}

/** Calls `listener` once the program has hung up, which may be now. */
export function onHangUp(hangUp: AbortSignal, listener: () => void): void {
  if (hangUp.aborted) listener();
  else hangUp.addEventListener("abort", listener, { once: true });
}

export async function makeCall(wires: Wires, request: CallRequest): Promise<CallOutcome> {
  const { bridge, replay, by } = wires;
  const fingerprint = fingerprintOf(request.identity);
  const { readOnly, signal } = request;
  const asked = replay.ask(fingerprint);
  const mustWait = (): boolean => !asked.record && !readOnly && replay.writesAhead > 0;
  await letCatchUp(wires, signal, OVERTAKING_MS, mustWait);

  async function begin(serving: Serving): Promise<boolean> {
    serving.run.checkpoint();
    if (mustWait() || replay.wasMistaken(fingerprint)) throw diverged(`asked for ${request.description}`);
    const { request: stored, ...call } = await request.prepare(serving);
    // Its retry may have come while this one was being prepared.
    if (asked.record) return false;
    const [callId] = serving.open([call]) as [string];
    asked.record = serving.keep<CallRecord>({ wire: "call", by, ...fingerprint, callId, readOnly, request: stored });
    return true;
  }

  const outcome = await bridge.call(signal, async (serving): Promise<CallOutcome> => {
    const isNew = !asked.record && (await begin(serving));
    const kept = asked.record as CallRecord;
    if (!serving.call(kept.callId).result) {
      const tool = await request.toolFor?.(serving, kept);
      await serving.settle([kept.callId], isNew, tool && [tool]);
    }
    const { result, started = false } = serving.call(kept.callId);
    const latest = serving.latest(kept);
    const isUnknown = result?.outcome === "unknown" && !latest.answer;
    return { result: result as ToolResult, record: latest, started, isUnknown };
  });
  // After a stall, the answer and the program's hang-up are both waiting to be read, in either order.
  await giveWay();
  // A call of unknown outcome is never made again in this turn, however often the program retries it.
  if (!signal.aborted && !outcome.isUnknown) {
    replay.answered(fingerprint.key, asked);
    // The answer has yet to be written, which for a large one takes a while.
    onHangUp(signal, () => replay.await(fingerprint.key, asked));
  }
  replay.tell(() => stringifyJson([outcome.result.text, outcome.record.answer]));
  return outcome;
}

// The one way by which a process's request has an effect: recorded first, gated, and made at most once.
import { setTimeout as sleep } from "node:timers/promises";
import { stringifyJson } from "../../common/exact-json.ts";
import type { JsonObject, ToolResult } from "../../domain/messages.ts";
import { RunFailure } from "../../domain/policy.ts";
import type { Tool } from "../../domain/tool.ts";
import type { Bridge } from "./bridge.ts";
import { fingerprintOf } from "./fingerprint.ts";
import type { CallRecord } from "./record.ts";
import type { Replay } from "./replay.ts";
import type { Serving } from "./serving.ts";

/** Branches of a program run side by side, so a new write may overtake one that is in the record. It waits so long. */
const OVERTAKING_MS = 5000;
const OVERTAKING_CHECK_MS = 25;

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

export async function makeCall({ bridge, replay, by }: Wires, request: CallRequest): Promise<CallOutcome> {
  const fingerprint = fingerprintOf(request.identity);
  const { readOnly, signal } = request;
  let record = replay.takeCall(fingerprint);
  const mustWait = (): boolean => !record && !readOnly && replay.writesAhead > 0;
  while (mustWait() && Date.now() - replay.progressedAt < OVERTAKING_MS) await sleep(OVERTAKING_CHECK_MS);

  async function begin(serving: Serving): Promise<boolean> {
    serving.run.checkpoint();
    if (mustWait() || replay.wasMistaken(fingerprint)) throw diverged(`asked for ${request.description}`);
    const { request: stored, ...call } = await request.prepare(serving);
    // Its retry may have come while this one was being prepared.
    record = replay.takeCall(fingerprint);
    if (record) return false;
    const [callId] = serving.open([call]) as [string];
    record = serving.keep<CallRecord>({ wire: "call", by, ...fingerprint, callId, readOnly, request: stored });
    replay.await(fingerprint.key, record);
    return true;
  }

  const outcome = await bridge.request(signal, async (serving): Promise<CallOutcome> => {
    const isNew = !record && (await begin(serving));
    const kept = record as CallRecord;
    if (!serving.call(kept.callId).result) {
      const tool = await request.toolFor?.(serving, kept);
      await serving.settle([kept.callId], isNew, tool && [tool]);
    }
    const { result, started = false } = serving.call(kept.callId);
    const latest = serving.latest(kept);
    const isUnknown = result?.outcome === "unknown" && !latest.answer;
    return { result: result as ToolResult, record: latest, started, isUnknown };
  });
  // A call of unknown outcome is never made again in this turn, however often the program retries it.
  if (!signal.aborted && !outcome.isUnknown) replay.answered(fingerprint.key, record as CallRecord);
  replay.tell(() => stringifyJson([outcome.result.text, outcome.record.answer]));
  return outcome;
}

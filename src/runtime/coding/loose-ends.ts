// What becomes of the calls that were open when a coding harness's process went. Nothing that it was given runs again.
import type { Attachments } from "../../attachments/attachments.ts";
import { RESERVE_NOTHING } from "../../common/byte-budget.ts";
import { FORM_TOOL } from "../../domain/interrupt.ts";
import { closingResult, resultFact } from "../../domain/transcript.ts";
import type { SandboxNetwork } from "../../sandboxes/network/network.ts";
import { requestUserInput } from "../../tools/builtin/form.ts";
import { completedEvent } from "../broker.ts";
import { httpRequestTool } from "../programs/http-request.ts";
import { rulesOf } from "../programs/network-wire.ts";
import { type CallRecord, callIdsOf, type ModelRecord } from "../programs/record.ts";
import type { Serving } from "../programs/serving.ts";
import { HARNESS } from "./notes.ts";

export interface LooseEndParts {
  attachments: Attachments;
  network: Pick<SandboxNetwork, "egress">;
}

/** Resolves to the reply that the main thread was waiting for, if it is stored and the program never had it. */
export async function tieUp(parts: LooseEndParts, serving: Serving): Promise<ModelRecord | undefined> {
  const { run, scope } = serving;
  const records = serving.allRecords().filter(({ by }) => by === HARNESS);
  const last = records.findLast((record): record is ModelRecord => record.wire === "model" && record.isMain === true);
  const held = last ? callIdsOf(last).map((id) => serving.call(id)) : [];
  const stored = held.length > 0 && held.every(({ started, result }) => !started && !result) ? last : undefined;
  const recordOf = new Map(records.flatMap((record) => callIdsOf(record).map((id) => [id, record])));

  for (const open of run.transcript.openCalls(scope.namespace)) {
    const record = recordOf.get(open.call.id);
    if (!record || record === stored) continue;
    if (record.wire === "call" && (open.verdict || open.started)) {
      await carryOut(parts, serving, record);
      continue;
    }
    const result = closingResult(open);
    run.record([resultFact(open, result)], [completedEvent(open, result)]);
    if (open.started || open.verdict?.outcome !== "approved") continue;
    scope.warn(`The approved call of ${open.call.name} was not run: the subagent that made it ended with its sandbox.`);
  }
  return stored;
}

/** The engine needs no process for a call of its own tool, or for a request whose bytes it has. */
function carryOut({ attachments, network }: LooseEndParts, serving: Serving, record: CallRecord): Promise<void> {
  const request =
    record.request &&
    httpRequestTool(attachments, serving, {
      record,
      isGated: true,
      reserve: RESERVE_NOTHING,
      send: (stored, signal) => network.egress.sendStored(rulesOf(serving), stored, signal),
    });
  // A program's own question is a form whether or not the agent has that tool.
  const tool = request ?? (serving.call(record.callId).call.name === FORM_TOOL ? requestUserInput : undefined);
  return serving.settle([record.callId], false, tool && [tool]);
}

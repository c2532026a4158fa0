// What becomes of the calls that were open when a coding harness's process went. Nothing that it was given runs again.
import { FORM_TOOL } from "../../domain/interrupt.ts";
import { closingResult } from "../../domain/transcript.ts";
import { requestUserInput } from "../../tools/builtin/form.ts";
import { type StoredRequestParts, storedRequestTool } from "../programs/http-request.ts";
import { type CallRecord, callIdsOf, type ModelRecord } from "../programs/record.ts";
import type { Serving } from "../programs/serving.ts";
import { HARNESS } from "./notes.ts";

/** Resolves to the reply that the main thread was waiting for, if it is stored and the program never had it. */
export async function tieUp(parts: StoredRequestParts, serving: Serving): Promise<ModelRecord | undefined> {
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
    serving.close(open, closingResult(open));
    if (open.started || open.verdict?.outcome !== "approved") continue;
    scope.warn(`The approved call of ${open.call.name} was not run: the subagent that made it ended with its sandbox.`);
  }
  return stored;
}

/** The engine needs no process for a call of its own tool, or for a request whose bytes it has. */
function carryOut(parts: StoredRequestParts, serving: Serving, record: CallRecord): Promise<void> {
  const request = record.request && storedRequestTool(parts, serving, record);
  // A program's own question is a form whether or not the agent has that tool.
  const tool = request ?? (serving.call(record.callId).call.name === FORM_TOOL ? requestUserInput : undefined);
  return serving.settle([record.callId], false, tool && [tool]);
}

// The notes that tie a conversation to a harness's own session.
import type { Run } from "./run.ts";

/** Counts the conversation's branches up to this one. The trunk has no such note. */
export const BRANCH_NOTE = "branch";

export const stateKeyOf = (harnessId: string): string => `harness:${harnessId}`;

/** A harness's own state does not move with a conversation, and would be stale if the conversation came back. */
export function leaveHarness(run: Run, harnessId: string): void {
  const key = stateKeyOf(harnessId);
  if (run.transcript.note([], key) === undefined) return;
  const message = `The conversation has left '${harnessId}' with its history and files, but without that harness's own state.`;
  const data = { code: "harness_session_degraded", message, namespace: [] };
  run.record([{ kind: "note", key, value: undefined }], [{ type: "warning", data }]);
}

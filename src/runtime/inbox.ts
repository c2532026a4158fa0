// How a command reaches a run, on whichever replica that is. Each command names who gave it.
//
// A decision needs no delivery: a paused turn is on no replica, so the entry that opens its next run carries the
// decision (see `Admission`). A cancel is left on the run's record, where the replica that holds the run finds it,
// and so is a message that steers the run (see `Steering`).

import { parseJson } from "../common/exact-json.ts";
import type { Steered } from "../domain/facts.ts";
import { type Actor, actorOf } from "../domain/turn.ts";
import { liveRunOf } from "../journal/conversation.ts";
import { positionOf } from "../journal/entry.ts";
import { headOf, type Journal } from "../journal/journal.ts";
import type { RunRecords } from "../journal/records.ts";
import { LeaseLost } from "../journal/run-writer.ts";
import type { Endings } from "./ending.ts";
import type { LiveRuns } from "./live-runs.ts";

export interface InboxParts {
  journal: Journal;
  records: RunRecords;
  live: LiveRuns;
  endings: Endings;
}

export class Inbox {
  constructor(private readonly parts: InboxParts) {}

  /**
   * Stops a run, and resolves once its conversation is free: to true if the run ended as cancelled just now. There is
   * no `actor` when the engine itself cancels, as retention does.
   */
  async cancel(recordId: string, actor?: Actor): Promise<boolean> {
    const { journal, records, live, endings } = this.parts;
    const by = actor && actorOf(actor);
    for (let wasLive = false; ; wasLive = true) {
      const conversation = await journal.load(positionOf(recordId).key);
      const current = liveRunOf(conversation);
      if (current?.recordId !== recordId) {
        return wasLive && (await records.lastEntry(recordId))?.ended?.status === "cancelled";
      }
      const held = live.get(current.id);
      if (held) {
        held.run.stop({ status: "cancelled", by });
        await held.released;
      } else if (current.parked) {
        await endings.endAbsent(conversation, { status: "cancelled", by }).catch((error: unknown) => {
          if (!(error instanceof LeaseLost)) throw error;
        });
      } else {
        await records.update({ _id: recordId }, { cancel_requested: true, cancelled_by: by });
        await journal.runEnded(headOf(conversation));
      }
    }
  }

  /** Hands this replica's runs the commands that other replicas have left for them. */
  async deliver(): Promise<void> {
    const { records, journal, live } = this.parts;
    if (live.size === 0) return;
    const where = { holder: journal.replica, $or: [{ cancel_requested: true }, { steering_id: { $exists: true } }] };
    const fields = ["run_id", "cancel_requested", "cancelled_by", "steering"] as const;
    const taken: Promise<unknown>[] = [];
    for (const { _id, run_id, cancel_requested, cancelled_by, steering } of await records.find({ where, fields })) {
      const run = live.get(run_id)?.run;
      const fact = steering ? (parseJson(steering) as Steered) : undefined;
      if (fact && run?.steering.take(fact)) {
        taken.push(records.update({ _id, steering_id: fact.id }, { steering: undefined, steering_id: undefined }));
      }
      if (cancel_requested) run?.stop({ status: "cancelled", by: cancelled_by });
    }
    await Promise.all(taken);
  }
}

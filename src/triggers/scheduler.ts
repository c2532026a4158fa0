// Turns the schedules that are due into events. Every replica does this. A tick's event is named after its time, so
// only one of them can store it, and the schedule moves on only once it is stored.
import { latestTick, nextTick } from "../agents/triggers/schedule.ts";
import { type AgentReader, agentIfAny } from "../store/agent-reader.ts";
import { newEvent, type TriggerEvents } from "./events.ts";
import type { Intake } from "./intake.ts";
import type { TriggerNotices } from "./notices.ts";
import { isCurrent, type TriggerRecord, type TriggerRegistry } from "./registry.ts";

const PAGE = 200;

export interface SchedulerParts {
  registry: TriggerRegistry;
  agents: AgentReader;
  intake: Pick<Intake, "take">;
  events: Pick<TriggerEvents, "add">;
  notices: TriggerNotices;
}

export class Scheduler {
  constructor(private readonly parts: SchedulerParts) {}

  /** With nothing due, it is one query. */
  async round(now: Date = new Date()): Promise<void> {
    for (let more = true; more; ) {
      const due = await this.parts.registry.due(now, PAGE);
      const outcomes = await Promise.allSettled(due.map((record) => this.#tick(record, now)));
      const failure = outcomes.find((outcome) => outcome.status === "rejected");
      if (failure) throw failure.reason;
      more = due.length === PAGE;
    }
  }

  async #tick(record: TriggerRecord, now: Date): Promise<void> {
    const { registry, agents, intake } = this.parts;
    const due = record.due_at as Date;
    const agent = await agentIfAny({ get: agents.reread }, record.agent_id);
    const trigger = agent?.triggers?.find(({ id }) => id === record.trigger_id);
    if (!agent || !trigger || !isCurrent(record, agent, trigger)) return this.#passOver(record, now);
    const { tick, next } = latestTick(trigger, due, now);
    const { attempted } = await intake.take(
      { agent, trigger, record },
      { source: "schedule", key: ["tick", tick.getTime()], tick_at: tick, missed_from: tick > due ? due : undefined },
    );
    await Promise.all([registry.advance(record, next), attempted]);
  }

  /** The agent is not what the record says: another writer has changed it, deleted it or made it invalid. */
  async #passOver(record: TriggerRecord, now: Date): Promise<void> {
    const { registry, events, notices } = this.parts;
    await registry.follow(record.agent_id);
    // If that has left the record as it was, the agent is invalid. Its history then says so at each tick.
    const [time_zone, ...fields] = (record.timetable ?? "").split(" ");
    const next = nextTick({ time_zone, schedule: fields.join(" ") }, now);
    if (!(await registry.advance(record, next))) return;
    const event = newEvent(record, ["tick", record.due_at?.getTime()], { source: "schedule", tick_at: record.due_at });
    const note = "The stored agent is invalid.";
    await notices.tell("failed", event, note);
    await events.add({ ...event, status: "failed", note });
  }
}

// Triggers and their events as clients see them.
import { z } from "zod";
import { timestamp } from "../../domain/timestamp.ts";
import { triggerSchema } from "../../domain/triggers.ts";
import { runViewSchema } from "../../journal/views.ts";
import { EVENT_SOURCES, EVENT_STATUSES } from "../../triggers/events.ts";

export const receiptSchema = z.object({
  id: z.string(),
  status: z
    .enum(EVENT_STATUSES)
    .describe("`skipped`: the schedule's last turn had not ended. `ignored`: `when` did not hold."),
  note: z.string().nullable().describe("Why it has that status."),
  duplicate: z.boolean().describe("It repeats an earlier delivery, which is the one described."),
});

export const eventViewSchema = receiptSchema.omit({ duplicate: true }).extend({
  source: z.enum(EVENT_SOURCES),
  sender: z.string().nullable().describe("Who sent it or ran it now, where that is known."),
  created_at: timestamp,
  tick_at: timestamp.nullable().describe("The time that the schedule named."),
  conversation_id: z.string().nullable(),
  run_id: z.string().nullable().describe("The latest run of its turn."),
  run_status: runViewSchema.shape.status.nullable(),
});

export const triggerViewSchema = triggerSchema.extend({
  agent_id: z.string(),
  agent_name: z.string(),
  path: z.string().nullable().describe("Where a webhook's requests go."),
  next_times: z.array(timestamp).describe("A schedule's next three ticks."),
  faults: z.array(z.string()).describe("What keeps it, or one of its callers, from working."),
  last_event: eventViewSchema.nullable(),
});

export type Receipt = z.output<typeof receiptSchema>;
export type EventView = z.input<typeof eventViewSchema>;
export type TriggerView = z.input<typeof triggerViewSchema>;

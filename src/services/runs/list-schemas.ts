import { z } from "zod";
import { decisionSchema, interruptViewSchema, timelineSchema } from "../../domain/views.ts";
import { runViewSchema } from "../../journal/views.ts";
import { pageSchema } from "../paging.ts";

const runSummary = runViewSchema.extend({
  owner_name: z.string().nullable().describe("A name or an email. Null for someone who has only ever sent tokens."),
  agent_name: z.string().nullable(),
  conversation_title: z.string().nullable().describe("Null if no stored conversation goes with it, as after `invoke`."),
});

export const runListSchema = pageSchema(runSummary).omit({ total: true });
export const runTimelineSchema = timelineSchema.extend({ run: runSummary });
export const turnTimelineSchema = timelineSchema.extend({
  runs: z.array(runSummary).describe("Oldest first. The times of `steps` count from the start of the first."),
  decisions: z.array(decisionSchema),
});
export const approvalSchema = z.object({ run: runSummary, interrupt: interruptViewSchema });

export type RunSummary = z.output<typeof runSummary>;
export type RunList = z.output<typeof runListSchema>;
export type RunTimeline = z.output<typeof runTimelineSchema>;
export type TurnTimeline = z.output<typeof turnTimelineSchema>;
export type Approval = z.output<typeof approvalSchema>;

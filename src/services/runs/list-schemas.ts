import { z } from "zod";
import { actorSchema, decisionSchema, interruptViewSchema, timelineSchema } from "../../domain/views.ts";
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
const approvalContext = z
  .object({
    requester: actorSchema.extend({ name: z.string().optional() }).describe("Whom the calls will run as."),
    trigger: z
      .object({ id: z.string(), sender: z.string().nullable().describe("Who sent its event or ran it now, if known.") })
      .nullable()
      .describe("Null if a person began the turn."),
    message: z.string().nullable().describe("What began the turn."),
    task: z.string().nullable().describe("If a subagent asks: what it was asked to do."),
    said: z.string().nullable().describe("What the agent said as it made the calls."),
  })
  .describe("Each text is cut at 20,000 characters. The turn's earlier calls are at `runs/{run_id}/turn`.");

export const approvalSchema = z.object({ run: runSummary, interrupt: interruptViewSchema, context: approvalContext });
export const approvalDetailsSchema = approvalSchema.extend({
  can_answer: z.boolean(),
  decisions: z.array(decisionSchema).nullable().describe("Null while it waits, and empty if it was withdrawn."),
});

export type RunSummary = z.output<typeof runSummary>;
export type RunList = z.output<typeof runListSchema>;
export type RunTimeline = z.output<typeof runTimelineSchema>;
export type TurnTimeline = z.output<typeof turnTimelineSchema>;
export type ApprovalDetails = z.output<typeof approvalDetailsSchema>;
export type Approval = z.output<typeof approvalSchema>;

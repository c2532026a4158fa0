// Stored cases and ratings, as clients see them.
import { z } from "zod";
import { agentIdSchema } from "../../domain/agent.ts";
import { caseNameSchema, caseSchema, casesSchema } from "../../domain/cases.ts";
import { timestamp } from "../../domain/timestamp.ts";

export const savedCasesSchema = z.strictObject({
  agent_id: agentIdSchema,
  cases: casesSchema,
  replace: z.boolean().default(true).describe("False refuses a name that is taken, with 409."),
});

export const caseFromRunSchema = z.strictObject({
  run_id: z.string().max(128).describe("Any run of the turn."),
  name: caseNameSchema.optional().describe("By default the start of its message, and the end of the turn's id."),
  expect: caseSchema.shape.expect.describe("Added to what it expects by itself."),
  dry_run: z.boolean().optional().describe("Gives the case, and does not store it."),
});

export const madeCaseSchema = z.object({ agent_id: z.string(), case: caseSchema, warnings: z.array(z.string()) });

export const newRatingSchema = z.strictObject({
  value: z.enum(["up", "down"]),
  comment: z.string().trim().max(2000).optional().describe("Those who may edit the agent read it."),
  shared: z.boolean().default(false).describe("Lets them make a case of the conversation, up to this answer."),
});

export const ratingSchema = newRatingSchema.extend({
  run_id: z.string(),
  agent_version: z.int(),
  created_at: timestamp,
});

export type SavedCases = z.output<typeof savedCasesSchema>;
export type CaseFromRun = z.output<typeof caseFromRunSchema>;
export type MadeCase = z.output<typeof madeCaseSchema>;
export type NewRating = z.output<typeof newRatingSchema>;
export type RatingView = z.output<typeof ratingSchema>;

// What an evaluation is asked for, and what it reports.
import { z } from "zod";
import { agentIdSchema } from "../domain/agent.ts";
import { casesSchema, modelChoiceSchema } from "../domain/cases.ts";
import { timestamp } from "../domain/timestamp.ts";
import { usageSchema } from "../domain/views.ts";

export const MAX_TRIALS = 20_000;
const jsonObject = z.record(z.string(), z.unknown());

const variantSchema = z.strictObject({
  label: z.string().min(1).max(200).optional(),
  version: z.int().min(1).optional().describe("By default the live one."),
  config: jsonObject.optional().describe("Fields to set on that version, as a save would. Nothing is saved."),
});

export const newEvaluationSchema = z.strictObject({
  agent_id: agentIdSchema.describe("It need not exist, if each variant's `config` is a whole agent."),
  cases: casesSchema.optional().describe("By default the agent's stored cases."),
  variants: z.array(variantSchema).min(1).max(8).default([{}]).describe("The others are compared with the first."),
  repeats: z.int().min(1).max(50).default(1),
  concurrency: z.int().min(1).max(64).default(8),
  max_usd: z.number().positive().default(10).describe("It stops once its agents and its judge have cost this much."),
  judge_model: modelChoiceSchema.optional().describe("By default the first variant's model."),
  dry_run: z.boolean().optional().describe("Checks it, and neither stores nor runs it."),
  client_request_id: z.string().min(1).max(128).optional().describe("A repeat of it starts nothing."),
});

const outcome = z.enum(["passed", "failed", "error"]);

const checkResultSchema = z.object({
  check: z.string().describe("Its key in `expect`."),
  status: outcome.describe("`error`: it could not be decided."),
  message: z.string(),
  judged_by: z.string().optional().describe("The model whose opinion this is. No other check is an opinion."),
});

const trialSchema = z
  .object({
    variant: z.int().describe("Its place in `variants`."),
    repeat: z.int(),
    status: outcome,
    error: z.string().optional().describe("Why the turn did not complete."),
    run_id: z.string().optional(),
    checks: z.array(checkResultSchema),
    answer: z.string().describe("Cut at 20,000 characters. The checks saw all of it."),
    calls: z.array(z.object({ name: z.string(), arguments: z.string(), result: z.string() })).describe("Also cut."),
    unanswered: z.array(z.string()).describe("The calls that the case has no answer for."),
    warnings: z.array(z.string()),
    usage: usageSchema,
    judge_usage: usageSchema,
    duration_ms: z.number(),
  })
  .describe("One run of one case on one variant.");

export const caseResultSchema = z.object({ name: z.string(), message: z.string(), trials: z.array(trialSchema) });

const variantReportSchema = z.object({
  label: z.string(),
  version: z.int().nullable().describe("Null if it is not a stored version as it is."),
  harness_id: z.string(),
  model: modelChoiceSchema,
  passed: z.int(),
  failed: z.int(),
  errors: z.int(),
  unanswered: z.int().describe("How many calls the cases had no answer for."),
  pass_rate: z.number().nullable().describe("An error counts as not passed."),
  interval: z.array(z.number()).nullable().describe("The pass rate's 95% interval."),
  usage: usageSchema.describe("Without the judge's."),
  median_ms: z.number().nullable(),
  difference: z
    .object({ pass_rate: z.number(), p_value: z.number(), could_be_chance: z.boolean() })
    .optional()
    .describe("From the first variant, once the evaluation has ended."),
});

export const evaluationSchema = z.object({
  id: z.string(),
  agent_id: z.string(),
  status: z.enum(["running", "completed", "cancelled", "over_budget", "failed"]),
  notes: z.array(z.string()).describe("Why it ended early, and what else its reader should know."),
  cases: z.int(),
  repeats: z.int(),
  total: z.int().describe("Cases × variants × repeats."),
  done: z.int(),
  max_usd: z.number(),
  spent_usd: z.number(),
  variants: z.array(variantReportSchema),
  created_at: timestamp,
});

export type NewEvaluation = z.output<typeof newEvaluationSchema>;
export type Variant = z.output<typeof variantSchema>;
export type CheckResult = z.output<typeof checkResultSchema>;
export type Trial = z.output<typeof trialSchema>;
export type CaseResult = z.output<typeof caseResultSchema>;
export type VariantReport = z.output<typeof variantReportSchema>;
export type EvaluationView = z.output<typeof evaluationSchema>;

import { z } from "zod";
import { notifySchema } from "../../domain/notify.ts";
import { allowedModelSchema, BUDGET_EVENTS, budgetPeriodSchema, budgetScopeSchema } from "../../domain/spend.ts";
import { timestamp } from "../../domain/timestamp.ts";
import { dayOf } from "../../spend/periods.ts";

const GROUPINGS = ["user", "team", "agent", "model", "day"] as const;
const groupingSchema = z.enum(GROUPINGS);

/** The ledger sums by day, so a time stands for its day in UTC. `lateBy` makes an end at midnight the day before. */
const day = (lateBy: number) =>
  z.union(
    [z.iso.date(), z.iso.datetime({ offset: true }).transform((time) => dayOf(Date.parse(time) - lateBy))],
    "Expected a date such as 2027-01-31",
  );

// Unknown keys are refused: a report that ignored a misspelt `from` would look right and be wrong.
export const usageQuerySchema = z.strictObject({
  group_by: groupingSchema.default("day"),
  from: day(0).optional().describe("The first day, in UTC. By default the first of the month of `to`."),
  to: day(1).optional().describe("The last day, which is included. By default today."),
});

export const usageTotalsSchema = z.object({
  calls: z.number(),
  input_tokens: z.number().describe("Includes those read from and written to the cache."),
  output_tokens: z.number().describe("Includes reasoning."),
  cached_input_tokens: z.number(),
  cache_write_tokens: z.number(),
  reasoning_tokens: z.number(),
  cost_usd: z.number().nullable().describe("Of the calls that have a price. Null if only unpriced ones used tokens."),
  unpriced_calls: z.number(),
  failed_calls: z.number().describe("Refused by the provider, broken off or cancelled."),
  estimated_calls: z.number().describe("Under way, cut off, or not counted by their provider."),
  estimated_tokens: z.number().describe("How many of the input and output tokens are of those."),
});

const usageRowSchema = z.object({
  key: z
    .string()
    .describe("A subject, a slug, an agent's id, `provider/model` or a day. Empty for no team or no agent."),
  name: z.string().describe("A user's email address or an agent's name, while the engine knows it. Otherwise `key`."),
  deleted: z
    .boolean()
    .optional()
    .describe("Set for a deleted agent, whose `key` another row may have too, or an erased user."),
  ...usageTotalsSchema.shape,
});

export const usageReportSchema = z.object({
  group_by: groupingSchema,
  from: z.string(),
  to: z.string(),
  covers: z.enum(["everyone", "own"]).describe("`own` is the caller's calls, and all calls of the agents they manage."),
  rows: z.array(usageRowSchema).describe("Days in order, and anything else dearest first."),
  total: usageTotalsSchema,
});

export const budgetIdSchema = z.string().regex(/^\w[\w.@-]{0,127}$/, "Use up to 128 letters, digits and . _ @ -");

export const budgetFieldsSchema = z.strictObject({
  scope: budgetScopeSchema,
  usd: z.number().min(0).max(1e9).describe("Zero stops every call."),
  period: budgetPeriodSchema,
  notify: notifySchema(BUDGET_EVENTS).optional().describe("Who is told at 80% and at 100%. Only admins see it."),
});

export const budgetViewSchema = z.object({
  id: z.string(),
  ...budgetFieldsSchema.shape,
  spent_usd: z.number().describe("In this period. For `each_user`: the caller's, or for an admin that of `top_user`."),
  top_user: z.string().optional().describe("For `each_user`, to admins: who has spent most."),
  status: z.enum(["ok", "warning", "exhausted"]).describe("`warning` is from 80%."),
  resets_at: timestamp,
  warning: z.string().optional().describe("Why it may cover nobody, such as a name that the engine does not know."),
  notify_warnings: z.array(z.string()).optional().describe("After a save: what is unwise in `notify`."),
});

export const allowedModelsSchema = z.strictObject({
  models: z.array(allowedModelSchema).max(500).nullable().describe("Null allows every model, and an empty list none."),
});

export type Grouping = z.output<typeof groupingSchema>;
export type UsageQuery = z.output<typeof usageQuerySchema>;
export type UsageTotals = z.output<typeof usageTotalsSchema>;
export type UsageRow = z.output<typeof usageRowSchema>;
export type UsageReport = z.output<typeof usageReportSchema>;
export type BudgetFields = z.output<typeof budgetFieldsSchema>;
export type BudgetView = z.output<typeof budgetViewSchema>;
export type AllowedModelList = z.output<typeof allowedModelsSchema>;

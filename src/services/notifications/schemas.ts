import { z } from "zod";
import { NOTICE_FORMATS } from "../../domain/notify.ts";
import { DELIVERY_STATUSES } from "../../notifications/delivery.ts";

export const deliveryFilterSchema = z.object({
  agent_id: z.string().max(128).optional(),
  status: z.enum(DELIVERY_STATUSES).optional(),
});

export const deliveryViewSchema = z.object({
  id: z.string().describe("Every attempt sends it as `webhook-id`."),
  source: z.object({ type: z.string(), id: z.string() }).describe("Whose `notify` asked for it, such as an agent's."),
  type: z.string().describe("Such as `run.paused`."),
  title: z.string(),
  run_id: z.string().nullable(),
  url: z.string().describe("As `notify` has it, so with no secret's value."),
  format: z.enum(NOTICE_FORMATS),
  status: z.enum(DELIVERY_STATUSES),
  attempts: z.number(),
  http_status: z.number().nullable().describe("Of the latest attempt, as is `error`."),
  error: z.string().nullable(),
  created_at: z.string(),
  attempted_at: z.string().nullable(),
  next_attempt_at: z.string().nullable().describe("Null while it is being sent, and once it is delivered or failed."),
});

export type DeliveryFilter = z.output<typeof deliveryFilterSchema>;
export type DeliveryView = z.output<typeof deliveryViewSchema>;

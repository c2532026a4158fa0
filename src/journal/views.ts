// Runs and events as the API shows them.

import { z } from "zod";
import type { EventType, RunEvent } from "../domain/events.ts";
import { actorSchema, outputSchema, usageSchema } from "../domain/views.ts";
import { positionOf } from "./entry.ts";
import { bindingId, type Progress, type RunRecord } from "./records.ts";

export const runViewSchema = z.object({
  run_id: z.string(),
  turn_id: z.string().describe("The same for every run of one turn."),
  continued_by: z.string().nullable().describe("The run that carried the turn on, by a resume or a `continue`."),
  waiting: z.boolean().describe("It has paused, and nobody has answered yet."),
  cancelled_by: actorSchema.nullable(),
  owner_subject: z.string(),
  agent_id: z.string(),
  agent_version: z.number().describe("The one that it ran. 0 for an evaluation of what is not saved."),
  config_override: z
    .record(z.string(), z.unknown())
    .optional()
    .describe("The one that it ran with. Lists leave it out."),
  conversation_id: z.string(),
  binding_id: z.string(),
  harness_id: z.string(),
  profile_id: z.string().nullable(),
  provider_session_id: z.null().describe("Always null. A provider's session id is never shown to a client."),
  status: z.enum(["queued", "running", "completed", "failed", "cancelled", "paused"]),
  last_sequence: z.number(),
  client_request_id: z.string().nullable(),
  error_code: z.string().nullable(),
  traceparent: z.string().nullable(),
  cancellation_requested: z.boolean(),
  usage: usageSchema.nullable().describe("Of every model call, subagents' included, once the run has ended."),
  output: outputSchema.describe("The answer's value, if it had to fit an `output_schema`. Lists leave it out."),
  created_at: z.string(),
  updated_at: z.string(),
});

export const admittedRunSchema = runViewSchema.extend({
  steered: z.literal(true).optional().describe("The message has joined this run, which was already at work."),
});

const EVENT_TYPES: { [Type in EventType]: Type } = {
  "run.started": "run.started",
  "content.delta": "content.delta",
  "reasoning.delta": "reasoning.delta",
  "usage.updated": "usage.updated",
  "model.retrying": "model.retrying",
  "request.completed": "request.completed",
  "tool.started": "tool.started",
  "tool.detailed": "tool.detailed",
  "tool.completed": "tool.completed",
  "steering.received": "steering.received",
  "steering.read": "steering.read",
  "setup.started": "setup.started",
  "setup.output": "setup.output",
  "setup.ended": "setup.ended",
  warning: "warning",
  "interrupt.requested": "interrupt.requested",
  "run.completed": "run.completed",
  "run.paused": "run.paused",
  "run.cancelled": "run.cancelled",
  "run.failed": "run.failed",
};

export const eventViewSchema = z.object({
  run_id: z.string(),
  sequence: z.number(),
  event_type: z.enum(EVENT_TYPES),
  data: z.custom<RunEvent["data"]>().meta({ type: "object", description: "Its fields depend on `event_type`." }),
  created_at: z.string(),
});

export type RunView = z.output<typeof runViewSchema>;
export type AdmittedRun = z.output<typeof admittedRunSchema>;
export type EventView = z.output<typeof eventViewSchema>;

export function viewRun(record: RunRecord, { lastSequence, ended }: Progress): RunView {
  return {
    run_id: record.run_id,
    turn_id: (record.turn_id ?? record.run_id).replace(/^run-/, "turn-"),
    continued_by: record.continued_by ?? null,
    waiting: ended?.status === "paused" && !record.superseded,
    cancelled_by: ended?.cancelled_by ?? null,
    owner_subject: record.owner_subject,
    agent_id: record.agent_id,
    agent_version: record.agent_version,
    conversation_id: record.conversation_id,
    binding_id: bindingId(positionOf(record._id).key, record.epoch),
    harness_id: record.harness_id,
    profile_id: record.profile_id ?? null,
    provider_session_id: null,
    status: ended?.status ?? (lastSequence > 0 ? "running" : "queued"),
    last_sequence: lastSequence,
    client_request_id: record.client_request_id ?? null,
    error_code: ended?.error_code ?? null,
    traceparent: record.traceparent ?? null,
    cancellation_requested: Boolean(record.cancel_requested) || ended?.status === "cancelled",
    usage: ended?.usage ?? null,
    created_at: record.created_at.toISOString(),
    updated_at: (record.updated_at ?? record.created_at).toISOString(),
  };
}

export function viewEvent(runId: string, { sequence, type, data, at }: RunEvent): EventView {
  return { run_id: runId, sequence, event_type: type, data, created_at: new Date(at).toISOString() };
}

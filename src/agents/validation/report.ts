// What validation answers. The console imports only types from this file.
import { z } from "zod";
import { certificationSchema, levelSchema } from "../../harnesses/catalog.ts";

const stepId = z.enum(["basic", "instructions", "tools", "skills", "advanced"]);

const fix = z
  .object({
    id: z.string(),
    field_path: z.string(),
    path: z.array(z.union([z.string(), z.number()])).describe("`field_path` in parts, since a key may hold a dot."),
    operation: z.enum(["remove", "replace"]),
    value: z.unknown().optional(),
    description: z.string(),
    requires_confirmation: z.boolean(),
  })
  .describe("A change to a draft, as data.");

const issue = z.object({
  code: z.string(),
  field_path: z.string(),
  step_id: stepId,
  message: z.string(),
  fix_id: z.string().optional().describe("The entry of `allowed_fixes` that removes it."),
});

const capabilityUse = z.object({
  name: z.string(),
  required: z.boolean().describe("Whether this draft uses it."),
  level: levelSchema,
  field_path: z.string(),
  step_id: stepId,
  severity: z.enum(["info", "error"]),
  constraints: z.record(z.string(), z.unknown()),
  message: z.string(),
});

const conversationImpact = z.object({
  has_existing_bindings: z.boolean(),
  existing_policy: z.enum(["pin", "new_conversation", "certified_transfer"]),
  new_conversations_use_selected_harness: z.boolean(),
  certified_transfer_paths: z.array(z.object({ from: z.string(), to: z.string() })),
});

export const reportSchema = z.object({
  request_id: z.string(),
  valid: z.boolean(),
  harness_id: z.string().nullable().describe("Null if the draft's `harness` cannot be read."),
  certification: certificationSchema,
  catalog_revision: z.string(),
  config_fingerprint: z.string(),
  capabilities: z.array(capabilityUse),
  resolved_model: z
    .object({ provider: z.string(), id: z.string() })
    .nullable()
    .describe("The model that the draft would run on, with its blanks filled. Null if it cannot be called."),
  errors: z.array(issue),
  warnings: z.array(issue),
  allowed_fixes: z.array(fix),
  conversation_impact: conversationImpact,
});

export type StepId = z.output<typeof stepId>;
export type Fix = z.output<typeof fix>;
export type FieldPath = Fix["path"];
export type Issue = z.output<typeof issue>;
export type CapabilityUse = z.output<typeof capabilityUse>;
export type ConversationImpact = z.output<typeof conversationImpact>;
export type Report = z.output<typeof reportSchema>;

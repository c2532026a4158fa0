// A blueprint is the format in which CAIPE's runs API reads and saves an agent. Unknown keys are refused at any depth.
import { z } from "zod";
import { agentIdSchema, limitsSchema, memoryPolicySchema, workspaceSchema } from "../../../domain/agent.ts";
import { HARNESS_ID } from "../../../harnesses/definition.ts";

const nullable = <Schema extends z.ZodType>(schema: Schema): z.ZodDefault<z.ZodNullable<Schema>> =>
  schema.nullable().default(null);
const retentionProfile = z.string().max(64).default("standard");

const { retention_policy: _retention, consolidation: _consolidation, ...memoryFields } = memoryPolicySchema.shape;
const limitFields = limitsSchema.shape;
const contextSources = z.array(z.string()).max(32);

const groups = {
  model: z.strictObject({
    policy: z.enum(["harness_default", "configured"]).default("harness_default"),
    id: nullable(z.string().max(256)),
    provider: nullable(z.string().max(64)),
  }),
  tools: z.strictObject({
    bindings: z
      .array(z.strictObject({ tool_id: z.string().min(1).max(256), revision: nullable(z.int().min(1)) }))
      .max(256)
      .default([]),
    approval_policy: z.enum(["never", "sensitive_only", "always"]).default("sensitive_only"),
  }),
  thread: z.strictObject({
    persistence: z.enum(["durable", "ephemeral"]).default("durable"),
    retention_profile: retentionProfile,
    clear_policy: z.literal("new_epoch").default("new_epoch"),
  }),
  workspace: z.strictObject({
    persistence: workspaceSchema.shape.persistence,
    sandbox_profile: nullable(z.string().max(64)),
  }),
  streaming: z.strictObject({
    protocol: z.literal("canonical").default("canonical"),
    replay: z.enum(["required", "best_effort"]).default("required"),
  }),
  delegation: z.strictObject({
    agents: z.array(z.string()).max(32).default([]),
    max_depth: z.int().min(0).max(8).default(1),
    max_parallel: z.int().min(1).max(16).default(1),
  }),
};

/** What a blueprint said that an agent has no field for. It is stored as `blueprint`, to be shown again. */
export const blueprintNotesSchema = z.object({ ...groups, context_sources: contextSources }).partial();

export const blueprintSchema = z.strictObject({
  id: agentIdSchema,
  name: z.string().min(1).max(128),
  description: z.string().max(2000).default(""),
  harness: z.strictObject({
    id: z.string().regex(HARNESS_ID),
    profile_id: agentIdSchema.max(64),
    options: z.record(z.string(), z.unknown()).default({}),
  }),
  prompt: z.strictObject({
    system: z.string().min(1).max(200_000),
    variables: z.record(z.string(), z.string()).default({}),
    context_sources: contextSources.default([]),
  }),
  model: groups.model.prefault({}),
  tools: groups.tools.prefault({}),
  thread: groups.thread.prefault({}),
  memory: z
    .strictObject({
      ...memoryFields,
      read_scopes: memoryFields.read_scopes.unwrap().max(3).default(["user"]),
      kinds: memoryFields.kinds.unwrap().max(3).default(["semantic"]),
      retention_profile: retentionProfile,
    })
    .prefault({}),
  workspace: groups.workspace.prefault({}),
  streaming: groups.streaming.prefault({}),
  delegation: groups.delegation.prefault({}),
  limits: z
    .strictObject({
      max_run_seconds: limitFields.max_run_seconds.default(900),
      max_tool_calls: limitFields.max_tool_calls.default(50),
    })
    .prefault({}),
});

export type BlueprintNotes = z.output<typeof blueprintNotesSchema>;
export type Blueprint = z.output<typeof blueprintSchema>;

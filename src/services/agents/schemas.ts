// Agents as clients see them.
import { z } from "zod";
import { reportSchema } from "../../agents/validation/report.ts";
import { agentFieldsSchema, agentSchema } from "../../domain/agent.ts";
import { timestamp } from "../../domain/timestamp.ts";
import { pagingSchema } from "../paging.ts";

const { shape } = agentSchema;

export const visibilitySchema = shape.visibility.unwrap();

const annotations = {
  created_at: timestamp.optional(),
  updated_at: timestamp.optional(),
  execution_harness_id: z.string().describe("`harness.id`, except that `deepagents` is `dynamic_agents` here."),
  warnings: reportSchema.shape.warnings.optional().describe("Only in the answer to a save, and only if there are any."),
  permissions: z.object({
    can_manage: z.boolean(),
    can_write: z.boolean(),
    can_discover: z.boolean(),
    can_schedule: z.boolean(),
    can_automate: z.boolean(),
  }),
};

const validAgent = agentSchema
  .omit({ harness_references: true, harness_bindings: true, harness_reuses_id: true, harness_rollout: true })
  .extend(annotations);

export const agentViewSchema = z.union([
  validAgent.loose().describe("It also has any field that another program stored in it."),
  z.looseObject({ _id: shape._id, ...annotations }).describe("A stored agent that is invalid, shown for repair."),
]);

export const agentVersionSchema = z.object({
  version: z.int(),
  created_at: timestamp,
  created_by: z.string().nullable().describe("A subject. Null if another program made the version."),
  created_by_name: z.string().nullable().describe("Their name or email, if it is known."),
  staged: z.boolean().describe("It was saved without going live."),
  config: agentFieldsSchema.partial().loose(),
});

export const agentLabelSchema = z.object({
  id: z.string(),
  name: z.string(),
  harness_id: z.string().describe("`dynamic_agents` stands for `deepagents`."),
  harness_name: z.string(),
  ui: shape.ui,
});

const pickerAgent = agentLabelSchema.extend({ description: z.string() });

export const pickerSchema = pagingSchema.omit({ has_more: true }).extend({ agents: z.array(pickerAgent) });

export const availableSubagentsSchema = z.object({
  agents: z.array(
    z.object({ id: z.string(), name: z.string(), description: z.string(), visibility: visibilitySchema }),
  ),
});

export const dependencySchema = z.object({
  type: z.enum(["mcp_server", "skill", "llm_model", "agent"]),
  id: z.string().min(1).max(1024),
});

export const dependantsSchema = z.object({
  agents: z.array(z.object({ id: z.string(), name: z.string() })).describe("By name."),
  hidden: z.int().describe("How many more use it, which the caller may not read."),
});

export type Dependency = z.output<typeof dependencySchema>;
export type Dependants = z.output<typeof dependantsSchema>;
export type Visibility = z.output<typeof visibilitySchema>;
export type AgentView = z.output<typeof validAgent>;
export type AgentVersion = z.output<typeof agentVersionSchema>;
export type AgentLabel = z.output<typeof agentLabelSchema>;
export type PickerAgent = z.output<typeof pickerAgent>;
export type Picker = z.output<typeof pickerSchema>;
export type AvailableSubagents = z.output<typeof availableSubagentsSchema>;

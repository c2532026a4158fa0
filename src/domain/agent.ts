// The agent's schema. Each field is declared here once: saves, files and the API's answers derive theirs from it.

import { z } from "zod";
import { approversSchema } from "./approvers.ts";
import { isCoding } from "./coding.ts";
import { boundReferenceSchema } from "./incarnation.ts";
import type { JsonObject } from "./messages.ts";
import { networkSchema } from "./network.ts";
import { AGENT_NOTICES, notifySchema } from "./notify.ts";
import { commandSchema, PROGRAM, programSchema } from "./program.ts";
import { repositorySchema } from "./repository.ts";
import { rolloutSchema } from "./rollout.ts";
import { bindingSchema } from "./secrets.ts";
import { triggerSchema } from "./triggers.ts";

export const DEFAULT_HARNESS = "deepagents";
export const DECISIONS = ["approve", "edit", "reject"] as const;
export type DecisionKind = (typeof DECISIONS)[number];

/** The fields that a request's `config_override` may set. */
export const OVERRIDABLE = [
  "system_prompt",
  "allowed_tools",
  "model",
  "builtin_tools",
  "interrupt_on",
  "subagents",
  "skills",
  "features",
  "backend",
] as const;

export const HIGHEST_LIMITS = { max_run_seconds: 28_800, max_tool_calls: 1000 };

/** Who may use and edit an agent belongs to no version: going back must not let in a team that was shut out since. */
export const SHARING_FIELDS: readonly string[] = ["visibility", "owner_team_slug", "shared_with_teams"];

export const agentIdSchema = z
  .string()
  .min(1)
  .max(128)
  .regex(/^[A-Za-z0-9_.-]+$/);

const jsonObject = z.record(z.string(), z.unknown());
/** Other writers of these documents store null for a value that is not set. */
const optional = <Schema extends z.ZodType>(schema: Schema): z.ZodOptional<z.ZodType<z.output<Schema> | undefined>> =>
  schema
    .nullable()
    .transform((value) => value ?? undefined)
    .optional();

export const harnessSelectionSchema = z.object({
  id: z.string(),
  contract_version: z.int().default(1),
  conversation_policy: z.enum(["pin", "new_conversation", "certified_transfer"]).default("pin"),
  profile_id: optional(z.string()),
  options: jsonObject.default({}),
});

export const memoryPolicySchema = z.object({
  enabled: z.boolean().default(false),
  read_scopes: z.array(z.enum(["user", "agent", "organization"])).default(["user"]),
  write_scope: z.enum(["user", "agent"]).default("user"),
  write_policy: z.enum(["disabled", "automatic_scoped", "approval_for_sensitive"]).default("approval_for_sensitive"),
  kinds: z.array(z.enum(["semantic", "episodic_reference", "procedural"])).default(["semantic"]),
  retrieval: z.enum(["startup_bounded", "on_demand"]).default("on_demand"),
  max_results: z.int().min(1).max(50).default(10),
  retention_policy: z.string().default("standard"),
  consolidation: z.literal("disabled").default("disabled"),
});

export const workspaceSchema = z.object({
  persistence: z
    .enum(["none", "run", "thread"])
    .default("none")
    .describe("How long the sandbox's workspace and `$HOME` last: one turn (`run`), or the conversation (`thread`)."),
  sandbox_profile: optional(z.string().max(64)).describe("The sandbox profile that its harness must be running in."),
  network: optional(networkSchema).describe("The only hosts that its sandbox may reach, over HTTP and HTTPS."),
  repository: optional(repositorySchema).describe(
    "For a coding harness: what each conversation's workspace is a clone of.",
  ),
  setup: optional(commandSchema).describe(
    "For a coding harness: run in the clone, once for each commit. Its result is kept.",
  ),
});

export const limitsSchema = z.object({
  max_run_seconds: z.int().min(1).max(HIGHEST_LIMITS.max_run_seconds),
  max_tool_calls: z.int().min(0).max(HIGHEST_LIMITS.max_tool_calls),
  max_run_tokens: z.int().min(1),
});

const gateSchema = z.union([
  z.boolean(),
  z.object({ allowed_decisions: z.array(z.enum(DECISIONS)).default([...DECISIONS]) }),
]);

const middlewareSchema = z.object({
  type: z.string(),
  enabled: z.boolean().default(true),
  params: jsonObject.default({}),
});

const backendSchema = z.object({
  type: optional(z.enum(["store", "state", "sandbox"])),
  config: optional(
    z.object({
      fs_namespace: optional(z.tuple([z.string(), z.string(), z.string()])),
      fs_ttl_seconds: optional(z.int().min(0)),
      checkpoint_collection: optional(z.string()),
      checkpoint_ttl: optional(z.int().min(0)),
    }),
  ),
});

/** What an agent's author sets, in the order that a file shows it. */
export const agentFieldsSchema = z.object({
  name: z.string(),
  description: z.string().default(""),
  system_prompt: z.string().describe("A Jinja template."),
  prompt_variables: z.record(z.string(), z.string()).optional().describe("Each replaces its {{name}} in the prompt."),
  output_schema: jsonObject.optional().describe("A JSON Schema. The answer is JSON that fits it."),
  model: z.object({ id: z.string(), provider: z.string() }).describe("A blank means the deployment's default."),
  harness: harnessSelectionSchema.prefault({ id: DEFAULT_HARNESS }).describe("What runs its loop."),
  program: programSchema.optional().describe("A team's own code, which runs in a sandbox in place of a harness."),
  builtin_tools: jsonObject.optional(),
  allowed_tools: z
    .record(z.string(), z.union([z.boolean(), z.array(z.string())]))
    .default({})
    .describe("By MCP server id: true for all of its tools, or a list of them."),
  client_tools: z.boolean().optional().describe("Whether a request may offer tools that its client runs."),
  interrupt_on: z
    .record(z.string(), z.record(z.string(), gateSchema))
    .default({})
    .describe("By MCP server id, `builtin` or `program`, then by tool or `*`: what needs approval."),
  approval_policy: z
    .enum(["rules_only", "sensitive_only", "never"])
    .default("rules_only")
    .describe(
      "Besides `interrupt_on`: `sensitive_only` also asks before tools marked as destructive, and `never` does not ask before `execute`.",
    ),
  approvers: approversSchema
    .optional()
    .describe("Who decides on the calls that wait, in place of the conversation's users."),
  notify: notifySchema(AGENT_NOTICES).optional().describe("Who is told when one of its runs pauses or ends."),
  subagents: z.array(z.object({ agent_id: z.string(), name: z.string(), description: z.string() })).default([]),
  skills: z.array(z.string()).default([]),
  memory: memoryPolicySchema.optional(),
  limits: limitsSchema.partial().optional(),
  features: z.object({ middleware: z.array(middlewareSchema).default([]) }).optional(),
  backend: backendSchema.optional(),
  workspace: workspaceSchema.prefault({}).describe("Gives it the tool `execute`, in an isolated sandbox."),
  triggers: z.array(triggerSchema).optional().describe("Schedules and webhooks that start its turns."),
  on_crash: z
    .enum(["fail", "continue"])
    .optional()
    .describe("`continue`: the engine carries on a turn whose replica died, as it does every triggered turn."),
  require_cases: z
    .boolean()
    .optional()
    .describe("A change goes live only once the agent's stored cases have passed on it."),
  overridable: z
    .array(z.enum(OVERRIDABLE))
    .optional()
    .describe(
      "The fields that a request's `config_override` may set. By default all of these, and none if it is empty.",
    ),
  datasource_ids: z.array(z.string()).optional(),
  rag_collection_ids: z.array(z.string()).optional(),
  enabled: z.boolean().default(true),
  visibility: z.enum(["private", "team", "global"]).default("private"),
  owner_team_slug: z.string().optional(),
  shared_with_teams: z.array(z.string()).default([]),
  ui: jsonObject.optional(),
});

/** An agent as it is stored. Other writers of a shared database may edit it at any time. */
export const agentSchema = z.object({
  _id: z.string(),
  ...agentFieldsSchema.shape,
  owner_id: z.string(),
  owner_subject: z.string().optional(),
  is_system: z.boolean().default(false),
  config_driven: z.boolean().default(false),
  /** Rises with each save through the engine. */
  version: z.int().default(1),
  created_at: z.coerce.date().optional(),
  updated_at: z.coerce.date().optional(),
  /** Set by each save through the engine, and not shown to clients. */
  harness_references: z.array(boundReferenceSchema).optional(),
  /** Its secrets, and the hosts that an admin listed. Set by each save through the engine, and not shown to clients. */
  harness_bindings: z.array(bindingSchema).optional(),
  /** The engine created it, and knew that a deleted agent had had its id. Not shown to clients. */
  harness_reuses_id: z.boolean().optional(),
  /** No part of any version. Ask `activeRollout`, since it may have ended. */
  harness_rollout: rolloutSchema.optional(),
});

export type Agent = z.output<typeof agentSchema>;
export type HarnessSelection = Agent["harness"];

/** Earlier releases, other writers of the database and their clients have other names for some of an agent's fields. */
export interface AgentDialect {
  /** A stored agent under the schema's field names, without its nulls. */
  read(document: object): JsonObject;
  /** A stored agent with the fields of a save laid over it. A field that is set under either name takes effect. */
  merge(stored: JsonObject, fields: JsonObject): JsonObject;
  /** Fields that a save may also set. The engine stores them and does not read them. */
  carried: Record<string, z.ZodType>;
}

/** A program or a coding harness has its own prompts, so its agent need not name a prompt or a model. */
export function withProgramDefaults<Fields extends { program?: unknown; harness?: unknown }>(fields: Fields): Fields {
  if (!fields.program) {
    return isCoding(fields as object) ? { system_prompt: "", model: { id: "", provider: "" }, ...fields } : fields;
  }
  const harness = (fields.harness ?? { id: DEFAULT_HARNESS }) as { id?: unknown };
  return {
    system_prompt: "",
    model: { id: "", provider: "" },
    ...fields,
    harness: harness.id === DEFAULT_HARNESS ? { ...harness, id: PROGRAM } : harness,
  };
}

/** A null stands for a field that is not set. */
export function setFieldsOf(document: object): JsonObject {
  return Object.fromEntries(Object.entries(document).filter(([, value]) => value != null));
}

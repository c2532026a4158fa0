// Models, MCP servers and skills as clients see them.
import { z } from "zod";
import { timestamp } from "../../domain/timestamp.ts";
import { mcpServerSchema } from "../../tools/mcp/server.ts";
import { visibilitySchema } from "../agents/schemas.ts";

/** What every registered item has. */
const entrySchema = z.object({
  _id: z.string(),
  config_driven: z.boolean().optional().describe("It comes with the deployment, and cannot be changed here."),
  version: z.int(),
  created_at: timestamp.optional(),
  updated_at: timestamp.optional(),
});

const model = z.object({ model_id: z.string(), name: z.string(), provider: z.string(), description: z.string() });

export const modelViewSchema = entrySchema.extend({
  ...model.shape,
  permissions: z.object({ can_manage: z.boolean() }),
});

export const modelOptionSchema = model.extend({
  source: z
    .enum(["registered", "settings", "agent"])
    .describe("`settings`: a configured provider's own model. `agent`: only the agent names it."),
  configured: z.boolean().describe("Whether the deployment has what it needs to call it."),
  compatible: z.boolean().optional().describe("With `harness_id`: whether that harness takes it."),
});

const hidden = z
  .record(z.string(), z.string())
  .optional()
  .describe("A value that is not just a reference to a secret reads as `********`. Sending that back keeps it.");

const serverFields = z.object({
  name: z.string(),
  description: z.string().optional(),
  transport: mcpServerSchema.shape.transport,
  endpoint: z.string().optional().describe("Those who cannot manage the server see only its origin."),
  command: z.string().optional(),
  args: z.array(z.string()).optional(),
  cwd: z.string().optional().describe("The folder that `command` runs in."),
  env: hidden,
  headers: hidden,
  credential_sources: mcpServerSchema.shape.credential_sources,
  oauth: mcpServerSchema.shape.oauth.nullable(),
  require_approval: mcpServerSchema.shape.require_approval,
  notify: mcpServerSchema.shape.notify,
  enabled: z.boolean().optional(),
  owner_team_slug: z.string().nullish(),
  visibility: visibilitySchema.optional().describe("`global`, which only admins set, opens it to everyone."),
});

export const serverViewSchema = entrySchema.extend({
  ...serverFields.shape,
  warnings: z
    .array(z.string())
    .optional()
    .describe("Only in the answer to a save: what is amiss with its secrets, approvers or notifications."),
  missing_variables: z
    .array(z.string())
    .optional()
    .describe("For those who manage it: the variables that it needs, and that the engine lacks or may not give it."),
  credential_faults: z
    .array(z.string())
    .optional()
    .describe("For those who manage it: why each credential source that is never sent is not."),
  permissions: z.object({ can_manage: z.boolean(), can_invoke: z.boolean(), can_discover: z.boolean() }),
});

export const probeSchema = z.object({
  server_id: z.string(),
  success: z.boolean(),
  tools: z.array(z.object({ name: z.string(), namespaced_name: z.string(), description: z.string() })).nullable(),
  error: z.string().nullable(),
  needs_connection: z.boolean().optional().describe("It will answer once the caller has connected their account."),
  output: z.string().optional().describe("For admins: the last that a crashed command wrote to standard error."),
  unusable_tools: z.array(z.object({ name: z.string(), reason: z.string() })).optional(),
});

const skillFields = z.object({
  name: z.string(),
  description: z.string().optional(),
  skill_content: z.string().optional().describe("Markdown. A list leaves out this and the files."),
  ancillary_files: z.record(z.string(), z.string()).optional().describe("Text, by relative path."),
  binary_files: z
    .array(
      z
        .object({ path: z.string(), base64: z.string(), size: z.int(), sha256: z.string() })
        .partial()
        .required({ path: true }),
    )
    .optional()
    .describe("A new one is sent as `base64`. It reads back with `size` and `sha256`, and sending that back keeps it."),
  imported_from: z
    .string()
    .optional()
    .describe("A digest of the folder that `skills import` took it from, and may replace it from."),
  visibility: visibilitySchema.optional(),
  owner_team_slug: z.string().nullish(),
  shared_with_teams: z.array(z.string()).optional(),
});

export const skillViewSchema = entrySchema.extend({
  id: z.string().describe("What an agent's `skills` names it by."),
  ...skillFields.shape,
  is_system: z.boolean().optional(),
  permissions: z.object({ can_manage: z.boolean(), is_owner: z.boolean() }),
});

export type EntryView = z.output<typeof entrySchema>;
/** Existing clients expect `true` for a model, where other deletes answer with the id. */
export const modelDeletedSchema = z.object({ deleted: z.literal(true) });

export type ModelDeleted = z.output<typeof modelDeletedSchema>;
export type ModelView = z.output<typeof modelViewSchema>;
export type ModelOption = z.output<typeof modelOptionSchema>;
export type ServerView = z.output<typeof serverViewSchema>;
export type Probe = z.output<typeof probeSchema>;
export type SkillView = z.output<typeof skillViewSchema>;

/** Only admins add one. `model_id` cannot be changed afterwards. Two providers may each have the same one. */
export type ModelFields = Omit<z.output<typeof model>, "description"> & { description?: string };
/** Only admins set a command, credentials, or an endpoint that is not public. `_id` is `id` with `mcp-` before it. */
export type ServerFields = z.output<typeof serverFields> & { id: string };
export type SkillFields = z.output<typeof skillFields>;

// Harnesses as clients are shown them. None of this holds a secret or a raw error.
import { z } from "zod";
import { CAPABILITY_NAMES, declaredCapabilitiesSchema, LEVELS } from "./capabilities.ts";

const jsonObject = z.custom<object>().meta({ type: "object" });
const availability = z.enum(["available", "disabled", "dependency_missing", "misconfigured", "unhealthy"]);

export const certificationSchema = z.enum(["certified", "experimental", "blocked"]);
export const levelSchema = z.enum(LEVELS);

export const capabilitiesSchema = z.record(
  z.enum(CAPABILITY_NAMES),
  z.object({ level: levelSchema, explanation: z.string(), constraints: z.record(z.string(), z.unknown()) }),
);

const descriptorSchema = z.object({
  id: z.string(),
  display_name: z.string(),
  description: z.string(),
  adapter_version: z.string(),
  sdk_versions: z.record(z.string(), z.string().nullable()),
  contract_version: z.number(),
  contract_versions: z.array(z.number()),
  execution_mode: z.enum(["in_process", "provider_managed", "sandbox_pod", "sandbox_process", "child_process"]),
  sandbox_profile: z.string().nullable(),
  enabled: z.boolean(),
  availability,
  certification: certificationSchema,
  evidence_id: z.string().nullable(),
  operator_action: z.string().nullable(),
  model_providers: z
    .array(z.string())
    .nullable()
    .describe("Null means any provider. Empty means that it calls a model of its own, and ignores the agent's."),
  configuration_schema: jsonObject,
  options_schema: jsonObject,
  ui_schema: jsonObject,
  profiles: z.array(
    z.object({
      id: z.string(),
      harness_id: z.string(),
      display_name: z.string(),
      description: z.string(),
      available: z.boolean(),
      capabilities: declaredCapabilitiesSchema,
    }),
  ),
  capabilities: capabilitiesSchema,
});

export const catalogSchema = z.object({
  contract_version: z.number(),
  catalog_revision: z.string().describe("Changes whenever anything in `harnesses` does."),
  harnesses: z.array(descriptorSchema),
});

export const healthReportSchema = z.object({
  id: z.string(),
  availability,
  certification: certificationSchema,
  operator_action: z.string().nullable(),
  checked_at: z.string(),
  checks: z.array(z.object({ name: z.string(), status: z.enum(["pass", "fail", "skipped"]) })),
  capacity: z.object({ active: z.number(), limit: z.number(), pending_initializations: z.number() }),
});

export type Availability = z.output<typeof availability>;
export type Certification = z.output<typeof certificationSchema>;
export type Descriptor = z.output<typeof descriptorSchema>;
export type Catalog = z.output<typeof catalogSchema>;
export type HealthReport = z.output<typeof healthReportSchema>;

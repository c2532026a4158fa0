import { z } from "zod";
import { flag, integer, json } from "./fields.ts";

/** From the strictest to the loosest. */
export const WRITE_POLICIES = ["disabled", "approval_for_sensitive", "automatic_scoped"] as const;

export const memorySettings = {
  HARNESS_ENGINE_MEMORY_WRITE_POLICY: z
    .enum(WRITE_POLICIES)
    .default("automatic_scoped")
    .describe("The loosest memory `write_policy` that an agent gets, whatever it asks for."),
  HARNESS_ENGINE_MEMORY_SHARED_LEARNING: flag
    .default(false)
    .describe("Allows writes to the `agent` scope of memory, which all of an agent's users share."),
  HARNESS_ENGINE_MEMORY_RETENTION_DAYS: json(z.record(z.string(), z.number().positive().max(36_500).nullable()))
    .default({})
    .transform(
      (policies): ReadonlyMap<string, number | null> => new Map(Object.entries({ standard: null, ...policies })),
    )
    .describe("JSON map of retention policies to days after the last write. `null`, as for `standard`, is for ever."),
  HARNESS_ENGINE_MEMORY_MAX_RECORDS: integer(1, 100_000)
    .default(10_000)
    .describe("Memories that one user has with one agent, and likewise in each shared scope."),
};

// A harness without its code, as a worker tells the engine of it.
import { z } from "zod";
import { CAPABILITY_KEYS } from "../harnesses/capabilities.ts";
import { defineHarness, type Harness } from "../harnesses/contract.ts";

const capabilities = z.partialRecord(
  z.enum(CAPABILITY_KEYS),
  z.object({
    level: z.enum(["native", "emulated", "unsupported", "unavailable"]),
    explanation: z.string().optional(),
    constraints: z.record(z.string(), z.unknown()).optional(),
  }),
);

const profile = z.object({ display_name: z.string(), description: z.string(), model: z.string(), capabilities });

const descriptionSchema = z.object({
  id: z.string(),
  displayName: z.string(),
  description: z.string(),
  version: z.string(),
  contractVersions: z.array(z.int()),
  packages: z.array(z.string().regex(/^(@[\w.-]+\/)?\w[\w.-]*$/)),
  providers: z.array(z.string()).optional(),
  defaultLimit: z.int().min(1).optional(),
  options: z.record(z.string(), z.unknown()),
  profiles: z.record(z.string(), profile.partial()),
  capabilities,
});

export function describeHarness(harness: Harness): unknown {
  return descriptionSchema.parse({ ...harness, options: z.toJSONSchema(harness.options, { io: "input" }) });
}

export function harnessFrom(description: unknown): Harness {
  const { options, ...described } = descriptionSchema.parse(description);
  return defineHarness({
    ...described,
    options: z.fromJSONSchema(options) as z.ZodObject,
    drive: () => Promise.reject(new Error("This harness runs only in a worker")),
  });
}

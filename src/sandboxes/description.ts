// A harness without its code, as a worker tells the engine of it.
import { z } from "zod";
import { defineHarness, type Harness } from "../harnesses/contract.ts";
import { declarationSchema } from "../harnesses/definition.ts";

const descriptionSchema = declarationSchema.extend({ options: z.record(z.string(), z.unknown()) });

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

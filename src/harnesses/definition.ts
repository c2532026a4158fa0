// What a harness's definition must look like. Most are written in JavaScript, where no compiler has checked them.
import { z } from "zod";
import { declaredCapabilitiesSchema as capabilities } from "./capabilities.ts";

const profile = z.object({ display_name: z.string(), description: z.string(), model: z.string(), capabilities });

export const HARNESS_ID = /^[a-z][a-z0-9_]{1,63}$/;

/** The part that is plain data. */
export const declarationSchema = z.object({
  id: z.string().regex(HARNESS_ID),
  displayName: z.string().min(1).max(128),
  description: z.string().max(2000),
  version: z.string().min(1).max(64),
  contractVersions: z.array(z.int()).optional(),
  packages: z.array(z.string().regex(/^(@[\w.-]+\/)?\w[\w.-]*$/)).optional(),
  providers: z.array(z.string()).optional(),
  defaultLimit: z.int().min(1).optional(),
  profiles: z.record(z.string(), profile.partial()).optional(),
  capabilities: capabilities.optional(),
});

export const definitionSchema = declarationSchema.extend({
  // Only the object's fields are kept, so a refinement of the whole would be lost without a word.
  options: z
    .instanceof(z.ZodObject, { error: "Expected a Zod 4 object" })
    .refine(({ def }) => !def.checks?.length, "A rule across several options belongs in `check`")
    .optional(),
  drive: z.function(),
});

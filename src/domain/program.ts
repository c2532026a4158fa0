// A team's own code, as an agent names it.
import { z } from "zod";
import { codeIdSchema } from "./program-code.ts";

/** The harness of an agent that has a `program`, and the key under which `interrupt_on` names a program's own tools. */
export const PROGRAM = "program";

export const commandSchema = z
  .string()
  .max(30_000)
  .regex(/\S/, "Must not be blank")
  .regex(/^[^\0]*$/, "Must not hold a NUL character");

export const programSchema = z.object({
  command: commandSchema.describe(
    "Run with `sh` for each turn. It reads JSON on standard input, and prints the answer.",
  ),
  code: codeIdSchema.optional().describe("The id of its uploaded files."),
  setup: commandSchema.optional().describe("Run once for each content of the folder. Its result is kept."),
  models: z
    .record(z.string(), z.union([z.string(), z.object({ provider: z.string(), id: z.string() })]))
    .optional()
    .describe("By the name that the program asks for: the model that answers. Any other name gets the agent's."),
  provider_tools: z
    .array(z.string())
    .optional()
    .describe("The types of tool that the provider may run itself, such as `web_search`. Others are removed."),
});

export type Program = z.output<typeof programSchema>;

// The fields of a request that every protocol reads the same way.
import { z } from "zod";
import type { TurnOptions } from "../domain/turn.ts";
import { outputSchemaField } from "../tools/schemas/output.ts";

const MAX_MESSAGE_CHARACTERS = 1_000_000;

export const messageSchema = z.string().max(MAX_MESSAGE_CHARACTERS);
export const contextSchema = z.string().max(500_000).nullish();

export const turnFields = z.object({
  context: contextSchema,
  client_context: z.looseObject({ source: z.string() }).nullish(),
  config_override: z.record(z.string(), z.unknown()).nullish(),
  agent_version: z.int().min(1).nullish().describe("Runs this version. Only for those who may edit the agent."),
  output_schema: outputSchemaField.nullish(),
});

export function turnOptionsOf(body: z.output<typeof turnFields>): TurnOptions {
  return {
    context: body.context ?? undefined,
    clientContext: body.client_context ?? undefined,
    agentVersion: body.agent_version ?? undefined,
    override: body.config_override ?? undefined,
    output: body.output_schema ? { schema: body.output_schema } : undefined,
  };
}

// The engine's own tools are each defined once, and serve every agent: a call's context says whose it is.

import { z } from "zod";
import { ExactNumber } from "../common/exact-json.ts";
import { mapValues } from "../common/map-values.ts";
import type { JsonObject, ToolResult } from "../domain/messages.ts";
import { type CallContext, type Tool, toolFailure } from "../domain/tool.ts";
import { BUILTIN } from "../domain/tool-names.ts";
import { keysOf } from "./builtin/keys.ts";

export interface ToolDefinition<Shape extends z.ZodRawShape>
  extends Pick<Tool, "name" | "description" | "repeatable" | "resumable" | "contained" | "kind"> {
  parameters: Shape;
  run(args: z.output<z.ZodObject<Shape>>, context: CallContext): string | ToolResult | Promise<string | ToolResult>;
}

export interface Signature<Value> {
  schemas: Required<Pick<Tool, "inputSchema" | "checkedSchema">>;
  parse(args: JsonObject): z.ZodSafeParseResult<Value>;
}

/** Clients show it beside the call. */
export const thought = z.string().optional().describe("Why you make this call, in a few words.");

/** An argument that is accepted, but that the model is not told of. */
export const unlisted = z.unknown().optional();

function jsonSchemaOf(schema: z.ZodType, reader: "model" | "checker"): JsonObject {
  return z.toJSONSchema(schema, {
    io: "input",
    override({ zodSchema, jsonSchema }) {
      // Zod states the range of a JavaScript integer, which tells a model nothing.
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (!(zodSchema instanceof z.ZodObject)) return;
      if (reader === "checker") jsonSchema.additionalProperties = false;
      else
        for (const [name, part] of Object.entries(zodSchema.shape))
          if (part === unlisted) delete jsonSchema.properties?.[name];
    },
  });
}

/** The numbers that these tools take are counts and seconds, for which the nearest safe number does the same. */
function plain(value: unknown): unknown {
  if (typeof value !== "number" && !(value instanceof ExactNumber)) return value;
  return Math.max(Math.min(Number(value), Number.MAX_SAFE_INTEGER), Number.MIN_SAFE_INTEGER);
}

/** A name that is not among `parameters` is refused, since a misspelt argument would otherwise get its default. */
export function signatureOf<Shape extends z.ZodRawShape>(parameters: Shape): Signature<z.output<z.ZodObject<Shape>>> {
  // A model that sees `thought` on some tools adds it to the others.
  const schema = z.object({ ...parameters, thought: parameters.thought ?? unlisted });
  const parser = z.object(parameters);
  return {
    schemas: { inputSchema: jsonSchemaOf(schema, "model"), checkedSchema: jsonSchemaOf(schema, "checker") },
    parse: (args) => parser.safeParse(mapValues(args, plain)),
  };
}

export function defineTool<Shape extends z.ZodRawShape>(definition: ToolDefinition<Shape>): Tool {
  const { parameters, run, ...described } = definition;
  const { name } = definition;
  const { schemas, parse } = signatureOf(parameters);
  return {
    ...described,
    ...schemas,
    // Of the engine's own tools, those that can be repeated change nothing that needs guarding.
    readOnly: definition.repeatable,
    origin: { server: BUILTIN, name, alias: keysOf(name).find((key) => key !== name) },
    async run(args, context) {
      const parsed = parse(args);
      if (!parsed.success) return toolFailure(name, z.prettifyError(parsed.error));
      const result = await run(parsed.data, context);
      return typeof result === "string" ? { text: result } : result;
    },
  };
}

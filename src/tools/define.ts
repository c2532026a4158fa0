// The engine's own tools are each defined once, and serve every agent: a call's context says whose it is.
import { z } from "zod";
import type { ToolResult } from "../conversations/messages.ts";
import { type CallContext, type Tool, toolFailure } from "./tool.ts";

export interface ToolDefinition<Shape extends z.ZodRawShape>
  extends Pick<Tool, "name" | "description" | "repeatable" | "kind"> {
  parameters: Shape;
  /** A `*` under `builtin` in `interrupt_on` covers it. */
  wildcard?: boolean;
  run(args: z.output<z.ZodObject<Shape>>, context: CallContext): string | ToolResult | Promise<string | ToolResult>;
}

/** Clients show it beside the call. */
export const thought = z.string().optional().describe("Why you make this call, in a few words.");

export function defineTool<Shape extends z.ZodRawShape>(definition: ToolDefinition<Shape>): Tool {
  const { parameters, wildcard = false, run, ...described } = definition;
  const schema = z.object(parameters);
  const inputSchema = z.toJSONSchema(schema, {
    io: "input",
    // Zod states the range of a JavaScript integer, which tells a model nothing.
    override({ jsonSchema }) {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
  return {
    ...described,
    inputSchema,
    origin: { server: "builtin", name: definition.name, wildcard },
    async run(args, context) {
      const parsed = schema.safeParse(args);
      if (!parsed.success) return toolFailure(definition.name, z.prettifyError(parsed.error));
      const result = await run(parsed.data, context);
      return typeof result === "string" ? { text: result } : result;
    },
  };
}

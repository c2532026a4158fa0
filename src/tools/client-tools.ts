// Tools that a request offers and its client runs. A call pauses the turn, and the client's answer is its result.
import { z } from "zod";
import type { ToolDescriptor } from "../domain/messages.ts";
import { failure, NO_TOOLS, type Tool, type ToolSource } from "../domain/tool.ts";

const MAX_TOOLS = 128;

/** No MCP server can have this id, so no rule for a server fits a client's tool. */
const SERVER = "(client)";

const clientTool = z
  .object({
    name: z.string().regex(/^[\w-]{1,64}$/, "Expected up to 64 letters, digits, `_` and `-`"),
    description: z.string().nullish(),
    parameters: z.looseObject({ type: z.literal("object").optional() }).nullish(),
  })
  .transform(
    ({ name, description, parameters }): ToolDescriptor => ({
      name,
      description: description ?? "",
      inputSchema: { type: "object", properties: {}, ...parameters },
    }),
  );

export const clientToolsSchema = z
  .array(clientTool)
  .max(MAX_TOOLS)
  .refine((tools) => new Set(tools.map(({ name }) => name)).size === tools.length, "Two tools have the same name")
  .describe("Tools that the client runs itself, if the agent has `client_tools`. `parameters` is a JSON Schema.");

/** It comes last, so a client cannot put its own tool in place of one of the agent's. */
export const clientToolSource: ToolSource = ({ agent, clientTools }) => {
  if (!agent.client_tools || !clientTools) return NO_TOOLS;
  const tools = clientTools.map(
    (tool): Tool => ({
      ...tool,
      origin: { server: SERVER, name: tool.name },
      kind: "client",
      run: async (_args, { clientResult }) => clientResult ?? failure("The client gave no result."),
    }),
  );
  return { tools };
};

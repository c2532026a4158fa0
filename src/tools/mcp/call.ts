// One call of one MCP tool, and what its outcome means for the broker.
import { ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { abortable } from "../../common/abortable.ts";
import { EngineError } from "../../common/errors.ts";
import type { JsonObject, ToolResult } from "../../conversations/messages.ts";
import { type Tool, toolFailure } from "../tool.ts";
import type { Connector } from "./connector.ts";
import { toFault } from "./faults.ts";
import type { ListedTool } from "./listing.ts";
import type { Target } from "./target.ts";

const resultSchema = z.object({
  content: z
    .array(z.object({ text: z.string().nullish(), resource: z.object({ text: z.string().nullish() }).nullish() }))
    .nullish(),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});

type CallResult = z.output<typeof resultSchema>;

function flatten({ content, structuredContent, isError }: CallResult): string {
  const text = (content ?? []).flatMap((part) => part.text ?? part.resource?.text ?? []).join(isError ? "\n" : "");
  return text || (structuredContent == null ? "" : JSON.stringify(structuredContent));
}

export interface Calling {
  connector: Connector;
  target: Target;
  timeoutMilliseconds: number;
}

async function request(calling: Calling, name: string, args: JsonObject, signal: AbortSignal): Promise<CallResult> {
  signal.throwIfAborted();
  // The SDK never lets go of a signal, and would tell the server to cancel calls that ended long ago.
  const call = new AbortController();
  const options = { signal: call.signal, timeout: calling.timeoutMilliseconds };
  const answer = calling.connector.use(calling.target, async (client) => {
    try {
      return await client.request({ method: "tools/call", params: { name, arguments: args } }, resultSchema, options);
    } catch (error) {
      // The SDK reports its own timeout and a closed connection in the same class as the server's errors.
      const isAnswer = error instanceof McpError && error.code !== ErrorCode.RequestTimeout && client.transport;
      if (!isAnswer) throw error;
      return { isError: true, content: [{ text: error.message.replace(`MCP error ${error.code}: `, "") }] };
    }
  });
  try {
    return await abortable(answer, signal);
  } finally {
    if (signal.aborted) call.abort("The run was stopped");
  }
}

export function createTool(listed: ListedTool, calling: Calling): Tool {
  const { connector, target } = calling;
  const name = `${target.serverId}_${listed.name}`;
  return {
    ...listed,
    name,
    origin: { server: target.serverId, name: listed.name, wildcard: true },
    async run(args, { signal }): Promise<ToolResult> {
      try {
        const result = await request(calling, listed.name, args, signal);
        const text = target.redact(flatten(result));
        return result.isError ? toolFailure(name, text) : { text };
      } catch (error) {
        signal.throwIfAborted();
        const fault = toFault(error);
        const { answered, undelivered, transient } = fault.traits;
        // The next turn then finds out whether the server is still there, and warns if it is not.
        if (!answered) connector.forget(target);
        // A rejection invites a retry, but also says that a tool with effects may have run.
        if (answered || (undelivered && !(listed.repeatable && transient))) return toolFailure(name, fault.message);
        const caution = listed.repeatable ? "" : ". The call may have taken effect, so check before you repeat it.";
        throw new EngineError(502, fault.message + caution);
      }
    },
  };
}

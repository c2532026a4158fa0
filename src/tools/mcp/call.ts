// One call of one MCP tool, and what its outcome means for the broker.
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { isInputRequiredResult, ProtocolError } from "@modelcontextprotocol/client";
import { z } from "zod";
import { toolWarnings } from "../../attachments/tool-files.ts";
import { abortable } from "../../common/abortable.ts";
import { EngineError } from "../../common/errors.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import type { JsonObject, ToolResult } from "../../domain/messages.ts";
import { type Tool, toolFailure } from "../../domain/tool.ts";
import { prefixed } from "../../domain/tool-names.ts";
import type { Connector } from "./connector.ts";
import { ServerFault, toFault } from "./faults.ts";
import { argumentHeaders } from "./headers.ts";
import type { ListedTool } from "./listing.ts";
import { type CallResult, readResult, resultSchema } from "./result.ts";
import type { Target } from "./target.ts";
import { holdOf } from "./wire.ts";

const MAX_CONTINUATIONS = 10;
const FIRST_PAUSE_MILLISECONDS = 20;
const MISSING_CLIENT_CAPABILITY = -32021;
const NEEDS_INPUT = "the server asks for input (elicitation, sampling or roots) that the engine does not give";

export interface Calling {
  connector: Connector;
  target: Target;
  timeoutMilliseconds: number;
}

/** From revision 2026-07-28, a server may ask for input, or to be called again with the state that it has reached. */
const unfinishedSchema = z.object({
  inputRequests: z.record(z.string(), z.unknown()).optional(),
  requestState: z.string().optional(),
});

type Answer = CallResult & z.output<typeof unfinishedSchema> & { needsInput?: boolean };

const errorResult = (...texts: string[]): Answer => ({ isError: true, content: texts.map((text) => ({ text })) });

function send(
  { connector, target }: Calling,
  tool: ListedTool,
  params: { arguments: JsonObject; requestState?: string },
  limits: { signal: AbortSignal; timeout: number },
): Promise<Answer> {
  const request = { method: "tools/call", params: { name: tool.name, ...params } };
  const options = { ...limits, headers: argumentHeaders(tool.mirrored, params.arguments), allowInputRequired: true };
  return connector.use(target, async (client): Promise<Answer> => {
    try {
      const answer = await client.request(request, resultSchema, options);
      return isInputRequiredResult(answer) ? unfinishedSchema.parse(answer) : answer;
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      const answer = errorResult(error.message, ...(error.data ? [stringifyJson(error.data)] : []));
      return { ...answer, needsInput: error.code === MISSING_CLIENT_CAPABILITY };
    }
  });
}

async function request(calling: Calling, listed: ListedTool, args: JsonObject, signal: AbortSignal): Promise<Answer> {
  const { connector, target, timeoutMilliseconds } = calling;
  const deadline = performance.now() + timeoutMilliseconds;
  let tool = listed;
  const ask = (requestState?: string): Promise<Answer> =>
    send(
      calling,
      tool,
      { arguments: args, requestState },
      { signal, timeout: Math.max(1, deadline - performance.now()) },
    );

  let answer = await ask().catch(async (fault: ServerFault) => {
    if (!fault.traits.staleHeaders) throw fault;
    // The server refused the call unread, because the tool has changed which of its arguments go into headers.
    connector.forget(target);
    const listing = await connector.list(target).catch(() => undefined);
    const current = listing?.tools.find(({ name }) => name === listed.name);
    if (!current?.mirrored || isDeepStrictEqual(current.mirrored, listed.mirrored)) throw fault;
    tool = current;
    return ask();
  });
  for (let round = 0; ; round++) {
    const { inputRequests = {}, requestState } = answer;
    if (Object.keys(inputRequests).length > 0)
      return { ...errorResult(stringifyJson(inputRequests)), needsInput: true };
    if (requestState === undefined) return answer;
    if (round === MAX_CONTINUATIONS) throw new ServerFault(`The server had not finished after ${round} continuations`);
    await sleep(FIRST_PAUSE_MILLISECONDS * 2 ** round, undefined, { signal });
    // The server has begun the work, so however this fails, the fault must not say that nothing was delivered.
    answer = await ask(requestState).catch((fault: ServerFault) => {
      throw new ServerFault(fault.message, { answered: fault.traits.answered });
    });
  }
}

/** `siblings` are the names of all the server's tools. One of those means its own tool, never this one. */
export function createTool(listed: ListedTool, siblings: ReadonlySet<string>, calling: Calling): Tool {
  const { connector, target } = calling;
  const { mirrored: _, ...described } = listed;
  const name = prefixed(target.serverId, listed.name);
  return {
    ...described,
    name,
    origin: {
      server: target.serverId,
      name: listed.name,
      alias: siblings.has(name) ? undefined : name,
    },
    async run(args, { signal, scope, hold }): Promise<ToolResult> {
      signal.throwIfAborted();
      // A call that is tried again must not keep the room that its next answer waits for.
      hold?.release();
      // The SDK tells the server why a signal aborted, and the run's own reason is not the server's business.
      const call = new AbortController();
      try {
        const answer = await abortable(request(calling, listed, args, call.signal), signal);
        const read = holdOf(answer);
        if (read) hold?.takeOver(read);
        const { text, attachments, losses } = readResult(answer, target.redact);
        for (const warning of toolWarnings(name, answer.needsInput ? [NEEDS_INPUT] : losses)) scope.warn(warning);
        const reason = answer.needsInput ? `${NEEDS_INPUT}.\n${text}` : text;
        const result = answer.isError ? toolFailure(name, reason) : { text };
        return attachments.length > 0 ? { ...result, attachments } : result;
      } catch (error) {
        if (signal.aborted) call.abort("The run was stopped");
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

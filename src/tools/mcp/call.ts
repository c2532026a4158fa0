// One call of one MCP tool, and what its outcome means for the broker.

import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { isInputRequiredResult, ProtocolError } from "@modelcontextprotocol/client";
import { z } from "zod";
import { toolWarnings } from "../../attachments/tool-files.ts";
import { abortable } from "../../common/abortable.ts";
import { EngineError } from "../../common/errors.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { type FormReply, InputNeeded } from "../../domain/input-request.ts";
import type { JsonObject, ToolResult } from "../../domain/messages.ts";
import { rulersOf, type Scope } from "../../domain/scope.ts";
import { type Tool, toolFailure } from "../../domain/tool.ts";
import { prefixed } from "../../domain/tool-names.ts";
import type { Connector } from "./connector.ts";
import { OpenCall, type Question, questionOf, responseWith } from "./elicitation.ts";
import { ServerFault, toFault } from "./faults.ts";
import { argumentHeaders } from "./headers.ts";
import type { ListedTool } from "./listing.ts";
import type { Acting } from "./oauth/bearers.ts";
import { type CallResult, readResult, resultSchema } from "./result.ts";
import type { Target, TargetResolver } from "./target.ts";
import type { Progress, WaitingCalls } from "./waiting-calls.ts";
import { holdOf } from "./wire.ts";

const MAX_CONTINUATIONS = 10;
const FIRST_PAUSE_MILLISECONDS = 20;
const MISSING_CLIENT_CAPABILITY = -32021;
const MAX_STATE_CHARACTERS = 1024 * 1024;
const TOO_LATE = "the server had stopped waiting for the form, and did not get the answer";
const NEEDS_INPUT =
  "the server asks for input (sampling, roots, or an elicitation that is no form) that the engine does not give";

export interface Calling {
  connector: Connector;
  target: Target;
  targets: Pick<TargetResolver, "authorized">;
  waiting: WaitingCalls<Answer>;
  timeoutMilliseconds: number;
}

/** From revision 2026-07-28, a server may ask for input, or to be called again with the state that it has reached. */
const unfinishedSchema = z.object({
  inputRequests: z.record(z.string(), z.looseObject({ method: z.string(), params: z.unknown().optional() })).optional(),
  requestState: z.string().optional(),
});

export type Answer = CallResult & z.output<typeof unfinishedSchema> & { needsInput?: boolean };

/** What a call is continued with. */
interface Continuation {
  requestState?: string;
  inputResponses?: JsonObject;
}

/** What is kept with a form: the call that stays open for it, or else the questions of a call that has ended. */
interface FormState extends Continuation {
  waitingId?: string;
  /** By the server's key. The first is the one that is being asked. */
  questions?: [string, Question][];
}

export const actingIn = (scope: Scope): Acting => ({ caller: scope.caller, agents: rulersOf(scope) });

const errorResult = (...texts: string[]): Answer => ({ isError: true, content: texts.map((text) => ({ text })) });

function send(
  { connector, target }: Calling,
  tool: ListedTool,
  params: Continuation & { arguments: JsonObject },
  call: OpenCall<Answer>,
  timeout: number,
): Promise<Answer> {
  const request = { method: "tools/call", params: { name: tool.name, ...params } };
  const limits = { signal: call.controller.signal, timeout, relatedRequestId: call.id };
  const options = { ...limits, headers: argumentHeaders(tool.mirrored, params.arguments), allowInputRequired: true };
  return connector.use(target, async (client): Promise<Answer> => {
    try {
      const answer = await call.listen(client, () => client.request(request, resultSchema, options));
      return isInputRequiredResult(answer) ? unfinishedSchema.parse(answer) : answer;
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      const answer = errorResult(error.message, ...(error.data ? [stringifyJson(error.data)] : []));
      return { ...answer, needsInput: error.code === MISSING_CLIENT_CAPABILITY };
    }
  });
}

async function request(
  calling: Calling,
  listed: ListedTool,
  args: JsonObject,
  first: Continuation,
  call: OpenCall<Answer>,
): Promise<Answer> {
  const { connector, target, timeoutMilliseconds } = calling;
  const deadline = performance.now() + timeoutMilliseconds;
  let tool = listed;
  const { signal } = call.controller;
  const ask = (continuation = first): Promise<Answer> =>
    send(calling, tool, { arguments: args, ...continuation }, call, Math.max(1, deadline - performance.now()));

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
    if (Object.keys(inputRequests).length > 0 || requestState === undefined) return answer;
    if (round === MAX_CONTINUATIONS) throw new ServerFault(`The server had not finished after ${round} continuations`);
    await sleep(FIRST_PAUSE_MILLISECONDS * 2 ** round, undefined, { signal });
    // The server has begun the work, so however this fails, the fault must not say that nothing was delivered.
    answer = await ask({ requestState }).catch((fault: ServerFault) => {
      throw new ServerFault(fault.message, { answered: fault.traits.answered });
    });
  }
}

function askFor({ serverName }: Target, question: Question, state: FormState): never {
  throw new InputNeeded({ form: { ...question, prompt: `${serverName} asks: ${question.prompt}`, state } });
}

/** Asks the first of an unfinished call's questions. An answer that has any other kind of request becomes an error. */
function finished(answer: Answer, target: Target): Answer {
  const { inputRequests = {}, requestState } = answer;
  const asked = Object.entries(inputRequests).map(([key, { method, params }]) => [
    key,
    method === "elicitation/create" ? questionOf(params, target.redact) : undefined,
  ]);
  if (asked.length === 0) return answer;
  const state = { requestState, questions: asked as [string, Question][] };
  if (asked.every(([, question]) => question) && stringifyJson(state).length <= MAX_STATE_CHARACTERS) {
    askFor(target, state.questions[0]?.[1] as Question, state);
  }
  return { ...errorResult(stringifyJson(inputRequests)), needsInput: true };
}

/** What to call the server again with. If it had more questions, this asks the next. */
function continuationOf(target: Target, { state, values }: FormReply): Continuation {
  const { requestState, questions: [answered, ...questions] = [], inputResponses: earlier } = state as FormState;
  const inputResponses = { ...earlier, [answered?.[0] as string]: responseWith(values) };
  if (questions[0]) askFor(target, questions[0][1], { requestState, questions, inputResponses });
  return { requestState, inputResponses };
}

/** `siblings` are the names of all the server's tools. One of those means its own tool, never this one. */
export function createTool(listed: ListedTool, siblings: ReadonlySet<string>, calling: Calling): Tool {
  const { connector, target, targets, waiting } = calling;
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
    asks: true,
    async run(args, { signal, scope, hold, reply }): Promise<ToolResult> {
      signal.throwIfAborted();
      // A call that is tried again must not keep the room that its next answer waits for.
      hold?.release();
      // The SDK tells the server why a signal aborted, and the run's own reason is not the server's business.
      let call: OpenCall<Answer> | undefined;
      // A renewed token makes another target, whose credentials are then the ones to cut out.
      let used = target;
      const redact = (text: string): string => used.redact(text);
      const advance = (): Promise<Progress<Answer>> => {
        const waitingId = (reply?.state as FormState | undefined)?.waitingId;
        if (waitingId) return waiting.reply(waitingId, reply?.values, signal);
        const first = reply ? continuationOf(target, reply) : {};
        const sendWith = (open: OpenCall<Answer>, current: Target): Promise<Answer> => {
          used = current;
          return request({ ...calling, target: current }, listed, args, first, open);
        };
        call = new OpenCall(
          (open) =>
            targets.authorized(
              target,
              () => actingIn(scope),
              (current) => sendWith(open, current),
            ),
          redact,
        );
        return waiting.advance(call);
      };
      try {
        const step = await abortable(advance(), signal);
        for (const warning of toolWarnings(name, step.wasLate ? [TOO_LATE] : [])) scope.warn(warning);
        if (step.question) askFor(target, step.question, { waitingId: step.waitingId });
        const answer = finished(step.answer, used);
        const read = holdOf(answer);
        if (read) hold?.takeOver(read);
        const { text, attachments, losses } = readResult(answer, redact);
        for (const warning of toolWarnings(name, answer.needsInput ? [NEEDS_INPUT] : losses)) scope.warn(warning);
        const reason = answer.needsInput ? `${NEEDS_INPUT}.\n${text}` : text;
        const result = answer.isError ? toolFailure(name, reason) : { text };
        return attachments.length > 0 ? { ...result, attachments } : result;
      } catch (error) {
        if (signal.aborted) call?.controller.abort("The run was stopped");
        signal.throwIfAborted();
        if (error instanceof InputNeeded) throw error;
        const fault = toFault(error);
        const { answered, transient, connection, advice } = fault.traits;
        // A call that has had a reply has begun, so it cannot be made again from its start.
        const undelivered = fault.traits.undelivered && !reply;
        if (connection && undelivered) throw new InputNeeded({ connection });
        if (advice) scope.warn(advice);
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

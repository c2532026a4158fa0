import type { FastifyReply } from "fastify";
import { z } from "zod";
import type { App } from "../../../api/app.ts";
import { withStatus } from "../../../api/errors.ts";
import { EngineError } from "../../../common/errors.ts";
import type { Log } from "../../../common/log.ts";
import type { FoldedOutcome } from "../../../domain/event-fold.ts";
import { isAgentFailure } from "../../../domain/policy.ts";
import { outputSchema } from "../../../domain/views.ts";
import { foldRun } from "../../../services/runs/fold.ts";
import type { Runs } from "../../../services/runs/runs.ts";
import type { Settings } from "../../../settings/settings.ts";
import { AGENT_FAILED, chatFailure } from "../streams/payloads.ts";
import { chatRequest, chatStart, chatTarget } from "./chat-schemas.ts";

const NEEDS_A_PERSON =
  "Agent requires human interaction which is not supported via the invoke endpoint. Use the streaming chat endpoint " +
  "or consider disabling tool approvals and the user input tool for this agent.";

const answerSchema = chatTarget.extend({
  success: z.boolean(),
  content: z.string().describe("The text after the last tool call."),
  thinking: z.string().nullable().describe("The text before that."),
  output: outputSchema,
  trace_id: z.string().nullable(),
  run_id: z.string(),
});

const schema = {
  summary: "Send a message, and wait for the whole answer",
  body: chatRequest,
  response: { 200: answerSchema },
};

export interface InvokeParts {
  runs: Runs;
  settings: Pick<Settings, "INVOKE_PERSIST_HISTORY">;
  log: Log;
}

export function invokeRoutes(app: App, { runs, settings, log }: InvokeParts): void {
  app.post("/api/v1/chat/invoke", { schema }, async ({ body, caller }, reply) => {
    const about = { agent_id: body.agent_id, conversation_id: body.conversation_id, trace_id: body.trace_id ?? null };
    const throwaway = !settings.INVOKE_PERSIST_HISTORY && body.client_context?.source !== "scheduler";
    try {
      const { record } = await runs.admit({ caller, ...chatStart(body), throwaway });
      const { content, earlier, outcome } = await foldRun(runs, record);
      const run = { ...about, run_id: record.run_id };
      if (outcome.status === "completed")
        return { success: true, content, thinking: earlier || null, output: outcome.output, ...run };
      const { status, ...failure } = failureOf(outcome);
      return sendFailure(reply, status, { ...failure, ...run });
    } catch (error) {
      if (isAgentFailure(error)) {
        const { code, message: detail } = error;
        log.warn({ agent: body.agent_id, code }, detail);
        return sendFailure(reply, 500, { error: AGENT_FAILED, code, detail, ...about });
      }
      // Only an outage gets this route's own failure body. A refused caller or request gets the usual one.
      if (!(error instanceof EngineError) || error.status !== 503 || error.details.reason) throw error;
      return sendFailure(withStatus(reply, error), 503, { error: error.message, code: error.code, ...about });
    }
  });
}

function failureOf({ interrupt, error }: FoldedOutcome): { status: number; error: string; [more: string]: unknown } {
  if (interrupt) return { status: 400, error: NEEDS_A_PERSON, interrupt_type: interrupt.interrupt_type };
  if (!error) return { status: 409, error: "The run was cancelled", code: "harness_run_cancelled" };
  return { status: error.code === "thread_durability_uncertain" ? 503 : 500, ...chatFailure(error) };
}

function sendFailure(reply: FastifyReply, status: number, fields: object): FastifyReply {
  return reply.code(status).send({ success: false, ...fields });
}

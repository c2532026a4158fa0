import type { FastifyReply } from "fastify";
import { z } from "zod";
import type { App } from "../../../api/app.ts";
import { shapeRefusal } from "../../../api/request-bounds.ts";
import { EVENT_STREAM } from "../../../api/responses.ts";
import { targetOf } from "../../../api/runs/schemas.ts";
import type { Encoder } from "../../../api/streams/frames.ts";
import { invalidJson, parseRequest } from "../../../api/validation.ts";
import { parseJson } from "../../../common/exact-json.ts";
import type { Log } from "../../../common/log.ts";
import { isAgentFailure } from "../../../domain/policy.ts";
import type { RunRequest } from "../../../runtime/run-request.ts";
import type { Runs } from "../../../services/runs/runs.ts";
import { type Answer, answerSchema } from "../../../tools/answers.ts";
import type { ChatConversations } from "../services/chat-conversations.ts";
import { createChatAguiEncoder } from "../streams/chat-agui.ts";
import { encodeCustom } from "../streams/custom.ts";
import { type ChatTurn, chatRequest, chatStart, chatTarget, chatTurn, resumeRequest } from "./chat-schemas.ts";

const done = chatTarget.extend({ success: z.boolean() });

const SCHEMAS = {
  start: { summary: "Send a message", body: chatRequest, response: EVENT_STREAM },
  resume: { summary: "Answer a form or an approval", body: resumeRequest, response: EVENT_STREAM },
  cancel: {
    summary: "Stop the running turn",
    body: chatTarget,
    response: { 200: done.extend({ cancelled: z.boolean(), run_id: z.string().nullable() }) },
  },
  restart: {
    summary: "Fetch the tools again",
    body: chatTarget,
    response: { 200: done.extend({ invalidated: z.boolean() }) },
  },
};

export interface ChatParts {
  runs: Runs;
  conversations: ChatConversations;
  log: Log;
}

function parseAnswer(resumeData: string): Answer {
  const location = ["body", "resume_data"];
  const tooComplex = shapeRefusal(resumeData, "resume_data");
  if (tooComplex) throw tooComplex;
  let answer: unknown;
  try {
    answer = parseJson(resumeData);
  } catch {
    throw invalidJson(location);
  }
  return parseRequest(answerSchema, answer, location);
}

export function chatRoutes(app: App, { runs, conversations, log }: ChatParts): void {
  async function stream(reply: FastifyReply, body: ChatTurn, request: RunRequest): Promise<void> {
    const encoder = (runId: string): Encoder =>
      body.protocol === "agui" ? createChatAguiEncoder(runId, body.conversation_id) : encodeCustom;
    const admitted = await runs.admit(request).catch((error: unknown) => {
      if (!isAgentFailure(error)) throw error;
      // Chat clients show an agent's failure only if it comes in the stream. They hide the message of an HTTP error.
      log.warn({ agent: body.agent_id, code: error.code }, error.message);
      return app.streams.send(reply, encoder(""), () => Promise.reject(error));
    });
    if (!admitted) return;
    const { record } = admitted;
    reply.header("x-harness-run-id", record.run_id).header("x-harness-id", record.harness_id);
    await app.streams.send(reply, encoder(record.run_id), (reader) => runs.follow(record, 0, reader));
    // CAIPE stops a workflow step by closing its stream. If our own shutdown closed it, the step must go on.
    if (body.workflow_config_id && reply.raw.destroyed && !app.streams.closed) {
      await runs
        .cancel(request.caller, record.run_id)
        .catch((error: unknown) => log.error({ err: error }, "A workflow step ran on"));
    }
  }

  app.post("/api/v1/chat/stream/start", { schema: SCHEMAS.start }, ({ body, caller }, reply) =>
    stream(reply, body, { caller, ...chatStart(body) }),
  );

  app.post("/api/v1/chat/stream/resume", { schema: SCHEMAS.resume }, async ({ body, caller }, reply) => {
    const answer = parseAnswer(body.resume_data);
    const command = { kind: "resume", interruptId: body.interrupt_id ?? undefined, answer } as const;
    return stream(reply, body, { caller, ...chatTurn(body), command });
  });

  app.post("/api/v1/chat/stream/cancel", { schema: SCHEMAS.cancel }, async ({ body, caller }) => {
    const { cancelled, runId = null } = await conversations.cancel(caller, targetOf(body));
    return { success: true, cancelled, run_id: runId, ...body };
  });

  // No runtime lasts between turns, so there is none to restart. Only the cached lists of tools can be stale.
  app.post("/api/v1/chat/restart-runtime", { schema: SCHEMAS.restart }, async ({ body, caller }) => ({
    success: true,
    invalidated: await conversations.refreshTools(caller, targetOf(body)),
    ...body,
  }));
}

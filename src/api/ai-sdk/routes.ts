// The routes that the AI SDK's `useChat` calls. A chat is a conversation.
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { digest } from "../../common/hash.ts";
import type { Caller } from "../../domain/caller.ts";
import type { RunRecord } from "../../journal/records.ts";
import type { RunRequest } from "../../runtime/run-request.ts";
import type { App } from "../app.ts";
import { publicError, withStatus } from "../errors.ts";
import { startOf } from "../message-list.ts";
import { answerPause, type ProtocolParts } from "../protocols.ts";
import { answerOf, resultsIn } from "../replies.ts";
import { EVENT_STREAM } from "../responses.ts";
import { InvalidRequest } from "../validation.ts";
import { type Shown, UiMessageEncoder } from "./encoder.ts";
import { type ChatRequest, chatId, chatRequest, optionsOf, readMessage, repliesIn, shownIn } from "./request.ts";

const PATH = "/api/v1/ai-sdk/:agent_id";

/** A page that lost its connection may come back just after the turn has ended. */
const REPLAYED_MILLISECONDS = 300_000;

const params = z.object({ agent_id: z.string() });
const ofChat = params.extend({ chat_id: chatId });
const NOTHING = { description: "Nothing", type: "null" };
const REFUSAL = {
  description: "Why the request is refused",
  content: { "text/plain": { schema: { type: "string" } } },
};

const SCHEMAS = {
  send: {
    summary: "Run an agent for the AI SDK's useChat",
    params,
    body: chatRequest,
    response: { ...EVENT_STREAM, "4xx": REFUSAL },
  },
  rejoin: {
    summary: "Rejoin a chat's turn",
    params: ofChat,
    response: { ...EVENT_STREAM, 204: NOTHING, "4xx": REFUSAL },
  },
  cancel: { summary: "Cancel a chat's live run", params: ofChat, response: { 204: NOTHING, "4xx": REFUSAL } },
};

async function begin(
  { runs, turns }: ProtocolParts,
  caller: Caller,
  agentId: string,
  body: ChatRequest,
): Promise<RunRecord> {
  const messages = body.messages.map(readMessage);
  const turn = optionsOf(body, messages);
  const last = body.messages.at(-1);
  const answer = answerOf(repliesIn(last));
  if (answer) return answerPause(turns, caller, agentId, answer, turn);

  const target = { agentId, conversationId: body.id };
  const start = { ...startOf(messages), results: resultsIn(answerOf(repliesIn(body.messages.at(-2)))) };
  // The id of the user's message is the same in a retry, and in an edit or a regeneration of it.
  const clientRequestId = `message-${digest([last?.id], "base64url")}`;
  const isRedo = body.trigger === "regenerate-message" || body.messageId === last?.id;
  const replaced = isRedo && (await turns.begunBy(caller, target, clientRequestId));
  const how: Pick<RunRequest, "command" | "clientRequestId" | "onConflict"> = replaced
    ? { command: { ...start, branch: { kind: "edit", turnId: await turns.turnId(replaced) } }, onConflict: "interrupt" }
    : { command: start, clientRequestId, onConflict: "queue" };
  return (await runs.admit({ caller, ...target, turn, ...how })).record;
}

function addRoutes(app: App, parts: ProtocolParts): void {
  const { runs, turns } = parts;

  function stream(reply: FastifyReply, records: readonly RunRecord[], shown?: Shown): Promise<void> {
    const last = records.at(-1) as RunRecord;
    const encoder = new UiMessageEncoder(last, shown);
    reply.header("x-vercel-ai-ui-message-stream", "v1").header("x-harness-run-id", last.run_id);
    return app.streams.send(reply, encoder.encode, async (reader) => {
      for (const record of records) {
        encoder.beginRun(record, record === last);
        await runs.follow(record, 0, reader);
      }
    });
  }

  app.post(PATH, { schema: SCHEMAS.send }, async ({ caller, params, body }, reply) => {
    const record = await begin(parts, caller, params.agent_id, body);
    const last = body.messages.at(-1);
    await stream(reply, [record], last?.role === "assistant" ? shownIn(last) : undefined);
  });

  app.get(`${PATH}/:chat_id/stream`, { schema: SCHEMAS.rejoin }, async ({ caller, params }, reply: FastifyReply) => {
    const latest = await turns.latest(caller, { agentId: params.agent_id, conversationId: params.chat_id });
    const hasEnded = latest?.status !== undefined && latest.status !== "paused";
    if (!latest || (hasEnded && Date.now() - Number(latest.updated_at) > REPLAYED_MILLISECONDS)) {
      return reply.code(204).send();
    }
    return stream(reply, await turns.runsOf(await runs.require(caller, latest.run_id)));
  });

  app.delete(`${PATH}/:chat_id/stream`, { schema: SCHEMAS.cancel }, async ({ caller, params }, reply: FastifyReply) => {
    await runs.cancelLive(caller, { agentId: params.agent_id, conversationId: params.chat_id }, { onlyOwn: true });
    return reply.code(204).send();
  });
}

export async function aiSdkRoutes(app: App, parts: ProtocolParts): Promise<void> {
  await app.register(async (scope: App) => {
    // `useChat` shows the body of a refusal as the error's message.
    scope.setErrorHandler((thrown, _request, reply) => {
      const error = publicError(thrown, parts.log);
      const answer = error instanceof InvalidRequest ? reply.code(400) : withStatus(reply, error);
      return answer.type("text/plain; charset=utf-8").send(error.message);
    });
    addRoutes(scope, parts);
  });
}

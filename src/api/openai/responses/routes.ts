// OpenAI's Responses API, where a model is an agent and a response is a run.
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { EngineError } from "../../../common/errors.ts";
import type { Caller } from "../../../domain/caller.ts";
import type { JsonObject } from "../../../domain/messages.ts";
import type { RunRecord } from "../../../journal/records.ts";
import type { RunRequest } from "../../../runtime/run-request.ts";
import { targetOf } from "../../../services/runs/client-turns.ts";
import type { ListedMessage } from "../../../services/runs/stateless-chats.ts";
import type { App } from "../../app.ts";
import { isInstruction, listedMessage, startOf } from "../../message-list.ts";
import { originOf } from "../../origin.ts";
import { findRun, type ProtocolParts } from "../../protocols.ts";
import { resultsIn, runIdIn } from "../../replies.ts";
import { jsonOrStream } from "../../responses.ts";
import { errorBodySchema } from "../chat-completion.ts";
import { beginOnce } from "../retries.ts";
import { type Input, joinAnswers, readInput, responseRequest } from "./request.ts";
import { RunResponse, responseSchema } from "./response.ts";

const params = z.object({ response_id: z.string() });
const streamed = { 200: jsonOrStream(responseSchema), "4xx": errorBodySchema };

const SCHEMAS = {
  create: { summary: "Run an agent as an OpenAI response", body: responseRequest, response: streamed },
  read: {
    summary: "A response as it stands, or with `stream` its events",
    params,
    querystring: z.object({
      stream: z.enum(["true", "false"]).optional(),
      starting_after: z.coerce.number().int().min(0).optional(),
    }),
    response: streamed,
  },
  cancel: { summary: "Cancel a response", params, response: { 200: responseSchema, "4xx": errorBodySchema } },
};

function previousNotFound(): EngineError {
  const message = "The previous response was not found, or is of another model. Send the messages themselves.";
  return new EngineError(400, message, { code: "previous_response_not_found" });
}

/** The user's messages since the previous response, as one. Undefined if other answers have come between. */
function nextMessage(since: readonly ListedMessage[]): ListedMessage[] | undefined {
  const spoken = since.filter((message) => !isInstruction(message));
  const asked = spoken[0]?.role === "assistant" ? spoken.slice(1) : spoken;
  if (asked.some(({ role }) => role !== "user")) return undefined;
  return asked.length > 0
    ? [
        listedMessage(
          "user",
          asked.flatMap(({ text, files }) => [text, ...files]),
        ),
      ]
    : [];
}

async function begin(
  { runs, turns, chats }: ProtocolParts,
  caller: Caller,
  agentId: string,
  { messages, previous, needsPrevious, answer, turn }: Input,
  clientRequestId: string,
  newConversationId?: string,
): Promise<RunRecord> {
  const admit = async (request: Pick<RunRequest, "conversationId" | "command">): Promise<RunRecord> =>
    (await runs.admit({ caller, agentId, ...request, turn, clientRequestId, onConflict: "queue" })).record;
  const next = previous && nextMessage(previous.since);
  const record = next && (await findRun(turns, caller, agentId, previous.runId));
  if (!record) {
    if (needsPrevious) throw previousNotFound();
    const command = startOf(messages, "input");
    return admit({
      conversationId: await chats.conversationFor(caller, agentId, messages, newConversationId),
      command,
    });
  }
  if (answer && next.length === 0) return turns.answer(caller, record, answer.answer, turn);
  const branch = { kind: "follow", turnId: await turns.turnId(record) } as const;
  return admit({ ...targetOf(record), command: { ...startOf(next, "input"), branch, results: resultsIn(answer) } });
}

export function responseRoutes(app: App, parts: ProtocolParts): void {
  const { runs, turns, chats, settings } = parts;
  const require = (caller: Caller, id: string): Promise<RunRecord> => runs.require(caller, runIdIn(id) ?? "");

  async function responseOf(request: FastifyRequest, record: RunRecord, streamAfter?: number): Promise<RunResponse> {
    const options = { origin: originOf(request, settings), request: (request.body ?? {}) as JsonObject, streamAfter };
    return new RunResponse(record, { ...options, before: await turns.pauseBefore(record) });
  }

  async function soFar(request: FastifyRequest, record: RunRecord): Promise<z.output<typeof responseSchema>> {
    const response = await responseOf(request, record);
    await turns.read(record, response.add, { soFar: true });
    return response.whole();
  }

  app.post("/v1/responses", { schema: SCHEMAS.create }, async (request, reply) => {
    const { body, caller } = request;
    const input = readInput(body);
    const record = await beginOnce(request, chats, (...ids) => begin(parts, caller, body.model, input, ...ids));
    reply.header("x-harness-run-id", record.run_id).header("x-should-retry", "false");
    if (body.background && !body.stream) return soFar(request, record);

    const response = await responseOf(request, record, body.stream ? -1 : undefined);
    // For a client that will send the answer back as plain text, with no id.
    async function remember(): Promise<void> {
      if (input.needsPrevious) return;
      await chats.remember(
        caller,
        record,
        joinAnswers([...input.messages, listedMessage("assistant", [response.text])]),
      );
    }
    if (body.stream) {
      return app.streams.send(reply, response.add, (reader) => runs.follow(record, 0, reader).then(remember));
    }
    await turns.read(record, response.add);
    await remember();
    return response.whole();
  });

  app.get("/v1/responses/:response_id", { schema: SCHEMAS.read }, async (request, reply) => {
    const { caller, params, query } = request;
    const record = await require(caller, params.response_id);
    if (query.stream !== "true") return soFar(request, record);
    const response = await responseOf(request, record, query.starting_after ?? -1);
    return app.streams.send(reply, response.add, (reader) => runs.follow(record, 0, reader));
  });

  app.post("/v1/responses/:response_id/cancel", { schema: SCHEMAS.cancel }, async (request) => {
    const record = await require(request.caller, request.params.response_id);
    await runs.cancel(request.caller, record.run_id);
    return soFar(request, record);
  });
}

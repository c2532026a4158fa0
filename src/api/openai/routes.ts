// OpenAI's APIs, where a model is an agent.
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { EngineError } from "../../common/errors.ts";
import { errorBody } from "../../models/formats/openai-error.ts";
import type { ListedAgent } from "../../services/agents/usable.ts";
import type { App } from "../app.ts";
import { publicError, withStatus } from "../errors.ts";
import { listedMessage, startOf } from "../message-list.ts";
import { readOffer } from "../offered-tools.ts";
import { originOf } from "../origin.ts";
import { answerPause, type ProtocolParts } from "../protocols.ts";
import { jsonOrStream } from "../responses.ts";
import type { InvalidRequest } from "../validation.ts";
import { ChatCompletion, completionSchema, errorBodySchema } from "./chat-completion.ts";
import { completionRequest, optionsOf, readMessage, resultsOf, toolsOf } from "./chat-request.ts";
import { responseRoutes } from "./responses/routes.ts";
import { beginOnce } from "./retries.ts";

const modelSchema = z.object({
  id: z.string(),
  object: z.literal("model"),
  created: z.number(),
  owned_by: z.string(),
  name: z.string().optional(),
});

const SCHEMAS = {
  models: {
    summary: "Your agents, as OpenAI models",
    response: { 200: z.object({ object: z.literal("list"), data: z.array(modelSchema) }), "4xx": errorBodySchema },
  },
  model: {
    summary: "An agent, as an OpenAI model",
    params: z.object({ agent_id: z.string() }),
    response: { 200: modelSchema, "4xx": errorBodySchema },
  },
  completion: {
    summary: "Run an agent as an OpenAI chat completion",
    body: completionRequest,
    response: {
      200: jsonOrStream(completionSchema),
      "4xx": errorBodySchema,
    },
  },
};

function modelOf({ _id, name, created_at }: ListedAgent): z.output<typeof modelSchema> {
  const created = Math.floor(new Date(created_at ?? 0).getTime() / 1000);
  return { id: _id, object: "model", created, owned_by: "harness-engine", name };
}

function sendOpenAiError(reply: FastifyReply, error: EngineError | InvalidRequest): FastifyReply {
  if (error instanceof EngineError) return withStatus(reply, error).send(errorBody(error));
  const param = error.faults[0]?.loc.slice(1).join(".");
  return reply.code(400).send(errorBody(new EngineError(400, error.message), param));
}

function addRoutes(app: App, { runs, turns, chats, usable, settings }: ProtocolParts): void {
  app.get("/v1/models", { schema: SCHEMAS.models }, async ({ caller }) => ({
    object: "list" as const,
    data: (await usable.list(caller)).map(modelOf),
  }));

  app.get("/v1/models/:agent_id", { schema: SCHEMAS.model }, async ({ params, caller }) => {
    const agent = await usable.require(caller, params.agent_id);
    if (!agent.enabled) throw new EngineError(404, "This agent is disabled", { code: "model_not_found" });
    return modelOf(agent);
  });

  app.post("/v1/chat/completions", { schema: SCHEMAS.completion }, async (request, reply) => {
    const { body, caller } = request;
    const agentId = body.model;
    const messages = body.messages.map(readMessage);
    const offer = await readOffer(usable, caller, agentId, () => toolsOf(body));
    const [turn, results] = [optionsOf(body, messages, offer), resultsOf(body)];
    const record = await beginOnce(request, chats, async (clientRequestId, newConversationId) => {
      if (results && messages.at(-1)?.role === "tool") {
        return answerPause(turns, caller, agentId, results, turn);
      }
      const command = { ...startOf(messages), results };
      const conversationId = await chats.conversationFor(caller, agentId, messages, newConversationId);
      return (
        await runs.admit({ caller, agentId, conversationId, command, turn, clientRequestId, onConflict: "queue" })
      ).record;
    });

    const completion = new ChatCompletion(record, originOf(request, settings));
    const remember = (): Promise<void> =>
      chats.remember(caller, record, [...messages, listedMessage("assistant", [completion.content])]);

    // Tools may have run by the time that anything fails, so the official clients must not send the request again.
    reply.header("x-harness-run-id", record.run_id).header("x-should-retry", "false");
    if (body.stream) {
      const encoder = completion.encoder(body.stream_options?.include_usage ?? false);
      return app.streams.send(reply, encoder, (reader) => runs.follow(record, 0, reader).then(remember));
    }
    await turns.read(record, completion.add);
    if (completion.failure) throw completion.failure;
    await remember();
    return completion.whole();
  });
}

export async function openAiRoutes(app: App, parts: ProtocolParts): Promise<void> {
  await app.register(async (scope: App) => {
    scope.setErrorHandler((error, _request, reply) => sendOpenAiError(reply, publicError(error, parts.log)));
    addRoutes(scope, parts);
    responseRoutes(scope, parts);
  });
}

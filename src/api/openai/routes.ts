// OpenAI's Chat Completions API, where a model is an agent.
import type { FastifyReply } from "fastify";
import { z } from "zod";
import type { InputFile } from "../../attachments/screening.ts";
import { EngineError } from "../../common/errors.ts";
import type { Log } from "../../common/log.ts";
import type { RunEvent } from "../../domain/events.ts";
import type { TurnOptions } from "../../domain/turn.ts";
import type { RunRecord } from "../../journal/records.ts";
import { errorBody } from "../../models/formats/openai-error.ts";
import { namedSchema, outputOf } from "../../models/relay/plain.ts";
import type { ListedAgent, UsableAgents } from "../../services/agents/usable.ts";
import type { Runs } from "../../services/runs/runs.ts";
import { requestIdOf, type StatelessChats } from "../../services/runs/stateless-chats.ts";
import type { Settings } from "../../settings/settings.ts";
import { outputSchemaField } from "../../tools/schemas/output.ts";
import type { App } from "../app.ts";
import { publicError, withStatus } from "../errors.ts";
import { contextOf, fileAt, listedMessage, MAX_MESSAGES, startOf } from "../message-list.ts";
import { EVENT_STREAM } from "../responses.ts";
import type { InvalidRequest } from "../validation.ts";
import { ChatCompletion, completionSchema, errorBodySchema } from "./chat-completion.ts";

const part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("refusal"), refusal: z.string() }),
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: z.string() }) }),
  z.object({ type: z.literal("file"), file: z.object({ file_data: z.string(), filename: z.string().nullish() }) }),
]);

const textOrParts = z.union(
  [z.string(), z.array(part)],
  "Expected text, or parts that are `text`, `image_url`, or `file` with `file_data`",
);

const responseFormat = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }),
  z.object({ type: z.literal("json_object") }),
  z.object({ type: z.literal("json_schema"), json_schema: z.object({ ...namedSchema, schema: outputSchemaField }) }),
]);

function askedOutput(format: z.output<typeof responseFormat> | null | undefined): TurnOptions["output"] {
  if (format?.type === "json_schema") return outputOf(format.json_schema);
  return format?.type === "json_object" ? { schema: { type: "object" } } : undefined;
}

/** Options that an agent's answer cannot meet are refused. Sampling and `tools` are ignored: the agent sets its own. */
const completionRequest = z.object({
  model: z.string(),
  messages: z.array(z.object({ role: z.string(), content: textOrParts.nullish() })).max(MAX_MESSAGES),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  n: z.literal(1, "An agent gives one answer").nullish(),
  tool_choice: z.enum(["auto", "none"], "An agent calls its own tools, not the client's").nullish(),
  response_format: responseFormat.nullish(),
});

function readPart(given: z.output<typeof part>): string | InputFile {
  if (given.type === "text") return given.text;
  if (given.type === "refusal") return given.refusal;
  if (given.type === "image_url") return fileAt(given.image_url.url, "image/jpeg");
  const { file_data: data, filename: name } = given.file;
  return data.startsWith("data:")
    ? fileAt(data, "application/pdf", name)
    : { mime_type: "application/pdf", data, name };
}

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
      200: {
        description: "The whole answer, or with `stream` its chunks",
        content: { "application/json": { schema: completionSchema }, ...EVENT_STREAM[200].content },
      },
      "4xx": errorBodySchema,
    },
  },
};

export interface OpenAiParts {
  runs: Runs;
  chats: StatelessChats;
  usable: UsableAgents;
  settings: Pick<Settings, "HARNESS_ENGINE_PUBLIC_URL">;
  log: Log;
}

function modelOf({ _id, name, created_at }: ListedAgent): z.output<typeof modelSchema> {
  const created = Math.floor(new Date(created_at ?? 0).getTime() / 1000);
  return { id: _id, object: "model", created, owned_by: "harness-engine", name };
}

function sendOpenAiError(reply: FastifyReply, error: EngineError | InvalidRequest): FastifyReply {
  if (error instanceof EngineError) return withStatus(reply, error).send(errorBody(error));
  const param = error.faults[0]?.loc.slice(1).join(".");
  return reply.code(400).send(errorBody(new EngineError(400, error.message), param));
}

function addRoutes(app: App, { runs, chats, usable, settings }: OpenAiParts): void {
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
    const { body, caller, headers, protocol, host } = request;
    const messages = body.messages.map(({ role, content }) =>
      listedMessage(role, Array.isArray(content) ? content.map(readPart) : [content ?? ""]),
    );
    const command = startOf(messages);
    const turn = { context: contextOf(messages), output: askedOutput(body.response_format) };
    const clientRequestId = requestIdOf(body.model, messages);
    async function begin(): Promise<RunRecord> {
      const target = { agentId: body.model, conversationId: await chats.conversationFor(caller, body.model, messages) };
      return (await runs.admit({ caller, ...target, command, turn, clientRequestId, onConflict: "queue" })).record;
    }
    // The official clients send a request again after a timeout or a lost connection. Its tools must not run twice.
    const isRetry = Number(headers["x-stainless-retry-count"]) > 0;
    const record = (isRetry && (await chats.retriedRun(caller, clientRequestId))) || (await begin());

    const completion = new ChatCompletion(record, settings.HARNESS_ENGINE_PUBLIC_URL ?? `${protocol}://${host}`);
    const remember = (): Promise<void> =>
      chats.remember(caller, record, [...messages, listedMessage("assistant", [completion.content])]);

    // Tools may have run by the time that anything fails, so the official clients must not send the request again.
    reply.header("x-harness-run-id", record.run_id).header("x-should-retry", "false");
    if (body.stream) {
      const encoder = completion.encoder(body.stream_options?.include_usage ?? false);
      return app.streams.send(reply, encoder, (reader) => runs.follow(record, 0, reader).then(remember));
    }
    const deliver = (events: RunEvent[]): undefined => {
      for (const event of events) completion.add(event);
    };
    await runs.follow(record, 0, { signal: new AbortController().signal, deliver });
    if (completion.failure) throw completion.failure;
    await remember();
    return completion.whole();
  });
}

export async function openAiRoutes(app: App, parts: OpenAiParts): Promise<void> {
  await app.register(async (scope: App) => {
    scope.setErrorHandler((error, _request, reply) => sendOpenAiError(reply, publicError(error, parts.log)));
    addRoutes(scope, parts);
  });
}

// A2A 1.0, in its JSON-RPC binding. Each agent has its own endpoint and card.
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { issuerOf } from "../../access/identity/issuer.ts";
import { EngineError } from "../../common/errors.ts";
import { digest } from "../../common/hash.ts";
import type { App } from "../app.ts";
import { publicError } from "../errors.ts";
import { rpcAnswer, rpcAnswerSchema, rpcId } from "../json-rpc.ts";
import { originOf } from "../origin.ts";
import type { ProtocolParts } from "../protocols.ts";
import { jsonOrStream } from "../responses.ts";
import { cardOf, cardSchema } from "./card.ts";
import { refuse, sendA2aError } from "./errors.ts";
import { Methods } from "./methods.ts";

const params = z.object({ agent_id: z.string() });

const SCHEMAS = {
  card: { summary: "An agent's A2A card", params, response: { 200: cardSchema } },
  call: {
    summary: "Call an agent over A2A 1.0",
    params,
    body: z.object({
      jsonrpc: z.literal("2.0"),
      id: rpcId.nullish(),
      method: z.string().max(256),
      params: z.unknown().optional(),
    }),
    response: { 200: jsonOrStream(rpcAnswerSchema), "4xx": rpcAnswerSchema },
  },
};

export async function a2aRoutes(app: App, parts: ProtocolParts): Promise<void> {
  const { usable, settings, log } = parts;

  // A card names the agent and says what it does, so it is only for those who may use that agent.
  app.get("/a2a/:agent_id/.well-known/agent-card.json", { schema: SCHEMAS.card }, async (request, reply) => {
    const agent = await usable.require(request.caller, request.params.agent_id);
    if (!agent.enabled) throw new EngineError(404, "This agent is disabled");
    const card = cardOf(agent, originOf(request, settings), issuerOf(settings));
    reply.header("cache-control", "private, max-age=300").header("etag", `"${digest([card], "base64url")}"`);
    if (agent.updated_at) reply.header("last-modified", new Date(agent.updated_at).toUTCString());
    return card;
  });

  await app.register(async (scope: App) => {
    scope.setErrorHandler((error, _request, reply) => sendA2aError(reply, publicError(error, log)));
    // A2A has an error of its own for a body that is not JSON.
    scope.removeContentTypeParser("text/plain");
    scope.post(
      "/a2a/:agent_id",
      { schema: SCHEMAS.call },
      async ({ caller, params, headers, body }, reply: FastifyReply) => {
        const version = String(headers["a2a-version"] || "1.0");
        if (!/^1\.0(\.\d+)?$/.test(version)) refuse("VERSION_NOT_SUPPORTED", "This agent speaks A2A 1.0");
        const result = await new Methods(parts, caller, params.agent_id, reply, body).call();
        return result && rpcAnswer(body, { result });
      },
    );
  });
}

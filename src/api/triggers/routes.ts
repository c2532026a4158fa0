import type { FastifyRequest } from "fastify";
import { z } from "zod";
import type { Identity } from "../../access/access.ts";
import { mapValues } from "../../common/map-values.ts";
import { triggeredCaller } from "../../domain/service-accounts.ts";
import { webhookPath } from "../../domain/triggers.ts";
import { receiptSchema } from "../../services/triggers/schemas.ts";
import type { OpenWebhook, Webhooks } from "../../services/triggers/webhooks.ts";
import { type App, PUBLIC, success } from "../app.ts";
import { successOf } from "../responses.ts";

const MAX_BODY_BYTES = 1024 * 1024;

const schema = {
  summary: "Send an event to an agent's webhook",
  description:
    "The body is JSON, a form or text. The webhook's `verify` says whether it needs a bearer or a signature.",
  params: z.object({ agent_id: z.string(), trigger_id: z.string() }),
  response: {
    202: successOf(receiptSchema),
    200: z.object({ challenge: z.string() }).describe("The answer to Slack's check of the address."),
  },
};

export async function webhookRoutes(app: App, parts: { webhooks: Webhooks; identity: Identity }): Promise<void> {
  const { webhooks, identity } = parts;
  const opened = new WeakMap<FastifyRequest, OpenWebhook>();

  async function onRequest(request: FastifyRequest): Promise<void> {
    const { agent_id, trigger_id } = request.params as z.output<typeof schema.params>;
    const webhook = await webhooks.open(agent_id, trigger_id, () => identity.identify(request));
    opened.set(request, webhook);
    // The memory that a body takes is charged to a caller, and a signature can be checked only once it has been read.
    request.caller = webhook.caller ?? triggeredCaller(webhook.record._id, trigger_id, undefined);
  }

  await app.register(async (scope: App) => {
    // A signature covers the bytes as they were sent.
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser("*", { parseAs: "buffer" }, (_request, bytes, done) => done(null, bytes));
    const options = { schema, config: PUBLIC, bodyLimit: MAX_BODY_BYTES, onRequest };
    scope.post(webhookPath(":agent_id", ":trigger_id"), options, async (request, reply) => {
      const headers = mapValues(request.headers, (text) => `${text}`);
      const bytes = (request.body as Buffer | undefined) ?? Buffer.alloc(0);
      const answer = await webhooks.receive(opened.get(request) as OpenWebhook, { headers, bytes });
      return "challenge" in answer ? reply.code(200).send(answer) : reply.code(202).send(success(answer));
    });
  });
}

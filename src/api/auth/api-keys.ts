import type { FastifyReply } from "fastify";
import { z } from "zod";
import type { Credential } from "../../access/accounts/accounts.ts";
import { timestamp } from "../../domain/timestamp.ts";
import type { ApiKeys } from "../../services/accounts/api-keys.ts";
import { deletedSchema } from "../../services/saving.ts";
import { type App, success } from "../app.ts";
import { answers, successOf } from "../responses.ts";

const PATH = "/api/auth/api-keys";

export const apiKeySchema = z.object({
  id: z.string(),
  name: z.string(),
  ending: z.string().describe("The key's last characters, by which its owner can tell it from others."),
  created_at: timestamp,
  expires_at: timestamp,
});
export const newApiKeySchema = apiKeySchema.extend({ key: z.string() });

const SCHEMAS = {
  list: { summary: "List your API keys", response: answers(z.array(apiKeySchema)) },
  create: {
    summary: "Create an API key, shown only once",
    body: z.strictObject({
      name: z.string().trim().min(1).max(100),
      expires_in_days: z.int().min(1).max(365).default(90),
    }),
    response: { 201: successOf(newApiKeySchema) },
  },
  revoke: {
    summary: "Revoke an API key",
    params: z.object({ id: z.string() }),
    response: answers(deletedSchema),
  },
};

export function viewKey({ _id, name = "", ending, created_at, expires_at }: Credential): z.input<typeof apiKeySchema> {
  return { id: _id, name, ending, created_at, expires_at };
}

/** This is the only answer that holds the key, so no cache may keep it. */
export function sendNewKey(
  reply: FastifyReply,
  { secret, credential }: { secret: string; credential: Credential },
): FastifyReply {
  return reply
    .code(201)
    .header("cache-control", "no-store")
    .send(success({ ...viewKey(credential), key: secret }));
}

export function apiKeyRoutes(app: App, { apiKeys }: { apiKeys: ApiKeys }): void {
  app.get(PATH, { schema: SCHEMAS.list }, async ({ caller }) => success((await apiKeys.list(caller)).map(viewKey)));

  app.post(PATH, { schema: SCHEMAS.create }, async ({ caller, body }, reply) =>
    sendNewKey(reply, await apiKeys.create(caller, body.name, body.expires_in_days)),
  );

  app.delete(`${PATH}/:id`, { schema: SCHEMAS.revoke }, async ({ caller, params }) => {
    await apiKeys.revoke(caller, params.id);
    return success({ deleted: params.id });
  });
}

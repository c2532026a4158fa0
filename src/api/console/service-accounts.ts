import { z } from "zod";
import { timestamp } from "../../domain/timestamp.ts";
import {
  type AccountWithKeys,
  newServiceAccountSchema,
  type ServiceAccounts,
} from "../../services/accounts/service-accounts.ts";
import { pageSchema } from "../../services/paging.ts";
import { deletedSchema } from "../../services/saving.ts";
import { type App, success } from "../app.ts";
import { apiKeySchema, newApiKeySchema, sendNewKey, viewKey } from "../auth/api-keys.ts";
import { answers, successOf } from "../responses.ts";
import { searchQuery } from "./requests.ts";

const PATH = "/api/service-accounts";
const params = z.object({ id: z.string().describe("Its subject, or `TEAM/NAME`.") });
const deleted = answers(deletedSchema);

export const serviceAccountSchema = z.object({
  subject: z.string(),
  handle: z.string().describe("`TEAM/NAME`, as a webhook's `callers` names it."),
  team: z.string(),
  member: newServiceAccountSchema.shape.member.unwrap(),
  created_at: timestamp,
  keys: z.array(apiKeySchema),
});

const SCHEMAS = {
  list: {
    summary: "List your teams' service accounts",
    querystring: searchQuery,
    response: answers(pageSchema(serviceAccountSchema)),
  },
  create: {
    summary: "Create a service account for a team",
    body: newServiceAccountSchema,
    response: { 201: successOf(serviceAccountSchema) },
  },
  delete: { summary: "Delete a service account, with its keys", params, response: deleted },
  createKey: {
    summary: "Create an API key for a service account, shown only once",
    params,
    body: z.strictObject({
      name: z.string().trim().min(1).max(100),
      expires_in_days: z.int().min(1).max(3650).default(365),
    }),
    response: { 201: successOf(newApiKeySchema) },
  },
  revokeKey: {
    summary: "Revoke a service account's API key",
    params: params.extend({ key_id: z.string() }),
    response: deleted,
  },
};

function view({ _id, handle, team, groups, created_at, keys }: AccountWithKeys): z.input<typeof serviceAccountSchema> {
  return { subject: _id, handle, team, member: groups.length > 0, created_at, keys: keys.map(viewKey) };
}

export function serviceAccountRoutes(app: App, accounts: ServiceAccounts): void {
  app.get(PATH, { schema: SCHEMAS.list }, async ({ caller, query }) => {
    const page = await accounts.list(caller, query);
    return success({ ...page, items: page.items.map(view) });
  });

  app.post(PATH, { schema: SCHEMAS.create }, async ({ caller, body }, reply) =>
    reply.code(201).send(success(view(await accounts.create(caller, body)))),
  );

  app.delete(`${PATH}/:id`, { schema: SCHEMAS.delete }, async ({ caller, params }) =>
    success({ deleted: (await accounts.delete(caller, params.id)).handle }),
  );

  app.post(`${PATH}/:id/keys`, { schema: SCHEMAS.createKey }, async ({ caller, params, body }, reply) =>
    sendNewKey(reply, await accounts.createKey(caller, params.id, body.name, body.expires_in_days)),
  );

  app.delete(`${PATH}/:id/keys/:key_id`, { schema: SCHEMAS.revokeKey }, async ({ caller, params }) => {
    await accounts.revokeKey(caller, params.id, params.key_id);
    return success({ deleted: params.key_id });
  });
}

import { z } from "zod";
import { pageSchema } from "../../services/paging.ts";
import { eventViewSchema, triggerViewSchema } from "../../services/triggers/schemas.ts";
import type { Triggers } from "../../services/triggers/triggers.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { pageQuery, searchQuery } from "./requests.ts";

const PATH = "/api/triggers";
const ONE = `${PATH}/:agent_id/:trigger_id`;
const params = z.object({ agent_id: z.string(), trigger_id: z.string() });

export const runNowSchema = z.strictObject({
  payload: z.unknown().optional().describe("For a webhook: the `body` that its templates see."),
  client_request_id: z.string().min(1).max(256).optional().describe("A repeat of it starts nothing."),
});

const SCHEMAS = {
  list: {
    summary: "List the triggers of the agents that you may edit",
    querystring: searchQuery.extend({ agent_id: z.string().optional() }),
    response: answers(pageSchema(triggerViewSchema)),
  },
  get: { summary: "Get a trigger, with its next times", params, response: answers(triggerViewSchema) },
  history: {
    summary: "List a trigger's events, newest first",
    params,
    querystring: pageQuery,
    response: answers(pageSchema(eventViewSchema)),
  },
  run: { summary: "Run a trigger now", params, body: runNowSchema.nullish(), response: answers(eventViewSchema) },
};

export function triggerRoutes(app: App, triggers: Triggers): void {
  app.get(PATH, { schema: SCHEMAS.list }, async ({ caller, query }) => success(await triggers.list(caller, query)));

  app.get(ONE, { schema: SCHEMAS.get }, async ({ caller, params }) => success(await triggers.get(caller, params)));

  app.get(`${ONE}/events`, { schema: SCHEMAS.history }, async ({ caller, params, query }) =>
    success(await triggers.history(caller, params, query)),
  );

  app.post(`${ONE}/run`, { schema: SCHEMAS.run }, async ({ caller, params, body }) =>
    success(await triggers.runNow(caller, params, { body: body?.payload, key: body?.client_request_id })),
  );
}

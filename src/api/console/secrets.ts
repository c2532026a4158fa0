import { z } from "zod";
import { secretNameSchema } from "../../domain/secrets.ts";
import { pageSchema } from "../../services/paging.ts";
import { rotationSchema, secretFieldsSchema, secretViewSchema, teamField } from "../../services/secrets/schemas.ts";
import type { Secrets } from "../../services/secrets/secrets.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { flag, searchQuery } from "./requests.ts";

const PATH = "/api/secrets";
const params = z.object({ name: secretNameSchema });

const SCHEMAS = {
  list: { summary: "List secrets", querystring: searchQuery, response: answers(pageSchema(secretViewSchema)) },
  set: {
    summary: "Create a secret, or replace its value",
    params,
    // Strict, so that `?team=` is refused. If it were ignored, the secret would become the caller's own.
    querystring: z.strictObject({}),
    body: secretFieldsSchema,
    response: answers(secretViewSchema),
  },
  delete: {
    summary: "Delete a secret, and name what used it",
    params,
    querystring: z
      .strictObject({
        team: teamField,
        user: z.string().min(1).max(320).optional().describe("For admins: the subject whose it is."),
      })
      .refine(({ team, user }) => !(team && user), "A secret belongs to a team or to a user, not to both"),
    response: answers(secretViewSchema),
  },
  rotate: {
    summary: "Encrypt all secrets with the first key (admins)",
    querystring: z.strictObject({
      discard_unreadable: flag.describe("Deletes those that no key of the engine's opens."),
    }),
    response: answers(rotationSchema),
  },
};

export function secretRoutes(app: App, secrets: Secrets): void {
  app.get(PATH, { schema: SCHEMAS.list }, async ({ query, caller }) => success(await secrets.list(caller, query)));

  app.put(`${PATH}/:name`, { schema: SCHEMAS.set }, async ({ params, body, caller }) =>
    success(await secrets.set(caller, params.name, body)),
  );

  app.delete(`${PATH}/:name`, { schema: SCHEMAS.delete }, async ({ params, query, caller }) =>
    success(await secrets.delete(caller, params.name, query)),
  );

  app.post("/api/admin/secrets/rotate", { schema: SCHEMAS.rotate }, async ({ query, caller }) =>
    success(await secrets.rotate(caller, query.discard_unreadable)),
  );
}

import { z } from "zod";
import type { Deliveries } from "../../services/notifications/deliveries.ts";
import { deliveryFilterSchema, deliveryViewSchema } from "../../services/notifications/schemas.ts";
import { pageSchema } from "../../services/paging.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { pageQuery } from "./requests.ts";

const PATH = "/api/notifications";

const SCHEMAS = {
  list: {
    summary: "List the notifications of what you may edit, newest first",
    querystring: pageQuery.extend(deliveryFilterSchema.shape),
    response: answers(pageSchema(deliveryViewSchema)),
  },
  resend: {
    summary: "Send a notification again, under the same id",
    params: z.object({ id: z.string() }),
    response: answers(deliveryViewSchema),
  },
};

export function notificationRoutes(app: App, deliveries: Deliveries): void {
  app.get(PATH, { schema: SCHEMAS.list }, async ({ query, caller }) => success(await deliveries.list(caller, query)));

  app.post(`${PATH}/:id/resend`, { schema: SCHEMAS.resend }, async ({ params, caller }) =>
    success(await deliveries.resend(caller, params.id)),
  );
}

import { z } from "zod";
import type { Forks } from "../../services/conversations/forks.ts";
import { forkedSchema } from "../../services/conversations/schemas.ts";
import { type App, success } from "../app.ts";
import { successOf } from "../responses.ts";
import { turnId } from "../runs/schemas.ts";

const schema = {
  summary: "Begin a conversation as a copy of this one, up to a turn",
  params: z.object({ id: z.string() }),
  body: z.strictObject({
    turn_id: turnId.optional().describe("The last turn to copy, on any branch. By default, the latest."),
    idempotency_key: z.string().min(1).max(1024).optional(),
  }),
  response: { 200: successOf(forkedSchema), 201: successOf(forkedSchema) },
};

export function forkRoutes(app: App, forks: Forks): void {
  app.post("/api/chat/conversations/:id/fork", { schema }, async ({ params, body, caller }, reply) => {
    const forked = await forks.fork(caller, params.id, body);
    return reply.code(forked.created ? 201 : 200).send(success(forked));
  });
}

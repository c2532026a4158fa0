import { z } from "zod";
import { caseResultSchema, evaluationSchema, newEvaluationSchema } from "../../evaluation/schemas.ts";
import type { Evaluations } from "../../services/evaluations/evaluations.ts";
import { pageSchema } from "../../services/paging.ts";
import { type App, success } from "../app.ts";
import { answers, successOf } from "../responses.ts";
import { pageQuery } from "./requests.ts";

const PATH = "/api/evaluations";
const params = z.object({ id: z.string() });

const SCHEMAS = {
  start: {
    summary: "Run cases on variants of an agent, with no real tool",
    body: newEvaluationSchema,
    response: { 202: successOf(evaluationSchema) },
  },
  list: {
    summary: "List your evaluations, newest first",
    querystring: pageQuery.extend({ agent_id: z.string().optional() }),
    response: answers(pageSchema(evaluationSchema)),
  },
  get: { summary: "An evaluation's progress and report", params, response: answers(evaluationSchema) },
  results: {
    summary: "An evaluation's trials, by case",
    params,
    querystring: pageQuery,
    response: answers(pageSchema(caseResultSchema)),
  },
  cancel: { summary: "Cancel an evaluation", params, response: answers(evaluationSchema) },
};

export function evaluationRoutes(app: App, evaluations: Evaluations): void {
  app.post(PATH, { schema: SCHEMAS.start }, async ({ caller, body }, reply) =>
    reply.code(202).send(success(await evaluations.start(caller, body))),
  );
  app.get(PATH, { schema: SCHEMAS.list }, async ({ caller, query }) => success(await evaluations.list(caller, query)));
  app.get(`${PATH}/:id`, { schema: SCHEMAS.get }, async ({ caller, params }) =>
    success(await evaluations.get(caller, params.id)),
  );
  app.get(`${PATH}/:id/results`, { schema: SCHEMAS.results }, async ({ caller, params, query }) =>
    success(await evaluations.results(caller, params.id, query)),
  );
  app.post(`${PATH}/:id/cancel`, { schema: SCHEMAS.cancel }, async ({ caller, params }) =>
    success(await evaluations.cancel(caller, params.id)),
  );
}

// Stored cases, and the ratings that some of them are made from.
import { z } from "zod";
import { caseSchema } from "../../domain/cases.ts";
import type { Cases } from "../../services/evaluations/cases.ts";
import type { Ratings } from "../../services/evaluations/ratings.ts";
import {
  caseFromRunSchema,
  madeCaseSchema,
  newRatingSchema,
  ratingSchema,
  savedCasesSchema,
} from "../../services/evaluations/schemas.ts";
import { pageSchema } from "../../services/paging.ts";
import { deletedSchema } from "../../services/saving.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { pageQuery } from "./requests.ts";

const [CASES, RATINGS] = ["/api/cases", "/api/ratings"];
const ofAgent = pageQuery.extend({ agent_id: z.string() });
const params = z.object({ run_id: z.string() });
const deleted = answers(deletedSchema);

const SCHEMAS = {
  list: { summary: "List an agent's cases, by name", querystring: ofAgent, response: answers(pageSchema(caseSchema)) },
  save: { summary: "Store cases", body: savedCasesSchema, response: answers(z.object({ saved: z.int() })) },
  delete: {
    summary: "Delete a case",
    querystring: z.object({ agent_id: z.string(), name: z.string() }),
    response: deleted,
  },
  fromRun: { summary: "Make a case of a real turn", body: caseFromRunSchema, response: answers(madeCaseSchema) },
  ratings: {
    summary: "List an agent's ratings, newest first",
    querystring: ofAgent,
    response: answers(pageSchema(ratingSchema)),
  },
  own: {
    summary: "Your ratings in a conversation",
    querystring: z.object({ conversation_id: z.string() }),
    response: answers(z.array(ratingSchema)),
  },
  rate: { summary: "Rate an answer", params, body: newRatingSchema, response: answers(ratingSchema) },
  withdraw: { summary: "Withdraw a rating", params, response: deleted },
};

export function caseRoutes(app: App, { cases, ratings }: { cases: Cases; ratings: Ratings }): void {
  app.get(CASES, { schema: SCHEMAS.list }, async ({ caller, query }) => success(await cases.list(caller, query)));
  app.put(CASES, { schema: SCHEMAS.save }, async ({ caller, body }) => success(await cases.save(caller, body)));
  app.delete(CASES, { schema: SCHEMAS.delete }, async ({ caller, query }) => {
    await cases.delete(caller, query.agent_id, query.name);
    return success({ deleted: query.name });
  });
  app.post(`${CASES}/from-run`, { schema: SCHEMAS.fromRun }, async ({ caller, body }) =>
    success(await cases.fromRun(caller, body)),
  );
  app.get(RATINGS, { schema: SCHEMAS.ratings }, async ({ caller, query }) =>
    success(await ratings.list(caller, query)),
  );
  app.get(`${RATINGS}/own`, { schema: SCHEMAS.own }, async ({ caller, query }) =>
    success(await ratings.own(caller, query.conversation_id)),
  );
  app.put(`${RATINGS}/:run_id`, { schema: SCHEMAS.rate }, async ({ caller, params, body }) =>
    success(await ratings.rate(caller, params.run_id, body)),
  );
  app.delete(`${RATINGS}/:run_id`, { schema: SCHEMAS.withdraw }, async ({ caller, params }) => {
    await ratings.withdraw(caller, params.run_id);
    return success({ deleted: params.run_id });
  });
}

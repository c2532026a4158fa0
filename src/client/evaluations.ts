// Evaluations, cases and ratings.
import { path, type Transport } from "./transport.ts";
import type * as Api from "./types.ts";

const EVALUATIONS = "/api/evaluations";

export function evaluations({ request }: Transport) {
  const at = (id: string): string => EVALUATIONS + path`/${id}`;
  return {
    /** Resolves once it is at work. Poll `get` until its `status` is no longer `running`. */
    start: (body: Api.NewEvaluation) => request<Api.Evaluation>("POST", EVALUATIONS, { body }),
    list: (query?: Api.PageQuery & { agent_id?: string }) =>
      request<Api.Page<Api.Evaluation>>("GET", EVALUATIONS, { query }),
    get: (id: string) => request<Api.Evaluation>("GET", at(id)),
    results: (id: string, query?: Api.PageQuery) =>
      request<Api.Page<Api.CaseResult>>("GET", `${at(id)}/results`, { query }),
    cancel: (id: string) => request<Api.Evaluation>("POST", `${at(id)}/cancel`),
  };
}

type OfAgent = Api.PageQuery & { agent_id: string };

/** For those who may edit the agent. */
export function cases({ request }: Transport) {
  return {
    list: (query: OfAgent) => request<Api.Page<Api.Case>>("GET", "/api/cases", { query }),
    /** Each replaces the stored case of its name. */
    save: (body: Api.SavedCases) => request<{ saved: number }>("PUT", "/api/cases", { body }),
    delete: (agent_id: string, name: string) =>
      request<{ deleted: string }>("DELETE", "/api/cases", { query: { agent_id, name } }),
    fromRun: (body: Api.CaseFromRun) => request<Api.MadeCase>("POST", "/api/cases/from-run", { body }),
  };
}

export function ratings({ request }: Transport) {
  return {
    rate: (runId: string, body: Api.NewRating) => request<Api.Rating>("PUT", path`/api/ratings/${runId}`, { body }),
    withdraw: (runId: string) => request<{ deleted: string }>("DELETE", path`/api/ratings/${runId}`),
    own: (conversation_id: string) => request<Api.Rating[]>("GET", "/api/ratings/own", { query: { conversation_id } }),
    /** For those who may edit the agent. */
    list: (query: OfAgent) => request<Api.Page<Api.Rating>>("GET", "/api/ratings", { query }),
  };
}

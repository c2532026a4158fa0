// Evaluations of agents.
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

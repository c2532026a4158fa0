import { path, type Transport } from "./transport.ts";
import type * as Api from "./types.ts";

const USAGE = "/api/v1/usage";
const ALLOWED_MODELS = "/api/v1/allowed-models";
const budgetAt = (id: string): string => path`/api/v1/budgets/${id}`;

export function spend({ request, send }: Transport) {
  return {
    usage: {
      /** By default by day, for this month. */
      report: (query?: Partial<Api.UsageQuery>) => request<Api.UsageReport>("GET", USAGE, { query }),
      csv: async (query?: Partial<Api.UsageQuery>): Promise<Blob> =>
        (await send("GET", USAGE, { query: { ...query, format: "csv" } })).blob(),
    },
    budgets: {
      list: () => request<{ items: Api.BudgetView[] }>("GET", "/api/v1/budgets"),
      get: (id: string) => request<Api.BudgetView>("GET", budgetAt(id)),
      /** For admins. Creates it, or replaces it. */
      set: (id: string, body: Api.BudgetFields) => request<Api.BudgetView>("PUT", budgetAt(id), { body }),
      delete: (id: string) => request<{ deleted: string }>("DELETE", budgetAt(id)),
    },
    allowedModels: {
      get: () => request<Api.AllowedModelList>("GET", ALLOWED_MODELS),
      /** For admins. Null allows every model. */
      set: (models: Api.AllowedModelList["models"]) =>
        request<Api.AllowedModelList>("PUT", ALLOWED_MODELS, { body: { models } }),
    },
  };
}

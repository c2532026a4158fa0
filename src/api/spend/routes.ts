import { z } from "zod";
import { deletedSchema } from "../../services/saving.ts";
import type { AllowedModels } from "../../services/spend/allowed-models.ts";
import type { Budgets } from "../../services/spend/budgets.ts";
import {
  allowedModelsSchema,
  budgetFieldsSchema,
  budgetIdSchema,
  budgetViewSchema,
  usageQuerySchema,
  usageReportSchema,
} from "../../services/spend/schemas.ts";
import { type UsageReports, usageCsv } from "../../services/spend/usage.ts";
import { type App, success } from "../app.ts";
import { answers, answersOrCsv, FORMAT_FIELD, sendCsv, wantsCsv } from "../responses.ts";

const BUDGETS = "/api/v1/budgets";
const ALLOWED_MODELS = "/api/v1/allowed-models";
const params = z.object({ budget_id: budgetIdSchema });

const SCHEMAS = {
  usage: {
    summary: "Tokens and cost by user, team, agent, model or day",
    querystring: usageQuerySchema.extend(FORMAT_FIELD),
    response: answersOrCsv(usageReportSchema),
  },
  list: { summary: "List budgets", response: answers(z.object({ items: z.array(budgetViewSchema) })) },
  get: { summary: "A budget, and how much of it is spent", params, response: answers(budgetViewSchema) },
  set: {
    summary: "Create or replace a budget (admins)",
    params,
    body: budgetFieldsSchema,
    response: answers(budgetViewSchema),
  },
  delete: { summary: "Delete a budget (admins)", params, response: answers(deletedSchema) },
  allowed: { summary: "The models that agents and overrides can name", response: answers(allowedModelsSchema) },
  allow: {
    summary: "Replace the list of allowed models (admins)",
    body: allowedModelsSchema,
    response: answers(allowedModelsSchema),
  },
};

export interface SpendServices {
  usage: UsageReports;
  budgets: Budgets;
  allowedModels: AllowedModels;
}

export function spendRoutes(app: App, { usage, budgets, allowedModels }: SpendServices): void {
  app.get(
    "/api/v1/usage",
    { schema: SCHEMAS.usage },
    async ({ query: { format, ...query }, headers, caller }, reply) => {
      const report = await usage.report(caller, query);
      if (!wantsCsv(format, headers)) return success(report);
      const file = `usage-by-${report.group_by}-${report.from}-to-${report.to}.csv`;
      return sendCsv(reply, file, usageCsv(report));
    },
  );

  app.get(BUDGETS, { schema: SCHEMAS.list }, async ({ caller }) => success({ items: await budgets.list(caller) }));

  app.get(`${BUDGETS}/:budget_id`, { schema: SCHEMAS.get }, async ({ params, caller }) =>
    success(await budgets.get(caller, params.budget_id)),
  );

  app.put(`${BUDGETS}/:budget_id`, { schema: SCHEMAS.set }, async ({ params, body, caller }) =>
    success(await budgets.set(caller, params.budget_id, body)),
  );

  app.delete(`${BUDGETS}/:budget_id`, { schema: SCHEMAS.delete }, async ({ params, caller }) => {
    await budgets.delete(caller, params.budget_id);
    return success({ deleted: params.budget_id });
  });

  app.get(ALLOWED_MODELS, { schema: SCHEMAS.allowed }, async () => success(await allowedModels.get()));

  app.put(ALLOWED_MODELS, { schema: SCHEMAS.allow }, async ({ body, caller }) =>
    success(await allowedModels.set(caller, body)),
  );
}

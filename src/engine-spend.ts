// The part of the composition root that builds the services for usage, budgets and allowed models.
import type { SpendServices } from "./api/spend/routes.ts";
import type { Engine } from "./engine.ts";
import { AllowedModels } from "./services/spend/allowed-models.ts";
import { Budgets } from "./services/spend/budgets.ts";
import { Holders } from "./services/spend/holders.ts";
import { UsageReports } from "./services/spend/usage.ts";

export function createSpendServices({ store, access, spend, models, signIn: { accounts } }: Engine): SpendServices {
  const holders = new Holders({ spenders: spend.spenders, store, access, accounts });
  return {
    usage: new UsageReports({ access, ledger: spend.ledger, holders }),
    budgets: new Budgets({ access, accounts, spend, holders }),
    allowedModels: new AllowedModels({ access, rules: spend.rules, models }),
  };
}

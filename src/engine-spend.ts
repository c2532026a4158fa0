// The part of the composition root that builds the services for usage, budgets and allowed models.
import type { SpendServices } from "./api/spend/routes.ts";
import type { Engine } from "./engine.ts";
import { AllowedModels } from "./services/spend/allowed-models.ts";
import { Budgets } from "./services/spend/budgets.ts";
import { Holders } from "./services/spend/holders.ts";
import { UsageReports } from "./services/spend/usage.ts";

export function createSpendServices(engine: Engine): SpendServices {
  const { store, access, spend, models, binder } = engine;
  const { accounts } = engine.signIn;
  const holders = new Holders({ spenders: spend.spenders, store, access, accounts });
  return {
    usage: new UsageReports({ access, ledger: spend.ledger, holders }),
    budgets: new Budgets({ access, accounts, spend, holders, binder }),
    allowedModels: new AllowedModels({ access, rules: spend.rules, models }),
  };
}

import type { AllowedModelList, Client } from "../../client/index.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { clientCommand, ONE_OR_MORE, type OptionsOf } from "../subcommands.ts";
import { print, printJson, remark } from "../terminal.ts";
import { modelOf } from "../values.ts";

export const USAGE = `Usage: harness-engine models COMMAND [--json]

  allowed                   List the models that agents and overrides can name
  allow PROVIDER/ID...      As an admin, replace that list. A final * matches any ending, as in 'openai/gpt-5*'
  allow-all                 As an admin, remove the list

${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

function show(list: AllowedModelList, { json }: Options): void {
  if (json) printJson(list);
  else if (!list.models?.length) remark(list.models ? "No model is allowed." : "Every model is allowed.");
  else for (const { provider, id } of list.models) print(`${provider}/${id}\n`);
}

async function allowed({ allowedModels }: Client, options: Options): Promise<void> {
  show(await allowedModels.get(), options);
}

/** With no names, it allows every model. */
async function allow({ allowedModels }: Client, options: Options, ...names: string[]): Promise<void> {
  show(await allowedModels.set(names.length > 0 ? names.map(modelOf) : null), options);
}

export const run = clientCommand(USAGE, OPTIONS, {
  allowed: { operands: 0, run: allowed },
  allow: { operands: ONE_OR_MORE, run: allow },
  "allow-all": { operands: 0, run: allow },
});

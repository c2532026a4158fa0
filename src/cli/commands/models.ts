import { parseArgs } from "node:util";
import type { ModelChoice } from "../../domain/model.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect } from "../connection.ts";
import { print, printJson, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine models COMMAND [--json]

  allowed                   List the models that agents and overrides can name
  allow PROVIDER/MODEL...   As an admin, replace that list. A final * matches any ending, as in 'openai/gpt-5*'
  allow-all                 As an admin, remove the list

${CONNECTION_HELP}`;

function parseModel(name: string): ModelChoice {
  const [, provider, id] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
  if (!provider || !id) throw new UsageError(`Write '${name}' as PROVIDER/MODEL.`);
  return { provider, id };
}

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: { json: { type: "boolean" } }, allowPositionals: true });
  const [verb = "", ...names] = positionals;
  if (!(names.length > 0 ? ["allow"] : ["allowed", "allow-all"]).includes(verb)) throw new UsageError(USAGE);
  const wanted = names.length > 0 ? names.map(parseModel) : null;
  const { allowedModels } = connect(environment);
  const list = await (verb === "allowed" ? allowedModels.get() : allowedModels.set(wanted));
  if (values.json) printJson(list);
  else if (!list.models?.length) remark(list.models ? "No model is allowed." : "Every model is allowed.");
  else for (const { provider, id } of list.models) print(`${provider}/${id}\n`);
  return 0;
}

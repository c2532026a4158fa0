import { parseArgs } from "node:util";
import type { Client } from "../../client/index.ts";
import { casesAsYaml } from "../../domain/case-text.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect, gather } from "../connection.ts";
import { readCases } from "../files/case-files.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";

export const USAGE = `Usage: harness-engine cases COMMAND [--json]

  add RUN...          Store each run's turn as a case, with its history and its tools' results
      --name NAME     For one run
      --contains TEXT, --judge RUBRIC   What to expect, besides the same tools
      --print         Print it as a file would have it, and store nothing
  apply PATH...       Store the cases in these files and folders. Each replaces the one of its name
  list AGENT          The agent's cases
  get AGENT           Print them as a file
  delete AGENT NAME

\`eval --stored AGENT\` runs them. ${CONNECTION_HELP}`;

const STRING = { type: "string" } as const;
const OPTIONS = {
  json: { type: "boolean" },
  print: { type: "boolean" },
  name: STRING,
  contains: STRING,
  judge: STRING,
} as const;
type Options = ReturnType<typeof parseArgs<{ options: typeof OPTIONS }>>["values"];
type Subcommand = (client: Client, operands: string[], options: Options) => Promise<void>;

const add: Subcommand = async (client, runs, { name, contains, judge, print: dry_run, json }) => {
  for (const [at, run_id] of runs.entries()) {
    const made = await client.cases
      .fromRun({ run_id, name, expect: { contains, judge }, dry_run })
      .catch(({ message }: Error) => Promise.reject(new Error(`${run_id}: ${message}`)));
    if (json) printJson(made);
    else if (dry_run) print(`${at > 0 ? "---\n" : ""}${casesAsYaml({ agent: made.agent_id, cases: [made.case] })}`);
    else print(`added ${made.case.name}\n`, "green");
    for (const warning of made.warnings) remark(`${made.case.name}: ${warning}`, "yellow");
  }
};

const apply: Subcommand = async (client, paths, { json }) => {
  for (const [agent_id, written] of readCases(paths)) {
    const { saved } = await client.cases.save({ agent_id, cases: written.map(({ value }) => value) });
    if (json) printJson({ agent_id, saved });
    else print(`stored ${saved} for ${agent_id}\n`, "green");
  }
};

const list: Subcommand = async (client, [agent_id = ""], { json }) => {
  const cases = await gather((page) => client.cases.list({ ...page, agent_id }));
  if (json) return printJson(cases);
  printTable(
    ["NAME", "CHECKS", "MESSAGE"],
    cases.map(({ name, expect = {}, message }) => [name, Object.keys(expect).join(", "), message]),
  );
};

const get: Subcommand = async (client, [agent = ""], { json }) => {
  const file = { agent, cases: await gather((page) => client.cases.list({ ...page, agent_id: agent })) };
  if (json) printJson(file);
  else print(casesAsYaml(file));
};

const remove: Subcommand = async (client, [agent = "", name = ""]) => void (await client.cases.delete(agent, name));

/** Each with how many operands it takes, if that is fixed. */
const SUBCOMMANDS = new Map<string, [Subcommand, number?]>([
  ["add", [add]],
  ["apply", [apply]],
  ["list", [list, 1]],
  ["get", [get, 1]],
  ["delete", [remove, 2]],
]);

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [verb = "", ...operands] = positionals;
  const [subcommand, count = Math.max(operands.length, 1)] = SUBCOMMANDS.get(verb) ?? [];
  if (!subcommand || operands.length !== count || (values.name && count > 1)) throw new UsageError(USAGE);
  const stray = verb !== "add" && Object.keys(values).find((option) => option !== "json");
  if (stray) throw new UsageError(`\`cases ${verb}\` does not take --${stray}.`);
  await subcommand(connect(environment), operands, values);
  return 0;
}

import type { Client } from "../../client/index.ts";
import { casesAsYaml } from "../../domain/case-text.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP } from "../connection.ts";
import { readCases } from "../files/case-files.ts";
import { gather } from "../reading.ts";
import { clientCommand, ONE_OR_MORE, type OptionsOf } from "../subcommands.ts";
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
type Options = OptionsOf<typeof OPTIONS>;

async function add(client: Client, options: Options, ...runs: string[]): Promise<void> {
  const { name, contains, judge, print: dry_run, json } = options;
  if (name && runs.length > 1) throw new UsageError("--name is for one run.");
  for (const [at, run_id] of runs.entries()) {
    const made = await client.cases
      .fromRun({ run_id, name, expect: { contains, judge }, dry_run })
      .catch(({ message }: Error) => Promise.reject(new Error(`${run_id}: ${message}`)));
    if (json) printJson(made);
    else if (dry_run) print(`${at > 0 ? "---\n" : ""}${casesAsYaml({ agent: made.agent_id, cases: [made.case] })}`);
    else print(`added ${made.case.name}\n`, "green");
    for (const warning of made.warnings) remark(`${made.case.name}: ${warning}`, "yellow");
  }
}

async function apply(client: Client, { json }: Options, ...paths: string[]): Promise<void> {
  for (const [agent_id, written] of readCases(paths)) {
    const { saved } = await client.cases.save({ agent_id, cases: written.map(({ value }) => value) });
    if (json) printJson({ agent_id, saved });
    else print(`stored ${saved} for ${agent_id}\n`, "green");
  }
}

async function list(client: Client, { json }: Options, agent_id: string): Promise<void> {
  const cases = await gather((page) => client.cases.list({ ...page, agent_id }));
  if (json) return printJson(cases);
  printTable(
    ["NAME", "CHECKS", "MESSAGE"],
    cases.map(({ name, expect = {}, message }) => [name, Object.keys(expect).join(", "), message]),
  );
}

async function get(client: Client, { json }: Options, agent: string): Promise<void> {
  const file = { agent, cases: await gather((page) => client.cases.list({ ...page, agent_id: agent })) };
  if (json) printJson(file);
  else print(casesAsYaml(file));
}

async function remove(client: Client, { json }: Options, agent: string, name: string): Promise<void> {
  const deleted = await client.cases.delete(agent, name);
  if (json) printJson(deleted);
  else print(`deleted ${name}\n`, "green");
}

export const run = clientCommand(USAGE, OPTIONS, {
  add: { operands: ONE_OR_MORE, options: ["name", "contains", "judge", "print"], run: add },
  apply: { operands: ONE_OR_MORE, run: apply },
  list: { operands: 1, run: list },
  get: { operands: 1, run: get },
  delete: { operands: 2, run: remove },
});

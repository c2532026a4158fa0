// What `eval` and `compare` share: all but their exit code.
import { accessSync, constants, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { ApiError, type Client, type Failure, type NewEvaluation, stringifyJson } from "../../client/index.ts";
import type { Mistake, Written } from "../../common/written.ts";
import type { Environment } from "../../settings/settings.ts";
import { UsageError } from "../command.ts";
import { CONNECTION_HELP, connect } from "../connection.ts";
import { readCases, type WrittenCase } from "../files/case-files.ts";
import { FileMistakes } from "../files/text.ts";
import { gather } from "../reading.ts";
import { print } from "../terminal.ts";
import { modelOf } from "../values.ts";
import { junitOf } from "./junit.ts";
import { type Finished, printReport } from "./reports.ts";
import { readVariant, variantFor, type WrittenVariant } from "./variants.ts";
import { watch } from "./watch.ts";

export const OPTIONS_HELP = `  --stored AGENT     Run its stored cases, in place of files
  --on VARIANT       live, version=N or an agent's file, and after commas model=PROVIDER/ID or harness=ID
  --only TEXT        Only the cases with this in their name
  --repeats N        Run each case so often (1)
  --concurrency N    How many at once (8)
  --max-usd N        Stop at this cost, for each agent (10)
  --judge MODEL      PROVIDER/ID of the model that judges (the first variant's)
  --junit FILE       Write JUnit XML
  --json-file FILE   Write every trial as JSON. --json prints that in place of the report

No real tool runs: each is answered from the case. ${CONNECTION_HELP}`;

const STRING = { type: "string" } as const;
const OPTIONS = {
  on: { type: "string", multiple: true },
  json: { type: "boolean" },
  ...{ stored: STRING, only: STRING, repeats: STRING, concurrency: STRING, judge: STRING, junit: STRING },
  ...{ "max-usd": STRING, "json-file": STRING },
} as const;

interface Job {
  request: NewEvaluation;
  /** Where the request's cases and variants were written. */
  sources: Record<string, (Written | undefined)[]>;
}

function numberOf(option: string, given: string | undefined): number | undefined {
  if (given !== undefined && !(Number(given) > 0)) throw new UsageError(`--${option} takes a number above 0.`);
  return given === undefined ? undefined : Number(given);
}

async function jobOf(client: Client, agent_id: string, cases: WrittenCase[], written: WrittenVariant[]): Promise<Job> {
  const variants = await Promise.all(written.map((variant) => variantFor(client, agent_id, variant)));
  return {
    request: { agent_id, cases: cases.map(({ value }) => value), variants: variants.map(({ variant }) => variant) },
    sources: { cases: cases.map(({ source }) => source), variants: variants.map(({ source }) => source) },
  };
}

async function storedCases(client: Client, agent: string): Promise<Map<string, WrittenCase[]>> {
  const cases = await gather((page) => client.cases.list({ ...page, agent_id: agent }));
  if (cases.length === 0)
    throw new Error(`${agent} has no stored cases. \`cases add\` and \`cases apply\` store some.`);
  const written = cases.map((value): WrittenCase => {
    const file = `The stored case '${value.name}'`;
    return {
      agent,
      value,
      source: { file, value, mistake: (path, message) => ({ file, field: path.join("."), message }) },
    };
  });
  return new Map([[agent, written]]);
}

/** The engine's refusal, by file and line wherever it is about a file. */
function located(error: unknown, { request, sources }: Job): unknown {
  if (!(error instanceof ApiError)) return error;
  const { mistakes } = error.body as Partial<Failure>;
  const first = sources.cases?.[0];
  if (error.code === "agent_not_found" && first) {
    const message = `There is no agent '${request.agent_id}'. To try one that is not saved, name its file with --on.`;
    return new FileMistakes([{ file: first.file, field: "agent", message }]);
  }
  const told = mistakes?.map(({ path, message }): Mistake => {
    const [list = "", at = 0, ...rest] = path;
    const inner = list === "variants" ? rest.slice(1) : rest;
    const label = list === "variants" ? `--on ${request.variants?.[Number(at)]?.label ?? "live"}` : path.join(".");
    return sources[list]?.[Number(at)]?.mistake(inner, message) ?? { file: label, field: inner.join("."), message };
  });
  return told ? new FileMistakes(told) : error;
}

/** Runs the cases of each agent in turn, and reports. */
export async function evaluate(
  args: string[],
  environment: Environment,
  usage: string,
  leastVariants: number,
): Promise<Finished[]> {
  const { values, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const { on = [], only = "", junit, "json-file": jsonFile } = values;
  if (Boolean(values.stored) === positionals.length > 0 || on.length < leastVariants) throw new UsageError(usage);
  const settings = {
    repeats: numberOf("repeats", values.repeats),
    concurrency: numberOf("concurrency", values.concurrency),
    max_usd: numberOf("max-usd", values["max-usd"]),
    judge_model: values.judge === undefined ? undefined : modelOf(values.judge),
  };
  const variants = on.length > 0 ? on.map(readVariant) : [{}];
  const chosen = [...(values.stored ? await storedCases(connect(environment), values.stored) : readCases(positionals))]
    .map(([agent, cases]) => ({ agent, cases: cases.filter(({ value }) => value.name.includes(only)) }))
    .filter(({ cases }) => cases.length > 0);
  if (chosen.length === 0) throw new Error(`No case has '${only}' in its name.`);
  // Found out now, and not once the money is spent.
  for (const folder of [junit, jsonFile].flatMap((file) => (file ? dirname(file) : []))) {
    mkdirSync(folder, { recursive: true });
    accessSync(folder, constants.W_OK);
  }
  const client = connect(environment);
  const jobs = await Promise.all(chosen.map(({ agent, cases }) => jobOf(client, agent, cases, variants)));
  const start = (job: Job, dry_run = false) =>
    client.evaluations
      .start({ ...job.request, ...settings, dry_run })
      .catch((error) => Promise.reject(located(error, job)));
  for (const job of jobs.slice(1)) await start(job, true);

  const finished: Finished[] = [];
  for (const job of jobs) {
    const evaluation = await watch(client, await start(job));
    finished.push(evaluation);
    if (!values.json) printReport(evaluation);
    if (evaluation.status === "cancelled") break;
  }
  const json = `${stringifyJson(finished)}\n`;
  if (values.json) print(json);
  if (jsonFile) writeFileSync(jsonFile, json);
  if (junit) writeFileSync(junit, junitOf(finished));
  return finished;
}

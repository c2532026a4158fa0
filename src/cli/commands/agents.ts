import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { type AgentView, ApiError, type Client } from "../../client/index.ts";
import type { Change } from "../agent-changes.ts";
import { CONNECTION_HELP } from "../connection.ts";
import type { FileChange } from "../program-code.ts";
import { gather } from "../reading.ts";
import { RELEASE_COMMANDS } from "../releases.ts";
import { clientCommand, ONE_OR_MORE, type OptionsOf } from "../subcommands.ts";
import { print, printJson, printTable } from "../terminal.ts";

export const USAGE = `Usage: harness-engine agents COMMAND [--json]

  apply PATH...   Create or update the agents in these YAML or JSON files and folders. A mistake in one changes none
  diff PATH...    Check them, and show what \`apply\` would change. Exits with 3 if that is anything
  get ID...       Print agents as files
  export ID DIR   Write an agent's file to DIR, with its program's folder
  list            List the agents that you can see

  stage PATH...                Save them as versions that do not go live
  versions ID                  What is live, with each version's errors, ratings and cost
  rollout ID VERSION PERCENT   Send a share of new conversations to a version
  promote ID [VERSION]         Make it live. By default the rollout's, or else the one just staged
  rollback ID [VERSION]        End the rollout, or else go back to what was live before

${CONNECTION_HELP}`;

const OPTIONS = { json: { type: "boolean" } } as const;

type Options = OptionsOf<typeof OPTIONS>;

const DIFFERS = 3;

// Loaded on demand, so that `list` does not wait for the parsers and schemas.
const loadText = () => import("../files/agent-text.ts");
const loadChanges = () => import("../agent-changes.ts");
const loadCode = () => import("../program-code.ts");

async function plan(client: Client, paths: string[]): Promise<Change[]> {
  const [{ readAgents }, { planChanges, remarkWarnings }, { readAll }] = await Promise.all([
    import("../files/agent-files.ts"),
    loadChanges(),
    import("../files/agent-paths.ts"),
  ]);
  const files = readAgents(readAll(paths));
  if (files.length === 0) throw new Error(`There is no agent in ${paths.join(", ")}.`);
  const changes = await planChanges(client, files);
  remarkWarnings(changes);
  return changes;
}

const summaryOf = ({ file, outcome }: Change): object => ({ id: file.id, file: file.source.file, outcome });

async function apply(client: Client, { json }: Options, ...paths: string[]): Promise<void> {
  const changes = await plan(client, paths);
  await (await loadChanges()).applyChanges(client, changes);
  if (json) printJson(changes.map(summaryOf));
  else
    for (const { file, outcome } of changes)
      print(`${outcome} ${file.id}\n`, outcome === "unchanged" ? "dim" : "green");
}

async function stage(client: Client, { json }: Options, ...paths: string[]): Promise<void> {
  const staged = await (await loadChanges()).stageChanges(client, await plan(client, paths));
  if (json) printJson(staged);
  else
    for (const { id, version, staged: isNew } of staged)
      print(`${isNew ? "staged" : "unchanged"} ${id}, version ${version}\n`);
}

async function codeChanges(client: Client, { file, stored }: Change): Promise<FileChange[]> {
  const was = stored?.program?.code;
  if (!file.code || was === file.fields.program?.code) return [];
  const { compareCode, downloadCode } = await loadCode();
  return compareCode(file.id, was ? await downloadCode(client, file.id, was) : new Map(), file.code);
}

async function diff(client: Client, { json }: Options, ...paths: string[]): Promise<number> {
  const changes = (await plan(client, paths)).filter(({ outcome }) => outcome !== "unchanged");
  const { toYaml } = await loadText();
  const summaries: object[] = [];
  for (const change of changes) {
    const { file, before, after } = change;
    const code = await codeChanges(client, change);
    const files = file.code && code.map(({ path, outcome }) => ({ path, outcome }));
    summaries.push({ ...summaryOf(change), before: before ?? null, after, files });
    if (json) continue;
    const [was, is] = [before ? toYaml(before) : "", toYaml(after)];
    const patch = createTwoFilesPatch(file.id, file.source.file, was, is, undefined, undefined, {
      headerOptions: FILE_HEADERS_ONLY,
    });
    const lines = [patch, ...code.map((each) => each.patch)].flatMap((text) => text.split(/^/m));
    for (const line of lines) print(line, line[0] === "+" ? "green" : line[0] === "-" ? "red" : undefined);
  }
  if (json) printJson(summaries);
  return changes.length > 0 ? DIFFERS : 0;
}

async function get(client: Client, { json }: Options, ...ids: string[]): Promise<void> {
  const { asWritten, toYaml } = await loadText();
  const read = (id: string): Promise<AgentView> =>
    client.agents.get(id).catch((error: Error) => {
      throw error instanceof ApiError && error.status === 403 ? new Error(`${id}: ${error.message}`) : error;
    });
  const agents = (await Promise.all(ids.map(read))).map((agent) => asWritten(agent._id, agent));
  print(
    json ? `${JSON.stringify(agents.length > 1 ? agents : agents[0], null, 2)}\n` : agents.map(toYaml).join("---\n"),
  );
}

async function exportAgent(client: Client, { json }: Options, id: string, to: string): Promise<void> {
  const [{ asWritten, toYaml }, { downloadCode, writeCode }] = await Promise.all([loadText(), loadCode()]);
  const written = asWritten(id, await client.agents.get(id));
  const { code, ...program } = (written.program ?? {}) as { code?: string };
  const [file, folder] = [join(to, `${id}.yaml`), join(to, id)];
  const paths = code ? [file, folder] : [file];
  const taken = paths.find((path) => existsSync(path));
  if (taken) throw new Error(`${taken} exists already.`);
  const files = code && (await downloadCode(client, id, code));
  mkdirSync(to, { recursive: true });
  if (files) writeCode(folder, files);
  writeFileSync(file, toYaml(files ? { ...written, program: { folder: `./${id}`, ...program } } : written));
  if (json) printJson(paths);
  else for (const path of paths) print(`wrote ${path}\n`, "green");
}

function rowOf({ _id, name = "", harness, model, version, enabled }: AgentView): string[] {
  const modelName = [model?.provider, model?.id].filter(Boolean).join("/") || "default";
  return [_id, harness?.id ?? "", modelName, String(version), enabled === false ? `${name} (disabled)` : name];
}

async function list(client: Client, { json }: Options): Promise<void> {
  const agents = await gather(client.agents.list);
  if (json) printJson(agents);
  else printTable(["ID", "HARNESS", "MODEL", "VERSION", "NAME"], agents.map(rowOf));
}

export const run = clientCommand(USAGE, OPTIONS, {
  apply: { operands: ONE_OR_MORE, run: apply },
  diff: { operands: ONE_OR_MORE, run: diff },
  get: { operands: ONE_OR_MORE, run: get },
  export: { operands: 2, run: exportAgent },
  list: { operands: 0, run: list },
  stage: { operands: ONE_OR_MORE, run: stage },
  ...RELEASE_COMMANDS,
});

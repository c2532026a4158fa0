// Makes an engine's agents match their files: all of them, or none.

import { isDeepStrictEqual } from "node:util";
import { type AgentView, ApiError, type Client, type Issue, type SaveAgent } from "../client/index.ts";
import { chunksOf } from "../common/chunks.ts";
import { messageOf } from "../common/errors.ts";
import type { Mistake } from "../common/written.ts";
import { withImportedServers } from "../compat/caipe/seed-files.ts";
import { secretsIn } from "../domain/secrets.ts";
import { encodeFiles } from "../sandboxes/programs/code-files.ts";
import type { AgentFile } from "./files/agent-files.ts";
import { FILE_FIELDS, KEPT_FIELDS } from "./files/agent-schema.ts";
import { asWritten } from "./files/agent-text.ts";
import { FileMistakes, refuseMistakes, remarkWarning } from "./files/text.ts";
import { unlessMissing } from "./reading.ts";

const REQUESTS_AT_ONCE = 8;

export interface Change {
  file: AgentFile;
  stored: AgentView | undefined;
  outcome: "created" | "updated" | "unchanged";
  /** Both as a file would have them. */
  before: Record<string, unknown> | undefined;
  after: Record<string, unknown>;
  errors: Mistake[];
  warnings: Mistake[];
}

/** A save that sets these fields, and clears the others. */
function saveOf(agent: object, names: string[]): SaveAgent {
  return Object.fromEntries(names.map((name) => [name, (agent as Record<string, unknown>)[name] ?? null]));
}

export function saveOfFile({ fields }: AgentFile): SaveAgent {
  return saveOf(
    fields,
    FILE_FIELDS.filter((name) => name in fields || !KEPT_FIELDS.includes(name)),
  );
}

/** "C# helper" and "C++ helper" give one id, and are not one name spelt in two ways, as "Ops bot" and "ops-bot" are. */
function isAnotherName(stored: string, written: string): boolean {
  const [one, other] = [stored, written].map((name) => String(name).toLowerCase());
  const words = (name = ""): string => name.replace(/[^a-z0-9]/g, "");
  const signs = (name = ""): string => name.replace(/[\s_-]/g, "");
  return words(one) === words(other) && signs(one) !== signs(other);
}

async function plan(client: Client, written: AgentFile, ids: ReadonlySet<string>): Promise<Change> {
  const file = await withImportedServers(written, async (id) =>
    Boolean(await client.mcpServers.get(id).catch(unlessMissing)),
  );
  const { id, fields, source } = file;
  const stored = await client.agents.get(id).catch(unlessMissing);
  if (file.isIdDerived && stored && isAnotherName(stored.name, fields.name)) {
    const message = `Required, since the id that this name gives belongs to "${stored.name}". To replace that agent, write \`id: ${id}\`.`;
    throw new FileMistakes([source.mistake(["id"], message)]);
  }
  const agent_config = saveOfFile(file);
  const before = stored && asWritten(id, stored);
  const after = asWritten(id, { ...stored, ...agent_config });
  const outcome = before ? (isDeepStrictEqual(before, after) ? "unchanged" : "updated") : "created";
  const change = { file, stored, outcome, before, after, errors: [], warnings: [] } satisfies Change;
  // An unchanged file may name a secret that has since been deleted, or deleted and set again.
  const namesSecrets = secretsIn(JSON.stringify(fields.workspace)).length > 0 && stored?.permissions.can_write;
  if (outcome === "unchanged" && !namesSecrets) return change;

  const context = { validation_context: stored ? "update" : "create", agent_id: id } as const;
  const report = await client.agents.validate({ agent_config, ...context }).catch((error: ApiError) => {
    throw error.status === 403 ? new FileMistakes([source.mistake([], `${id}: ${error.message}`)]) : error;
  });
  // The engine cannot yet judge a subagent that is saved along with this one.
  const isPending = ({ field_path }: Issue): boolean =>
    ids.has(fields.subagents[Number(/^subagents\.(\d+)$/.exec(field_path)?.[1])]?.agent_id ?? "");
  const located = (issues: Issue[]): Mistake[] =>
    issues
      .filter((issue) => !isPending(issue))
      .map(({ field_path, message }) => source.mistake(field_path.split("."), message));
  if (outcome === "unchanged" && !report.warnings.some(({ code }) => code === "secret_bound_again")) {
    return {
      ...change,
      warnings: located(report.warnings.filter(({ field_path }) => field_path.startsWith("workspace.network"))),
    };
  }
  return {
    ...change,
    outcome: before ? "updated" : "created",
    errors: located(report.errors),
    warnings: located(report.warnings),
  };
}

/** Subagents come before the agents that name them. */
function inOrderOfNeed(files: readonly AgentFile[]): AgentFile[] {
  const waiting = new Map(files.map((file) => [file.id, file]));
  function visit(id: string): AgentFile[] {
    const file = waiting.get(id);
    waiting.delete(id);
    return file ? [...file.fields.subagents.flatMap(({ agent_id }) => visit(agent_id)), file] : [];
  }
  return files.flatMap(({ id }) => visit(id));
}

/** Has the engine check every file, and changes nothing. */
export async function planChanges(client: Client, files: readonly AgentFile[]): Promise<Change[]> {
  const ids = new Set(files.map(({ id }) => id));
  const changes: Change[] = [];
  for (const some of chunksOf(inOrderOfNeed(files), REQUESTS_AT_ONCE)) {
    changes.push(...(await Promise.all(some.map((file) => plan(client, file, ids)))));
  }
  refuseMistakes(changes.flatMap(({ errors }) => errors));
  return changes;
}

function refusalOf({ source }: AgentFile, error: unknown): Mistake[] {
  const { errors = [] } = ((error instanceof ApiError && error.body.report) || {}) as { errors?: Issue[] };
  if (errors.length === 0) return [source.mistake([], messageOf(error))];
  return errors.map(({ field_path, message }) => source.mistake(field_path.split("."), message));
}

/** Some refusals come only with the save, such as of a right that the caller lacks. Earlier saves are then undone. */
export async function applyChanges({ agents }: Client, changes: readonly Change[]): Promise<void> {
  const undoing: { file: AgentFile; undo(): Promise<unknown> }[] = [];
  for (const change of changes) {
    const { file, stored } = change;
    if (change.outcome === "unchanged") continue;
    try {
      if (file.code && file.fields.program?.code !== stored?.program?.code)
        await agents.uploadCode(encodeFiles(file.code));
      const save = { ...saveOfFile(file), expected_revision: stored?.version };
      const { version } = await (stored ? agents.update(file.id, save) : agents.create(save, file.id));
      // The engine may spell a field otherwise than the file, such as a team.
      if (version === stored?.version) change.outcome = "unchanged";
      const back = stored && { ...saveOf(stored, FILE_FIELDS), expected_revision: version };
      undoing.unshift({ file, undo: () => (back ? agents.update(file.id, back) : agents.delete(file.id)) });
    } catch (error) {
      const mistakes = refusalOf(file, error);
      for (const { file: saved, undo } of undoing) {
        await undo().catch((fault) =>
          mistakes.push(saved.source.mistake([], `Saved, and not undone: ${messageOf(fault)}`)),
        );
      }
      throw new FileMistakes(mistakes);
    }
  }
}

/** None goes live, so there is nothing to undo if one is refused. */
export async function stageChanges(
  { agents }: Client,
  changes: readonly Change[],
): Promise<{ id: string; version: number; staged: boolean }[]> {
  const unsaved =
    "It has no live version to stand beside. `agents apply` creates it, and `eval --on` tries it unsaved.";
  refuseMistakes(changes.flatMap(({ file, stored }) => (stored ? [] : [file.source.mistake([], unsaved)])));
  const staged = [];
  for (const { file } of changes) {
    try {
      if (file.code) await agents.uploadCode(encodeFiles(file.code));
      staged.push({ id: file.id, ...(await agents.stage(file.id, saveOfFile(file))) });
    } catch (error) {
      throw new FileMistakes(refusalOf(file, error));
    }
  }
  return staged;
}

export function remarkWarnings(changes: readonly Change[]): void {
  changes.flatMap(({ file, warnings }) => [...file.warnings, ...warnings]).forEach(remarkWarning);
}

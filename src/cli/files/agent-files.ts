// Reads agents from files.

import type { z } from "zod";
import { agentIdFor } from "../../agents/agent-id.ts";
import { isMapping, type Mapping, type Mistake, type Path, type Written } from "../../common/written.ts";
import { type Entry, seedEntries, withOwnFieldNames } from "../../compat/caipe/seed-files.ts";
import { isHosted } from "../../domain/coding.ts";
import { PROGRAM } from "../../domain/program.ts";
import { type CodeFiles, codeIdOf } from "../../sandboxes/programs/code-files.ts";
import { folderOf } from "./agent-paths.ts";
import { type AgentFields, agentFileSchema, FILE_FIELDS, fileSchemaOf } from "./agent-schema.ts";
import { readEach } from "./documents.ts";
import { listFolder, readFolder, UnfitFolder } from "./program-folder.ts";
import { type KnownFields, mistakesOf, unknownField } from "./schema-mistakes.ts";
import { isServerList } from "./server-files.ts";
import { FileMistakes, refuseMistakes } from "./text.ts";

export interface AgentFile extends Entry {
  id: string;
  /** The file gives no id, so it was made of the name. */
  isIdDerived: boolean;
  /** In place of `program.folder`, they have the id of what is in it. */
  fields: AgentFields;
  code?: CodeFiles;
}

/** Parsing drops a key that it does not know, and a misspelt `interrupt_on` must not go unnoticed. */
function droppedKeys(given: unknown, kept: unknown, path: Path = []): Path[] {
  if (typeof given !== "object" || typeof kept !== "object" || !given || !kept) return [];
  return Object.entries(given).flatMap(([key, value]) =>
    Object.hasOwn(kept, key) ? droppedKeys(value, (kept as Mapping)[key], [...path, key]) : [[...path, key]],
  );
}

const knownFields: KnownFields = (path) => (path.length === 1 ? FILE_FIELDS : []);

/** A rule under a server's name with a typing error would let its tools run unasked. */
function idleRules(source: Written, fields: AgentFields): Mistake[] {
  const { interrupt_on, allowed_tools, subagents } = fields;
  const own = ["builtin", ...(isHosted(fields) || subagents.length > 0 ? [PROGRAM] : [])];
  return Object.keys(interrupt_on)
    .filter((server) => !own.includes(server) && !Object.hasOwn(allowed_tools, server))
    .map((server) =>
      source.mistake(["interrupt_on", server], "This is neither `builtin` nor a server in allowed_tools."),
    );
}

function withCode(agent: AgentFile): AgentFile {
  const { source, fields, warnings } = agent;
  if (!fields.program?.folder) return agent;
  const { folder, ...program } = fields.program;
  const told = (message: string): Mistake => source.mistake(["program", "folder"], message);
  if (program.code)
    throw new FileMistakes([told("Give either this or `code`, which names a folder that was uploaded.")]);
  try {
    const root = folderOf(source.file, folder);
    const listing = listFolder(root, source.file);
    const code = readFolder(root, listing);
    const remarks = [...listing.leftOut, ...(code.size === 0 ? ["It has no files that are not ignored."] : [])];
    const uploaded = { ...fields, program: { ...program, code: codeIdOf(code) } };
    return { ...agent, code, fields: uploaded, warnings: [...warnings, ...remarks.map(told)] };
  } catch (error) {
    const isTheFolders = error instanceof UnfitFolder || (error as NodeJS.ErrnoException).syscall;
    throw isTheFolders ? new FileMistakes([told((error as Error).message)]) : error;
  }
}

function readAgent(entry: Entry): AgentFile[] {
  const { source } = entry;
  if (!isMapping(source.value))
    throw new FileMistakes([source.mistake([], "Expected an agent, with a name and a system_prompt.")]);
  // In YAML, a key with nothing after it is null.
  const written = Object.fromEntries(Object.entries(source.value).filter(([, value]) => value !== null));
  const { given, warnings } = withOwnFieldNames(written, entry);
  const { data, error } = fileSchemaOf(given).safeParse(given, { reportInput: true });
  const unknown = droppedKeys(given, data ?? agentFileSchema.shape, []).filter((path) => data || path.length === 1);
  const faults = error?.issues.flatMap((issue) => mistakesOf(source, issue, knownFields)) ?? [];
  refuseMistakes([...unknown.map((path) => unknownField(source, path, knownFields)), ...faults]);
  const { $schema: _schema, id, ...fields } = data as z.output<typeof agentFileSchema>;
  refuseMistakes(idleRules(source, fields));
  // Ids drop non-ASCII letters, so "Café" and "Cafè" would get the same one, and one agent would replace the other.
  if (!id && (!/[a-z0-9]/i.test(fields.name) || /(?![a-z0-9])[\p{L}\p{M}\p{N}]/iu.test(fields.name))) {
    throw new FileMistakes([source.mistake(["id"], "Required, unless the name is in the letters A to Z and digits.")]);
  }
  return [withCode({ ...entry, id: id ?? agentIdFor(fields.name), isIdDerived: !id, fields, warnings })];
}

function agentEntries(document: Written): Entry[] {
  const isCases = isMapping(document.value) && "cases" in document.value && "agent" in document.value;
  return seedEntries(document) ?? (isCases || isServerList(document) ? [] : [{ source: document, warnings: [] }]);
}

/** Documents that only list MCP servers or cases are skipped. */
export function readAgents(documents: readonly Written[]): AgentFile[] {
  const agents = readEach(documents, (source) => readEach(agentEntries(source), readAgent));
  const lastOf = new Map(agents.map((agent) => [agent.id, agent]));
  refuseMistakes(
    agents.flatMap((agent) => {
      const other = lastOf.get(agent.id) as AgentFile;
      const { file, line } = other.source.mistake([], "");
      return other === agent ? [] : [agent.source.mistake(["id"], `${file}:${line} also defines ${agent.id}.`)];
    }),
  );
  return agents;
}

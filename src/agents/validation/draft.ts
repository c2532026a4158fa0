// Reads the fields that a save may set. A faulty one is reported and left out, so that the rest can still be checked.

import { z } from "zod";
import {
  type Agent,
  type AgentDialect,
  agentFieldsSchema,
  DEFAULT_HARNESS,
  harnessSelectionSchema,
  memoryPolicySchema,
  workspaceSchema,
} from "../../domain/agent.ts";
import { isCoding } from "../../domain/coding.ts";
import { programSchema } from "../../domain/program.ts";
import { savedTriggersSchema } from "../../domain/triggers.ts";
import { outputSchemaField } from "../../tools/schemas/output.ts";
import { type Finding, removal } from "./findings.ts";
import { applyFixes } from "./fixes.ts";
import type { FieldPath } from "./report.ts";

const MAX_CHARACTERS = 1_000_000;
const MAX_DEPTH = 32;
const MAX_REFERENCES = 256;

const { shape } = agentFieldsSchema;
const nonBlank = (text: z.ZodString, longest: number): z.ZodString =>
  text.max(longest).regex(/\S/, "Must not be blank");
/** It may be blank only beside a program or a coding harness. */
export const promptSchema = shape.system_prompt.max(200_000);
const ids = (most: number): z.ZodArray<z.ZodString> => z.array(z.string().min(1).max(256)).max(most);

/** The agent's fields, with the bounds that apply to a save. A stored agent may be beyond them: others write them too. */
export const draftSchema = agentFieldsSchema.extend({
  name: nonBlank(shape.name, 200),
  description: shape.description.unwrap().max(10_000).default(""),
  system_prompt: promptSchema.regex(/\S/, "Must not be blank"),
  output_schema: outputSchemaField.optional(),
  harness: harnessSelectionSchema.strict().prefault({ id: DEFAULT_HARNESS }),
  program: programSchema.strict().optional().describe(`${shape.program.description}`),
  memory: memoryPolicySchema.strict().optional(),
  workspace: workspaceSchema.strict().prefault({}).describe(`${shape.workspace.description}`),
  triggers: savedTriggersSchema.optional().describe(`${shape.triggers.description}`),
  allowed_tools: shape.allowed_tools.refine(
    (servers) => Object.keys(servers).length <= MAX_REFERENCES,
    `At most ${MAX_REFERENCES} servers`,
  ),
  subagents: shape.subagents.unwrap().max(MAX_REFERENCES).default([]),
  skills: ids(MAX_REFERENCES).default([]),
  datasource_ids: ids(200).optional(),
  rag_collection_ids: ids(50).optional(),
  shared_with_teams: ids(MAX_REFERENCES).default([]),
});

export type Draft = Partial<z.output<typeof draftSchema>>;

/** Every field that a save may set, by name. */
export function savedFields({ carried }: AgentDialect): Record<string, z.ZodType> {
  return { ...draftSchema.shape, ...carried };
}

/** What the checks of a harness read. A stored agent and a draft are both one. */
export type Outline = Draft & Pick<Agent, "harness">;

function shapeFault(value: unknown, depth: number): string | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  if (depth === MAX_DEPTH) return `Nested more than ${MAX_DEPTH} deep.`;
  for (const [key, part] of Object.entries(value)) {
    const fault = key.includes("\0") ? "A key holds a NUL character." : shapeFault(part, depth + 1);
    if (fault) return fault;
  }
  return undefined;
}

/** Why a value cannot be stored, or is too much to check, if so. */
export function storageFault(value: unknown, longest = MAX_CHARACTERS): string | undefined {
  const isLong = (): boolean => JSON.stringify(value ?? null).length > longest;
  return shapeFault(value, 0) ?? (isLong() ? `Longer than ${longest.toLocaleString("en")} characters.` : undefined);
}

/** Where a field has several forms and the value has the type of only one, the faults that it has as that form. */
function faultsOfIntendedForm(issue: z.core.$ZodIssue): z.core.$ZodIssue[] | undefined {
  if (issue.code !== "invalid_union") return undefined;
  const forms = issue.errors.filter(
    (faults) => !faults.some(({ code, path }) => code === "invalid_type" && !path.length),
  );
  return forms.length === 1 ? forms[0] : undefined;
}

export function schemaFindings(error: Pick<z.ZodError, "issues">, at: FieldPath, code = "invalid_field"): Finding[] {
  return error.issues.flatMap((issue) => {
    const path = [...at, ...(issue.path as FieldPath)];
    const issues = faultsOfIntendedForm(issue);
    if (issues) return schemaFindings({ issues }, path, code);
    if (issue.code !== "unrecognized_keys") return [{ code, path, message: issue.message.replace(/(?<![.?])$/, ".") }];
    return issue.keys.map((key) => ({
      code,
      path: [...path, key],
      message: "Unknown key.",
      fix: removal([...path, key]),
    }));
  });
}

function readField(name: string, schema: z.ZodType, given: unknown): { value?: unknown; findings: Finding[] } {
  const fault = storageFault(given);
  if (fault) return { findings: [{ code: "invalid_field", path: [name], message: fault }] };
  const { data, error } = schema.safeParse(given);
  if (!error) return { value: data, findings: [] };
  if (given === undefined) return { findings: [{ code: "missing_field", path: [name], message: "Required." }] };
  const findings = schemaFindings(error, [name]);
  if (name !== "harness" && name !== "memory") return { findings };
  // Most keys of these two have defaults. Without its faulty keys, either can still be checked against the harness.
  const faulty = findings.map(({ path }) => removal(path.slice(1, 2)));
  return { value: schema.safeParse(applyFixes(given as object, faulty)).data, findings };
}

/** Keys that a save may not set are dropped. */
export function readDraft(dialect: AgentDialect, fields: object): { draft: Draft; findings: Finding[] } {
  const given = dialect.read(fields);
  const schemas = {
    ...savedFields(dialect),
    ...((Boolean(given.program) || isCoding(given)) && { system_prompt: promptSchema }),
  };
  const read = Object.entries(schemas).map(([name, schema]) => ({
    name,
    ...readField(name, schema, given[name]),
  }));
  const draft = Object.fromEntries(read.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])));
  return { draft, findings: read.flatMap(({ findings }) => findings) };
}

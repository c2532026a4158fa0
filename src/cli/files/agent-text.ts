// Writes an agent as a file would have it.
import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import type { z } from "zod";
import { isMapping, type Mapping } from "../../common/written.ts";
import { setFieldsOf } from "../../domain/agent.ts";
import { type AgentFields, agentFileSchema, FILE_FIELDS, programFileSchema } from "./agent-schema.ts";

/** What a field is when a file leaves it out. */
const DEFAULTS: Mapping = {
  ...agentFileSchema.parse({ name: "-", system_prompt: "-" }),
  name: "",
  system_prompt: "",
  approval_policy: "rules_only",
  shared_with_teams: [],
};

const PROGRAM_DEFAULTS: Mapping = { ...DEFAULTS, harness: programFileSchema.parse({ name: "-" }).harness };

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, part]) => (part == null ? [] : [[key, withoutNulls(part)]])),
  );
}

/** An agent's fields in the schema's order, less those at their default. Equal agents give equal results. */
export function asWritten(id: string, agent: object): Mapping {
  const stored = setFieldsOf(agent);
  const fields = FILE_FIELDS.flatMap((name) => {
    const schema: z.ZodType = agentFileSchema.shape[name as keyof AgentFields];
    const given = name === "builtin_tools" ? withoutNulls(stored[name]) : stored[name];
    const value = JSON.parse(JSON.stringify(schema.safeParse(given).data ?? given ?? null));
    if (value === null || isDeepStrictEqual(value, (stored.program ? PROGRAM_DEFAULTS : DEFAULTS)[name])) return [];
    // `none` only means that there is no `execute`. Beside a program, it would read as if its folder were not kept.
    if (name === "workspace" && value.persistence === "none") delete value.persistence;
    const isPlainHarness = name === "harness" && isDeepStrictEqual(value, schema.safeParse(value.id).data);
    return [[name, isPlainHarness ? value.id : value]];
  });
  return { id, ...Object.fromEntries(fields) };
}

export function toYaml(written: Mapping): string {
  return stringify(written, { lineWidth: 0, aliasDuplicateObjects: false });
}

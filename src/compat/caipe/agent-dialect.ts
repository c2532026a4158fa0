// The other names for an agent's fields: those of Dynamic Agents, and those under `blueprint`.
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { type AgentDialect, DEFAULT_HARNESS, setFieldsOf, withProgramDefaults } from "../../domain/agent.ts";
import type { JsonObject } from "../../domain/messages.ts";

function harnessOf({ execution_harness_id }: JsonObject): { id: string } {
  const id = String(execution_harness_id ?? "").trim();
  return { id: ["", "dynamic_agents"].includes(id) ? DEFAULT_HARNESS : id };
}

/** The first release kept the workspace and the approval policy only in `blueprint`. */
function blueprintFields({ blueprint }: JsonObject): JsonObject {
  const { workspace, tools } = (blueprint ?? {}) as { workspace?: unknown; tools?: { approval_policy?: unknown } };
  const policy = tools && (tools.approval_policy ?? "sensitive_only");
  // `always` was saved as rules in `interrupt_on`.
  return { workspace, approval_policy: policy === "always" ? "rules_only" : policy };
}

function read(document: object): JsonObject {
  // A null in the document hides what `blueprint` says, so a save can clear these fields.
  const fields = setFieldsOf({ ...blueprintFields(document as JsonObject), ...document });
  fields.harness ??= harnessOf(fields);
  if (fields.model_id !== undefined) {
    fields.model ??= { id: fields.model_id, provider: fields.model_provider ?? "unknown" };
  }
  return withProgramDefaults(fields);
}

function merge(stored: JsonObject, fields: JsonObject): JsonObject {
  const base = { ...stored };
  if (fields.model_id != null) delete base.model;
  if ("execution_harness_id" in fields && harnessOf(fields).id !== harnessOf(stored).id) delete base.harness;
  const merged = { ...base, ...fields };
  if (!("blueprint" in fields)) return merged;

  const before = blueprintFields(stored);
  for (const [name, value] of Object.entries(blueprintFields(fields))) {
    // A client that reads an agent, edits `blueprint` and sends it all back also sends the field's old value.
    const isEdited = value !== undefined && !isDeepStrictEqual(value, before[name]);
    if (isEdited || !(name in fields)) merged[name] = value;
  }
  return merged;
}

export const agentDialect: AgentDialect = {
  read,
  merge,
  carried: {
    execution_harness_id: z.string().max(64).optional(),
    last_review: z.unknown().optional(),
    blueprint: z.record(z.string(), z.unknown()).optional(),
  },
};

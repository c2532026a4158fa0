import { z } from "zod";
import { timestamp } from "../../domain/timestamp.ts";
import { contentSchema, keySchema, kindSchema, type Memory, scopeSchema } from "../../memory/memory.ts";
import type { UserMemories } from "../../services/memories/user-memories.ts";
import { pageOf, pageSchema, windowOf } from "../../services/paging.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";

const PATH = "/api/v1/memories";

// Unknown keys are refused: if a misspelt `agent_id` were ignored, a deletion would cover every agent.
const selection = z.strictObject({ scope: scopeSchema.default("user"), agent_id: z.string().min(1).optional() });
const listQuery = selection.extend({
  page: z.coerce.number().int().min(1).max(1_000_000).default(1),
  page_size: z.coerce.number().int().min(1).max(200).default(50),
});
const saveBody = selection.extend({
  kind: kindSchema.default("semantic"),
  key: keySchema,
  content: contentSchema,
  expected_revision: z.int().min(1).optional(),
});

const memoryViewSchema = z.object({
  id: z.string(),
  scope: scopeSchema,
  agent_id: z.string().nullable(),
  kind: kindSchema,
  key: z.string(),
  content: z.string(),
  revision: z.number(),
  provenance: z.object({ source: z.enum(["agent", "api"]), source_run_id: z.string().nullable() }),
  approval_status: z.enum(["not_required", "approved"]),
  created_at: timestamp,
  updated_at: timestamp,
  expires_at: timestamp.nullable(),
});

export const memoryPageSchema = pageSchema(memoryViewSchema);
const DELETED = answers(z.object({ deleted: z.number().describe("How many.") }));

const SCHEMAS = {
  list: { summary: "List memories, newest first", querystring: listQuery, response: answers(memoryPageSchema) },
  save: { summary: "Add or replace a memory", body: saveBody, response: answers(memoryViewSchema) },
  deleteAll: { summary: "Delete all memories of a scope", querystring: selection, response: DELETED },
  delete: {
    summary: "Delete a memory",
    params: z.object({ memory_id: z.string() }),
    querystring: z.strictObject({ expected_revision: z.coerce.number().int().min(1).optional() }),
    response: DELETED,
  },
};

function view(memory: Memory): z.input<typeof memoryViewSchema> {
  const { _id: id, memory_key: key, agent_id = null, expires_at = null, provenance } = memory;
  const { scope, kind, content, revision, approval_status, created_at, updated_at } = memory;
  const { source, source_run_id = null } = provenance;
  const history = { provenance: { source, source_run_id }, approval_status, created_at, updated_at, expires_at };
  return { id, scope, agent_id, kind, key, content, revision, ...history };
}

export function memoryRoutes(app: App, { memories }: { memories: UserMemories }): void {
  app.get(PATH, { schema: SCHEMAS.list }, async ({ query: { page, page_size, ...chosen }, caller }) => {
    const paging = { page, page_size };
    const { items, total } = await memories.list(caller, chosen, windowOf(paging));
    return success(pageOf(items.map(view), total, paging));
  });

  app.put(PATH, { schema: SCHEMAS.save }, async ({ body, caller }) => {
    const { kind, key, content, expected_revision: expectedRevision, ...chosen } = body;
    return success(view(await memories.save(caller, chosen, { kind, key, content, expectedRevision })));
  });

  app.delete(PATH, { schema: SCHEMAS.deleteAll }, async ({ query, caller }) =>
    success({ deleted: await memories.deleteAll(caller, query) }),
  );

  app.delete(`${PATH}/:memory_id`, { schema: SCHEMAS.delete }, async ({ params, query, caller }) =>
    success({ deleted: Number(await memories.delete(caller, params.memory_id, query.expected_revision)) }),
  );
}

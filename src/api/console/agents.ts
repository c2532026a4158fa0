// What the agent editor reads and saves.
import { z } from "zod";
import { reportSchema } from "../../agents/validation/report.ts";
import { EngineError } from "../../common/errors.ts";
import { valueAt } from "../../common/json-values.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { catalogSchema } from "../../harnesses/catalog.ts";
import { HARNESS_ID } from "../../harnesses/definition.ts";
import type { Harnesses } from "../../harnesses/harnesses.ts";
import type { AgentDirectory } from "../../services/agents/directory.ts";
import type { SaveRequest } from "../../services/agents/editor.ts";
import { Refused } from "../../services/agents/refusals.ts";
import { type AgentView, agentVersionSchema, agentViewSchema } from "../../services/agents/schemas.ts";
import { pageSchema } from "../../services/paging.ts";
import { deletedSchema, required } from "../../services/saving.ts";
import { type App, success } from "../app.ts";
import { validationRequest } from "../catalog/validation.ts";
import { answers, successOf } from "../responses.ts";
import { expectedRevision, flag, pageQuery, searchQuery } from "./requests.ts";

const PATH = "/api/dynamic-agents";

/** By field: the message that existing clients expect when it is missing or blank. */
const REQUIRED: Record<string, string> = {
  name: "Agent name is required",
  system_prompt: "System prompt is required",
  model: "Model ID is required (model.id)",
  "model.id": "Model ID is required (model.id)",
  "model.provider": "Model provider is required (model.provider)",
};

const hint = z.string().max(128).nullish();
const saveRequest = z.looseObject({
  expected_revision: expectedRevision,
  catalog_revision: hint,
  config_fingerprint: hint,
  confirm_not_member: z.boolean().optional(),
});
const byId = z.object({ id: required("Agent ID") });

/** Saves and validations both use this, so that the same draft gets the same fingerprint from each. */
function agentFields({ owner_team_id, ...fields }: JsonObject, isNew: boolean): JsonObject {
  // A client that saves what it read sends both fields. `harness` is the one that counts.
  if (fields.harness) delete fields.execution_harness_id;
  if (owner_team_id && !("owner_team_slug" in fields)) fields.owner_team_slug = owner_team_id;
  const hasTeams = fields.owner_team_slug || (fields.shared_with_teams as unknown[] | null)?.length;
  if (isNew && hasTeams) fields.visibility ??= "team";
  return fields;
}

/** An invalid draft as a 400, in the words that existing clients know. */
function invalidDraft({ message, code, report }: Refused, fields: JsonObject): EngineError {
  const issue = report.errors.find((error) => message === `${error.field_path}: ${error.message}`);
  const path = issue?.field_path ?? "";
  const given = valueAt(fields, path);
  const isBlank = given == null || (typeof given === "string" && !given.trim());
  const plain = code === "not_found" || code === "subagent_not_global" ? issue?.message : undefined;
  const details = { code, data: { report } };
  if (code === "harness_unknown" && report.harness_id && !HARNESS_ID.test(report.harness_id)) {
    return new EngineError(400, "Invalid execution harness ID", { ...details, code: "INVALID_HARNESS_ID" });
  }
  return new EngineError(400, (isBlank ? REQUIRED[path] : undefined) ?? plain ?? message, details);
}

export interface AgentEditorServices {
  agentDirectory: AgentDirectory;
  harnesses: Pick<Harnesses, "catalog">;
}

export function agentEditorRoutes(app: App, { agentDirectory, harnesses }: AgentEditorServices): void {
  function save(
    { id, ...request }: Pick<SaveRequest, "caller" | "only"> & { id?: string },
    body: z.output<typeof saveRequest>,
  ): Promise<AgentView> {
    const fields = agentFields(body, request.only === "create");
    const edit = {
      ...request,
      fields,
      expectedRevision: body.expected_revision,
      catalogRevision: body.catalog_revision ?? undefined,
      configFingerprint: body.config_fingerprint ?? undefined,
      confirmNotMember: body.confirm_not_member,
    };
    const saving = id === undefined ? agentDirectory.create(edit) : agentDirectory.save({ ...edit, id });
    return saving.catch((error: unknown) => {
      throw error instanceof Refused && error.status === 422 ? invalidDraft(error, fields) : error;
    });
  }

  app.get(
    PATH,
    {
      schema: {
        summary: "List agents, newest first",
        querystring: searchQuery.extend({ enabled_only: flag }),
        response: answers(pageSchema(agentViewSchema)),
      },
    },
    async ({ query, caller }) => success(await agentDirectory.list(caller, query)),
  );

  app.post(
    PATH,
    {
      schema: {
        summary: "Create an agent",
        querystring: byId.partial(),
        body: saveRequest,
        response: { 201: successOf(agentViewSchema) },
      },
    },
    async ({ query, body, caller }, reply) => {
      const agent = await save({ caller, id: query.id, only: "create" }, body);
      return reply.code(201).send(success(agent));
    },
  );

  app.put(
    PATH,
    {
      schema: {
        summary: "Change the named fields of an agent",
        querystring: byId,
        body: saveRequest,
        response: answers(agentViewSchema),
      },
    },
    async ({ query, body, caller }) => success(await save({ caller, id: query.id, only: "update" }, body)),
  );

  app.delete(
    PATH,
    { schema: { summary: "Delete an agent", querystring: byId, response: answers(deletedSchema) } },
    async ({ query, caller }) => {
      await agentDirectory.delete(caller, query.id);
      return success({ deleted: query.id });
    },
  );

  app.get(
    `${PATH}/agents/:id`,
    { schema: { summary: "Read an agent", params: byId, response: answers(agentViewSchema) } },
    async ({ params, caller }) => success(await agentDirectory.get(caller, params.id)),
  );

  app.get(
    `${PATH}/agents/:id/versions`,
    {
      schema: {
        summary: "List an agent's versions, newest first",
        params: byId,
        querystring: pageQuery,
        response: answers(pageSchema(agentVersionSchema)),
      },
    },
    async ({ params, query, caller }) => success(await agentDirectory.versions(caller, params.id, query)),
  );

  app.get(
    `${PATH}/harnesses`,
    { schema: { summary: "The harness catalog", response: answers(catalogSchema) } },
    async () => success(await harnesses.catalog()),
  );

  app.post(
    `${PATH}/harnesses/validate`,
    {
      schema: { summary: "Check a draft without saving it", body: validationRequest, response: answers(reportSchema) },
    },
    async ({ body, caller }) => {
      const isNew = !body.agent_id || body.validation_context === "create";
      return success(
        await agentDirectory.validate(caller, { ...body, agent_config: agentFields(body.agent_config, isNew) }),
      );
    },
  );
}

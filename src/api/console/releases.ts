import { z } from "zod";
import { type Releases, releaseSchema } from "../../services/agents/releases.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { expectedRevision } from "./requests.ts";

const PATH = "/api/dynamic-agents/agents/:id";
const params = z.object({ id: z.string() });
const version = z.int().min(1);
const step = z.strictObject({ version: version.optional(), expected_revision: expectedRevision }).nullish();
const response = answers(releaseSchema);

const SCHEMAS = {
  stage: {
    summary: "Save a version that does not go live: the live one, with the named fields changed",
    params,
    body: z.record(z.string(), z.unknown()),
    response: answers(z.object({ version, staged: z.boolean().describe("False if the fields change nothing.") })),
  },
  get: { summary: "What is live and rolled out, with each version's errors, ratings and cost", params, response },
  rollOut: {
    summary: "Send a share of new conversations to a version",
    params,
    body: z.strictObject({ version, percent: z.number().min(0).max(100) }),
    response,
  },
  endRollout: { summary: "End the rollout", params, response },
  promote: { summary: "Make a version live", params, body: step, response },
  rollBack: { summary: "End the rollout, or go back to an earlier version", params, body: step, response },
};

export function releaseRoutes(app: App, releases: Releases): void {
  app.post(`${PATH}/versions`, { schema: SCHEMAS.stage }, async ({ caller, params, body }) =>
    success(await releases.stage(caller, params.id, body)),
  );
  app.get(`${PATH}/release`, { schema: SCHEMAS.get }, async ({ caller, params }) =>
    success(await releases.get(caller, params.id)),
  );
  app.put(`${PATH}/rollout`, { schema: SCHEMAS.rollOut }, async ({ caller, params, body }) =>
    success(await releases.rollOut(caller, params.id, body)),
  );
  app.delete(`${PATH}/rollout`, { schema: SCHEMAS.endRollout }, async ({ caller, params }) =>
    success(await releases.endRollout(caller, params.id)),
  );
  app.post(`${PATH}/promote`, { schema: SCHEMAS.promote }, async ({ caller, params, body }) =>
    success(await releases.promote(caller, params.id, body ?? {})),
  );
  app.post(`${PATH}/rollback`, { schema: SCHEMAS.rollBack }, async ({ caller, params, body }) =>
    success(await releases.rollBack(caller, params.id, body ?? {})),
  );
}

import { z } from "zod";
import {
  failedRunSchema,
  MAX_FAILED_RUNS,
  type ProgramLogs,
  programLogSchema,
} from "../../services/runs/program-logs.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { runParameters } from "../runs/schemas.ts";

const SCHEMAS = {
  log: {
    summary: "What the programs of a run's turn logged, for those who may edit their agents",
    params: runParameters,
    querystring: z.object({ after: z.coerce.number().int().min(0).default(0) }),
    response: answers(programLogSchema),
  },
  failures: {
    summary: `An agent's last ${MAX_FAILED_RUNS} failed runs, newest first and of any user, for those who may edit it`,
    params: z.object({ id: z.string() }),
    response: answers(z.array(failedRunSchema)),
  },
};

export function programLogRoutes(app: App, logs: ProgramLogs): void {
  app.get("/api/harness-engine/runs/:run_id/log", { schema: SCHEMAS.log }, async ({ params, query, caller }) =>
    success(await logs.read(caller, params.run_id, query.after)),
  );

  app.get("/api/dynamic-agents/agents/:id/failures", { schema: SCHEMAS.failures }, async ({ params, caller }) =>
    success(await logs.failures(caller, params.id)),
  );
}

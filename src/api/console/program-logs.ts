import { z } from "zod";
import { type ProgramLogs, programLogSchema } from "../../services/runs/program-logs.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { runParameters } from "../runs/schemas.ts";

export function programLogRoutes(app: App, logs: ProgramLogs): void {
  const schema = {
    summary: "What the programs of a run's turn logged, for those who may edit their agents",
    params: runParameters,
    querystring: z.object({ after: z.coerce.number().int().min(0).default(0) }),
    response: answers(programLogSchema),
  };
  app.get("/api/harness-engine/runs/:run_id/log", { schema }, async ({ params, query, caller }) =>
    success(await logs.read(caller, params.run_id, query.after)),
  );
}

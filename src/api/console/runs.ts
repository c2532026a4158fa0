// What the console adds to the runs API: the caller's runs, a run's timeline, and what waits for an answer.

import { z } from "zod";
import { pageSchema } from "../../services/paging.ts";
import type { Approvals } from "../../services/runs/approvals.ts";
import {
  approvalDetailsSchema,
  approvalSchema,
  runListSchema,
  runTimelineSchema,
  turnTimelineSchema,
} from "../../services/runs/list-schemas.ts";
import type { RunLists } from "../../services/runs/lists.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { runParameters } from "../runs/schemas.ts";
import { flag, pageQuery } from "./requests.ts";

const PREFIX = "/api/harness-engine";

const runQuery = pageQuery.extend({
  status: z
    .enum(["running", "completed", "failed", "cancelled", "paused", ""])
    .optional()
    .transform((status) => status || undefined),
  agent_id: z.string().optional(),
  conversation_id: z.string().optional(),
  harness_id: z.string().optional(),
  all: flag.describe("Everyone's runs. For admins."),
  owner_subject: z.string().optional().describe("With `all`: only this user's."),
});

export function runListRoutes(app: App, lists: RunLists): void {
  app.get(
    `${PREFIX}/runs`,
    { schema: { summary: "List your runs, newest first", querystring: runQuery, response: answers(runListSchema) } },
    async ({ query, caller }) => success(await lists.list(caller, query)),
  );

  app.get(
    `${PREFIX}/runs/:run_id/timeline`,
    {
      schema: {
        summary: "A run's model and tool calls, with durations and tokens",
        params: runParameters,
        response: answers(runTimelineSchema),
      },
    },
    async ({ params, caller }) => success(await lists.timeline(caller, params.run_id)),
  );

  app.get(
    `${PREFIX}/runs/:run_id/turn`,
    {
      schema: {
        summary: "The timeline of the whole turn that a run belongs to, with its decisions",
        params: runParameters,
        response: answers(turnTimelineSchema),
      },
    },
    async ({ params, caller }) => success(await lists.turn(caller, params.run_id)),
  );
}

export function approvalRoutes(app: App, approvals: Approvals): void {
  app.get(
    `${PREFIX}/runs/:run_id/approval`,
    {
      schema: {
        summary: "What a run paused on, whether you may answer, and what was decided",
        params: runParameters,
        response: answers(approvalDetailsSchema),
      },
    },
    async ({ params, caller }) => success(await approvals.get(caller, params.run_id)),
  );

  app.get(
    `${PREFIX}/approvals`,
    {
      schema: {
        summary: "The approvals and forms that wait for you",
        querystring: pageQuery,
        response: answers(pageSchema(approvalSchema)),
      },
    },
    async ({ query, caller }) => success(await approvals.list(caller, query)),
  );
}

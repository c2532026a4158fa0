// The runs API: the engine's own protocol.
import { z } from "zod";
import type { RunRecord } from "../../journal/records.ts";
import { type AdmittedRun, admittedRunSchema, eventViewSchema, runViewSchema, viewRun } from "../../journal/views.ts";
import type { Admitted } from "../../runtime/admission.ts";
import { pollEvents } from "../../services/runs/poll.ts";
import type { Runs } from "../../services/runs/runs.ts";
import { type App, success } from "../app.ts";
import { answers, EVENT_STREAM, successOf } from "../responses.ts";
import { encodeRunEvent } from "../streams/frames.ts";
import { parseRequest } from "../validation.ts";
import { createRunRequest, cursor, eventsQuery, runParameters, runRequestOf, streamQuery } from "./schemas.ts";

const params = runParameters;
const ACCEPTED = { 202: successOf(admittedRunSchema).describe("The run is stored and at work") };
const eventPage = z.object({
  run: runViewSchema,
  events: z.array(eventViewSchema),
  next_cursor: z.number().describe("Pass it as `after` for the next page."),
});

const SCHEMAS = {
  start: { summary: "Start a run, or resume a paused turn", body: createRunRequest, response: ACCEPTED },
  read: { summary: "A run's status", params, response: answers(runViewSchema) },
  cancel: { summary: "Cancel a run", params, response: answers(runViewSchema) },
  continue: { summary: "Carry a failed or cancelled run on", params, response: ACCEPTED },
  poll: { summary: "Poll a run's events", params, querystring: eventsQuery, response: answers(eventPage) },
  stream: { summary: "Replay and follow a run's events", params, querystring: streamQuery, response: EVENT_STREAM },
};

/** The console's API has these routes too, under its own `prefix`. `onAdmitted` is awaited before each 202. */
export function runRoutes(
  app: App,
  { runs }: { runs: Runs },
  prefix = "/api/v1",
  onAdmitted?: (record: RunRecord) => Promise<void>,
): void {
  const path = `${prefix}/runs/:run_id`;

  async function accept({ record, created, steered }: Admitted): Promise<AdmittedRun> {
    await onAdmitted?.(record);
    if (steered) return { ...(await runs.view(record)), steered };
    return created ? viewRun(record, { lastSequence: 0 }) : runs.view(record);
  }

  app.post(`${prefix}/runs`, { schema: SCHEMAS.start }, async ({ body, caller }, reply) => {
    const run = await accept(await runs.admit({ caller, ...runRequestOf(body) }));
    return reply.code(202).send(success(run));
  });

  app.get(path, { schema: SCHEMAS.read }, async ({ params, caller }) =>
    success(await runs.view(await runs.require(caller, params.run_id))),
  );

  app.delete(path, { schema: SCHEMAS.cancel }, async ({ params, caller }) =>
    success(await runs.cancel(caller, params.run_id)),
  );

  app.post(`${path}/continue`, { schema: SCHEMAS.continue }, async ({ params, caller }, reply) => {
    const run = await accept(await runs.continue(caller, params.run_id));
    return reply.code(202).send(success(run));
  });

  app.get(`${path}/events`, { schema: SCHEMAS.poll }, async ({ params, query, caller }) =>
    success(await pollEvents(runs, await runs.require(caller, params.run_id), query.after, query.wait)),
  );

  app.get(`${path}/events/stream`, { schema: SCHEMAS.stream }, async ({ params, query, headers, caller }, reply) => {
    const resumeFrom = headers["last-event-id"];
    const after = resumeFrom ? parseRequest(cursor, resumeFrom, ["header", "last-event-id"]) : query.after;
    const record = await runs.require(caller, params.run_id);
    await app.streams.send(reply, encodeRunEvent, (reader) => runs.follow(record, after, reader));
  });
}

// The routes that only CAIPE's own command-line client and web UI call. They fail as the console's routes do.
import { Readable } from "node:stream";
import { z } from "zod";
import { type App, success } from "../../../api/app.ts";
import { pageQuery } from "../../../api/console/requests.ts";
import { answers, sendJsonBytes, successOf } from "../../../api/responses.ts";
import { stringifyJson } from "../../../common/exact-json.ts";
import type { AgentChoices } from "../../../services/agents/choices.ts";
import { agentViewSchema } from "../../../services/agents/schemas.ts";
import { pageSchema } from "../../../services/paging.ts";
import { storable } from "../../../services/saving.ts";
import {
  type ClientMessages,
  clientMessageSchema,
  MAX_MESSAGE_BYTES,
  MESSAGES_AT_ONCE,
  type MessagePage,
  storedMessageSchema,
} from "../client-messages.ts";

export function availableAgentsRoute(app: App, choices: Pick<AgentChoices, "everyUsable">): void {
  app.get(
    "/api/dynamic-agents/available",
    { schema: { summary: "Every agent that you can chat with, in full", response: answers(z.array(agentViewSchema)) } },
    async ({ caller }, reply) => {
      // Serializing thousands of agents in one call would block the event loop, so it is done one at a time.
      const pieces: Buffer[] = [];
      for await (const agent of choices.everyUsable(caller)) {
        pieces.push(Buffer.from((pieces.length > 0 ? "," : "") + JSON.stringify(agent)));
      }
      return sendJsonBytes(
        reply,
        Buffer.concat([Buffer.from('{"success":true,"data":['), ...pieces, Buffer.from("]}")]),
      );
    },
  );
}

async function* encodePage({ items, ...paging }: MessagePage): AsyncGenerator<string> {
  const [start, end] = stringifyJson(success({ items: [], ...paging })).split("[]");
  let separator = "";
  yield `${start}[`;
  for await (const message of items) {
    yield separator + stringifyJson(message);
    separator = ",";
  }
  yield `]${end}`;
}

export function clientMessageRoutes(app: App, messages: Pick<ClientMessages, "list" | "put">): void {
  const path = "/api/chat/conversations/:id/messages";
  const params = z.object({ id: z.string() });
  const stored = successOf(storedMessageSchema);

  app.get(
    path,
    {
      schema: {
        summary: "List the messages that clients stored",
        params,
        querystring: pageQuery,
        response: answers(pageSchema(storedMessageSchema)),
      },
    },
    async ({ params, query, caller }, reply) => {
      const page = await messages.list(caller, params.id, query);
      await reply.reserve(MESSAGES_AT_ONCE * MAX_MESSAGE_BYTES);
      // The route's type describes the JSON that the stream holds.
      return reply.type("application/json").send(Readable.from(encodePage(page), { objectMode: false }) as never);
    },
  );

  app.post(
    path,
    {
      schema: {
        summary: "Store a message, or replace one of yours",
        params,
        body: clientMessageSchema.superRefine(storable(MAX_MESSAGE_BYTES)),
        response: { 200: stored, 201: stored },
      },
    },
    async ({ params, body, caller }, reply) => {
      const { message, created } = await messages.put(caller, params.id, body);
      return reply.code(created ? 201 : 200).send(success(message));
    },
  );
}

import { z } from "zod";
import { GROUP_CLIENT_TYPES } from "../../access/conversations.ts";
import { HISTORY_PAGE_CHARACTERS } from "../../journal/history.ts";
import type { Conversations } from "../../services/conversations/conversations.ts";
import {
  begunSchema,
  conversationHistorySchema,
  conversationViewSchema,
  permissionSchema,
  sharingSchema,
} from "../../services/conversations/schemas.ts";
import type { ConversationSharing } from "../../services/conversations/sharing.ts";
import { MAX_PAGE_SIZE, pageSchema } from "../../services/paging.ts";
import { deletedSchema, required, storable } from "../../services/saving.ts";
import { type App, success } from "../app.ts";
import { answers, successOf } from "../responses.ts";
import { turnId } from "../runs/schemas.ts";
import { expectedRevision, flag, searchQuery } from "./requests.ts";

const PATH = "/api/chat/conversations";
const MAX_GUESTS = 200;
const CLIENT_TYPES = ["webui", "api", "cli", ...GROUP_CLIENT_TYPES];

/** Clients make a title of the first message, so a long one is cut rather than refused. */
const title = required("Title", 1_000_000).transform((text) => text.slice(0, 2000));
const tags = z.array(z.string().trim().min(1).max(100)).max(50);

const params = z.object({ id: z.string() });
const createRequest = z.object({
  title,
  client_type: z
    .string()
    .default("")
    .refine((type) => CLIENT_TYPES.includes(type), `Invalid client_type. Use one of: ${CLIENT_TYPES.join(", ")}`),
  agent_id: required("Agent ID"),
  metadata: z.looseObject({}).superRefine(storable(20_000)).nullish(),
  tags: tags.nullish(),
  idempotency_key: z.string().max(1024).nullish(),
});
const patchRequest = z.object({
  title: z.string().optional().pipe(z.undefined().or(title)),
  tags: tags.optional(),
  is_pinned: z.boolean().optional(),
  is_archived: z.boolean().optional(),
});
const listQuery = searchQuery.extend({ agent_id: z.string().optional(), archived: flag });
const historyQuery = z.object({
  agent_id: z.string().optional(),
  before: turnId.optional(),
  branch: turnId.optional().describe("Reads the newest branch that has this turn, rather than the latest."),
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(20),
});

const permission = permissionSchema.default("view");
const email = z
  .string()
  .trim()
  .toLowerCase()
  .max(254)
  .regex(/^[^\s@]+@[^\s@]+$/, "Expected an email address");
const shareRequest = z.strictObject({
  users: z.array(z.object({ email, permission })).max(MAX_GUESTS).default([]),
  teams: z
    .array(z.object({ slug: z.string().trim(), permission }))
    .max(MAX_GUESTS)
    .default([]),
  expected_revision: expectedRevision,
});

export function conversationListRoutes(app: App, conversations: Conversations): void {
  app.get(
    PATH,
    {
      schema: {
        summary: "List conversations, last used first",
        querystring: listQuery,
        response: answers(pageSchema(conversationViewSchema)),
      },
    },
    async ({ query, caller }) => success(await conversations.list(caller, query)),
  );

  app.post(
    PATH,
    {
      schema: {
        summary: "Begin a conversation",
        body: createRequest,
        response: { 200: successOf(begunSchema), 201: successOf(begunSchema) },
      },
    },
    async ({ body, caller }, reply) => {
      const begun = await conversations.begin(caller, body);
      return reply.code(begun.created ? 201 : 200).send(success(begun));
    },
  );

  app.get(
    `${PATH}/:id`,
    { schema: { summary: "Read a conversation", params, response: answers(conversationViewSchema) } },
    async ({ params, caller }) => success(await conversations.get(caller, params.id)),
  );

  app.put(
    `${PATH}/:id`,
    {
      schema: {
        summary: "Rename, tag, pin or archive a conversation",
        params,
        body: patchRequest,
        response: answers(conversationViewSchema),
      },
    },
    async ({ params, body, caller }) => success(await conversations.update(caller, params.id, body)),
  );

  app.delete(
    `${PATH}/:id`,
    {
      schema: {
        summary: "Delete a conversation, with its history and files",
        params,
        response: answers(deletedSchema),
      },
    },
    async ({ params, caller }) => {
      await conversations.delete(caller, params.id);
      return success({ deleted: params.id });
    },
  );

  app.get(
    `${PATH}/:id/history`,
    {
      schema: {
        summary: "What was said and done, from the end",
        params,
        querystring: historyQuery,
        response: answers(conversationHistorySchema),
      },
    },
    async ({ params, query, caller }, reply) => {
      await reply.reserve(HISTORY_PAGE_CHARACTERS);
      return success(await conversations.history(caller, params.id, query));
    },
  );
}

export function sharingRoutes(app: App, sharing: ConversationSharing): void {
  const response = answers(sharingSchema);

  app.get(
    `${PATH}/:id/share`,
    { schema: { summary: "Who a conversation is shared with", params, response } },
    async ({ params, caller }) => success(await sharing.get(caller, params.id)),
  );

  app.put(
    `${PATH}/:id/share`,
    { schema: { summary: "Set who a conversation is shared with", params, body: shareRequest, response } },
    async ({ params, body, caller }) => success(await sharing.replace(caller, params.id, body)),
  );
}

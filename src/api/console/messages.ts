// Routes that reach into what was said: searching it, and downloading what was attached to it.
import { z } from "zod";
import type { MessageFiles } from "../../services/conversations/message-files.ts";
import { searchResultsSchema } from "../../services/conversations/schemas.ts";
import type { ConversationSearch } from "../../services/conversations/search.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { answersFile, sendFile } from "./downloads.ts";

const SCHEMAS = {
  search: {
    summary: "Search the titles and messages of your conversations",
    querystring: z.object({ q: z.string().trim().min(1).max(200), from: z.coerce.number().int().min(0).default(0) }),
    response: answers(searchResultsSchema),
  },
  attachment: {
    summary: "Download a file that was attached to a message",
    params: z.object({ id: z.string() }),
    querystring: z.object({ attachment_id: z.string().regex(/^[\da-f]{64}$/), agent_id: z.string().optional() }),
    response: answersFile("The file"),
  },
};

export function messageRoutes(
  app: App,
  { search, files, maxFileBytes }: { search: ConversationSearch; files: MessageFiles; maxFileBytes: number },
): void {
  app.get("/api/chat/search", { schema: SCHEMAS.search }, async ({ query, caller }) =>
    success(await search.search(caller, query)),
  );

  app.get(
    "/api/chat/conversations/:id/attachment",
    { schema: SCHEMAS.attachment },
    async ({ params, query, caller }, reply) => {
      // A file's size is known only once it is read.
      await reply.reserve(maxFileBytes);
      const { name, bytes } = await files.read(caller, params.id, query);
      return sendFile(reply, name ?? "attachment", bytes);
    },
  );
}

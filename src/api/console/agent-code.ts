// Uploads and downloads the files of a program.
import { z } from "zod";
import { codeFileSchema, codeIdSchema, MAX_CODE_BYTES } from "../../domain/program-code.ts";
import type { AgentCode } from "../../services/agents/code.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";

const files = z.array(codeFileSchema);

const SCHEMAS = {
  upload: {
    summary: "Upload a program's files, to save them as an agent's `program.code` within an hour",
    body: z.object({ files }),
    response: answers(z.object({ code: codeIdSchema })),
  },
  download: {
    summary: "Download the files of an agent's program",
    params: z.object({ id: z.string() }),
    querystring: z.object({ code: codeIdSchema.optional().describe("That of an earlier version.") }),
    response: answers(z.object({ code: codeIdSchema.nullable(), files })),
  },
};

export function agentCodeRoutes(app: App, agentCode: AgentCode): void {
  app.post("/api/dynamic-agents/code", { schema: SCHEMAS.upload }, async ({ body, caller }) =>
    success({ code: await agentCode.upload(caller, body.files) }),
  );

  app.get(
    "/api/dynamic-agents/agents/:id/code",
    { schema: SCHEMAS.download },
    async ({ params, query, caller }, reply) => {
      // Its size is known only once it is read.
      await reply.reserve(MAX_CODE_BYTES);
      return success(await agentCode.download(caller, params.id, query.code));
    },
  );
}

import { Readable } from "node:stream";
import { z } from "zod";
import type { App } from "../../../api/app.ts";
import { sendJsonBytes } from "../../../api/responses.ts";
import { EngineError } from "../../../common/errors.ts";
import { jsonWithContent } from "../../../files/json-text.ts";
import type { PublicNamespace } from "../../../files/namespace.ts";
import type { UserFiles } from "../../../services/files/user-files.ts";
import { PIECE_BYTES } from "../../../store/pieces.ts";
import { envelope, envelopeOf } from "./envelope.ts";

const inNamespace = z.object({ fs_namespace: z.string().describe("A JSON array of three strings.") });
const atPath = inNamespace.extend({ path: z.string() });
const newFile = z.object({ fs_namespace: z.array(z.string()), path: z.string(), content: z.string() });

export const storedFileSchema = newFile.extend({
  encoding: z.literal("base64").optional().describe("Set for a file that is not text."),
});
export const fileListSchema = z.object({ fs_namespace: z.array(z.string()).readonly(), files: z.array(z.string()) });
const written = envelopeOf(z.object({ path: z.string() }));
const deleted = envelopeOf(z.object({ deleted: z.string() }));
const allDeleted = envelopeOf(z.object({ namespace: z.array(z.string()).readonly(), deleted_count: z.number() }));

function checkNamespace(value: unknown): PublicNamespace {
  if (!Array.isArray(value) || value.length !== 3) {
    throw new EngineError(400, "fs_namespace must be an array of exactly 3 strings");
  }
  if (value.every((part) => typeof part === "string")) return value as [string, string, string];
  throw new EngineError(400, "fs_namespace elements must all be strings");
}

function parseNamespace(text: string): PublicNamespace {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new EngineError(400, "fs_namespace must be a valid JSON array");
  }
  return checkNamespace(value);
}

const SCHEMAS = {
  list: { summary: "List the files", querystring: inNamespace, response: { 200: fileListSchema } },
  read: { summary: "Read a file", querystring: atPath, response: { 200: storedFileSchema } },
  write: { summary: "Write a file", body: newFile, response: { 200: written } },
  delete: { summary: "Delete a file", querystring: atPath, response: { 200: deleted } },
  deleteAll: { summary: "Delete a namespace's files", querystring: inNamespace, response: { 200: allDeleted } },
};

export function fileRoutes(app: App, { files }: { files: UserFiles }): void {
  app.get("/api/v1/files/list", { schema: SCHEMAS.list }, async ({ query, caller }) => {
    const namespace = parseNamespace(query.fs_namespace);
    return { fs_namespace: namespace, files: await files.list(caller, namespace) };
  });

  app.get("/api/v1/files/content", { schema: SCHEMAS.read }, async ({ query, caller }, reply) => {
    const namespace = parseNamespace(query.fs_namespace);
    const file = await files.open(caller, namespace, query.path);
    await reply.reserve(Math.min(file.size, PIECE_BYTES));
    const json = jsonWithContent({ fs_namespace: namespace, path: query.path }, file);
    return sendJsonBytes(reply, Readable.from(json, { objectMode: false }));
  });

  app.put("/api/v1/files/content", { schema: SCHEMAS.write }, async ({ body, caller }) => {
    await files.write(caller, checkNamespace(body.fs_namespace), body.path, body.content);
    return envelope({ path: body.path });
  });

  app.delete("/api/v1/files/content", { schema: SCHEMAS.delete }, async ({ query, caller }) => {
    await files.delete(caller, parseNamespace(query.fs_namespace), query.path);
    return envelope({ deleted: query.path });
  });

  app.delete("/api/v1/files/namespace", { schema: SCHEMAS.deleteAll }, async ({ query, caller }) => {
    const namespace = parseNamespace(query.fs_namespace);
    return envelope({ namespace, deleted_count: await files.deleteAll(caller, namespace) });
  });
}

// Parts of the schemas that routes declare their answers with. Such a schema types the handler and is published in
// the OpenAPI document. Only tests parse answers with it: a server sends what the handler returned, every digit kept.
import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import type { FastifyReply } from "fastify";
import { z } from "zod";

/** The schema of what `success(data)` returns. */
export function successOf<Data extends z.ZodType>(
  data: Data,
): z.ZodObject<{ success: z.ZodLiteral<true>; data: Data }> {
  return z.object({ success: z.literal(true), data });
}

/** A route's `response`, if it answers 200 with `success(data)`. */
export function answers<Data extends z.ZodType>(data: Data): { 200: ReturnType<typeof successOf<Data>> } {
  return { 200: successOf(data) };
}

/** Likewise, for a route that can also answer with CSV. Its query has `FORMAT_FIELD`. */
export function answersOrCsv<Data extends z.ZodType>(data: Data) {
  const content = { "application/json": { schema: successOf(data) }, "text/csv": { schema: { type: "string" } } };
  return { 200: { description: "JSON, or CSV", content } };
}

export const FORMAT_FIELD = {
  format: z.enum(["json", "csv"]).optional().describe("`Accept: text/csv` also asks for CSV."),
};

export function wantsCsv(format: string | undefined, { accept = "" }: IncomingHttpHeaders): boolean {
  return format ? format === "csv" : accept.startsWith("text/csv");
}

/** OpenAPI's tools check each event of a stream against its schema. */
const serverSentEvent = z
  .object({ id: z.string().optional(), event: z.string().optional(), data: z.string() })
  .meta({ id: "ServerSentEvent" });

export const EVENT_STREAM = {
  200: { description: "Server-sent events", content: { "text/event-stream": { schema: serverSentEvent } } },
};

export const HTML_PAGE = {
  description: "A page for a person",
  content: { "text/html": { schema: { type: "string" } } },
};

export const REDIRECT = { description: "A redirect", type: "null" };

/** Sends an answer that is already serialized, as a large one is. The compiler cannot check it, but tests do. */
export function sendJsonBytes(reply: FastifyReply, json: Buffer | Readable): FastifyReply {
  return reply.type("application/json; charset=utf-8").send(json);
}

/** As a download. `file` goes into a header as it is, so it must not hold users' text. */
export function sendCsv(reply: FastifyReply, file: string, csv: string | Readable): FastifyReply {
  return reply
    .type("text/csv; charset=utf-8")
    .header("content-disposition", `attachment; filename="${file}"`)
    .send(csv);
}

/** A response that is JSON, or server-sent events if the request asks for those. */
export function jsonOrStream<Schema extends z.ZodType>(
  schema: Schema,
): {
  description: string;
  content: { "application/json": { schema: Schema } } & (typeof EVENT_STREAM)[200]["content"];
} {
  const content = { "application/json": { schema }, ...EVENT_STREAM[200].content };
  return { description: "The whole answer, or its stream", content };
}

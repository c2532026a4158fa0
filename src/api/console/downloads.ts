// Answers that a browser saves as a file.
import type { FastifyReply } from "fastify";

const BYTES = "application/octet-stream";

export function answersFile(description: string): { 200: object } {
  return { 200: { description, content: { [BYTES]: { schema: { type: "string", format: "binary" } } } } };
}

/** RFC 8187, which also reserves four characters that `encodeURIComponent` leaves. */
function disposition(name: string): string {
  const encoded = encodeURIComponent(name.toWellFormed()).replace(
    /['()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16)}`,
  );
  return `attachment; filename*=UTF-8''${encoded}`;
}

/** Never under its own type: a browser would run an HTML file as one of the console's pages. */
export function sendFile(reply: FastifyReply, name: string, bytes: Buffer): FastifyReply {
  const headers = { "content-disposition": disposition(name), "x-content-type-options": "nosniff" };
  return reply.type(BYTES).headers(headers).send(bytes);
}

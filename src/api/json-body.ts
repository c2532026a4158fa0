import { promisify } from "node:util";
import type { FastifyRequest } from "fastify";
import { isJsonObject, mayBeRounded, parseJson } from "../common/exact-json.ts";
import { decodePaced, giveWay, LARGE_TEXT } from "../common/pace.ts";
import type { App } from "./app.ts";
import { shapeRefusal } from "./request-bounds.ts";

/** Users' own data, which tools and prompts get. Numbers anywhere else in a body are settings, and plain numbers. */
const EXACT_FIELDS = ["client_context", "resume", "resume_data", "payload"];

function withExactFields(body: unknown, text: string): unknown {
  if (!isJsonObject(body)) return body;
  const fields = EXACT_FIELDS.filter((field) => body[field] instanceof Object);
  if (fields.length === 0 || !mayBeRounded(text)) return body;
  const exact = parseJson(text.trimStart()) as typeof body;
  return { ...body, ...Object.fromEntries(fields.map((field) => [field, exact[field]])) };
}

export function parseJsonBodies(app: App): void {
  const parse = promisify<FastifyRequest, string, unknown>(app.getDefaultJsonParser("remove", "ignore"));
  app.addContentTypeParser(
    "application/json",
    { parseAs: "buffer" },
    async (request: FastifyRequest, bytes: Buffer) => {
      // Some clients name JSON as the type of a body that they do not send.
      if (bytes.length === 0) return undefined;
      const text = await decodePaced(bytes);
      const tooComplex = shapeRefusal(text, "The body");
      if (tooComplex) throw tooComplex;
      if (bytes.length >= LARGE_TEXT) await giveWay();
      const body = withExactFields(await parse(request, text), text);
      if (bytes.length >= LARGE_TEXT) await giveWay();
      return body;
    },
  );
}

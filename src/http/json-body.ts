import { promisify } from "node:util";
import type { FastifyRequest } from "fastify";
import { decodePaced, giveWay, LARGE_TEXT } from "../common/pace.ts";
import type { App } from "./app.ts";
import { shapeRefusal } from "./request-bounds.ts";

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
      const body = await parse(request, text);
      if (bytes.length >= LARGE_TEXT) await giveWay();
      return body;
    },
  );
}

// Serves the web console that `npm run build` puts in dist/console.
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import serveFiles from "@fastify/static";
import type { FastifyReply, FastifyRequest } from "fastify";
import { EngineError } from "../../common/errors.ts";
import { type App, PUBLIC } from "../app.ts";

/** The same folder whether this file runs from src or from dist. */
const BUILT = new URL("../../../dist/console/", import.meta.url);

/** Nothing loads from another origin and nothing inline runs. The nonce admits the component library's own styles. */
const policy = (nonce: string): string =>
  `default-src 'none'; script-src 'self'; style-src 'self' 'nonce-${nonce}'; img-src 'self'; connect-src 'self'; ` +
  "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

export function redirectToConsole({ url }: FastifyRequest, reply: FastifyReply): FastifyReply {
  return reply.redirect(`/console/${url.replace(/^[^?]*/, "")}`);
}

export async function consoleRoutes(app: App): Promise<void> {
  const options = { config: PUBLIC, schema: { hide: true } };
  await app.register(serveFiles, { serve: false, preCompressed: true, suppressWarning: true });

  app.get("/console", options, redirectToConsole);

  // Each file's name holds a hash of its content.
  app.get<{ Params: { name: string } }>("/console/assets/:name", options, ({ params: { name } }, reply) => {
    if (!/^[\w-]+\.\w+$/.test(name)) throw new EngineError(404, "Not Found");
    return reply
      .headers({ "x-content-type-options": "nosniff", vary: "accept-encoding" })
      .sendFile(name, fileURLToPath(new URL("assets", BUILT)), { immutable: true, maxAge: "365d" });
  });

  app.get("/console/*", options, async (_request, reply) => {
    const page = await readFile(new URL("index.html", BUILT), "utf8").catch((cause: unknown) => {
      throw new EngineError(503, "The console has not been built. Run `npm run build`.", { cause });
    });
    const nonce = randomBytes(16).toString("base64");
    return reply
      .headers({
        "content-security-policy": policy(nonce),
        "cache-control": "no-store",
        "referrer-policy": "same-origin",
        "x-content-type-options": "nosniff",
      })
      .type("text/html; charset=utf-8")
      .send(page.replaceAll("__NONCE__", nonce));
  });
}

// Serves the web console that `npm run build` puts in dist/console.
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { STATUS_CODES } from "node:http";
import { negotiate } from "@fastify/accept-negotiator";
import send from "@fastify/send";
import type { FastifyReply, FastifyRequest } from "fastify";
import { EngineError } from "../../common/errors.ts";
import { packagePath } from "../../common/package-path.ts";
import { type App, PUBLIC } from "../app.ts";

const PAGE = packagePath("dist/console/index.html");
const ASSETS = packagePath("dist/console/assets");
/** The build leaves a copy of each asset in each of these encodings. */
const SUFFIXES: Record<string, string> = { br: ".br", gzip: ".gz" };

/** Nothing loads from another origin and nothing inline runs. The nonce admits the component library's own styles. */
const policy = (nonce: string): string =>
  `default-src 'none'; script-src 'self'; style-src 'self' 'nonce-${nonce}'; img-src 'self' blob:; ` +
  "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

export function redirectToConsole({ url }: FastifyRequest, reply: FastifyReply): FastifyReply {
  return reply.redirect(`/console/${url.replace(/^[^?]*/, "")}`);
}

export function consoleRoutes(app: App): void {
  const options = { config: PUBLIC, schema: { hide: true } };

  app.get("/console", options, redirectToConsole);

  // Each file's name holds a hash of its content.
  app.get<{ Params: { name: string } }>("/console/assets/:name", options, async ({ params: { name }, raw }, reply) => {
    if (!/^[\w-]+\.\w+$/.test(name)) throw new EngineError(404, "Not Found");
    const encoding = negotiate(raw.headers["accept-encoding"] ?? "", Object.keys(SUFFIXES));
    const caching = { immutable: true, maxAge: "365d", acceptRanges: false };
    const file = await send(raw, `/${name}${encoding ? SUFFIXES[encoding] : ""}`, {
      root: ASSETS,
      ...caching,
      contentType: false,
    });
    if (file.type !== "file") throw new EngineError(file.statusCode, STATUS_CODES[file.statusCode] ?? "");
    return reply
      .status(file.statusCode)
      .headers({ ...file.headers, ...(encoding && { "content-encoding": encoding }) })
      .headers({ "x-content-type-options": "nosniff", vary: "accept-encoding" })
      .type(`${send.mime.getType(name)}; charset=utf-8`)
      .send(file.stream);
  });

  app.get("/console/*", options, async (_request, reply) => {
    const page = await readFile(PAGE, "utf8").catch((cause: unknown) => {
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

import Fastify, { type HTTPMethods } from "fastify";
import { EngineError } from "../common/errors.ts";
import type { Engine } from "../engine.ts";
import type { App } from "./app.ts";
import { publicError, sendError } from "./errors.ts";
import { ROUTES } from "./routes/index.ts";
import { OpenStreams } from "./streams/open-streams.ts";
import { compileValidator } from "./validation.ts";

const METHODS: HTTPMethods[] = ["GET", "POST", "PUT", "DELETE"];

export async function createServer(engine: Engine): Promise<App> {
  const { settings, identity, log } = engine;
  const app: App = Fastify({
    bodyLimit: settings.HARNESS_ENGINE_MAX_BODY_BYTES,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 1024 },
  });
  app.decorate("streams", new OpenStreams(settings));
  app.decorateRequest("caller");
  app.setValidatorCompiler(compileValidator);

  // Some clients name JSON as the type of a body that they do not send.
  const parseJson = app.getDefaultJsonParser("remove", "ignore");
  app.addContentTypeParser("application/json", { parseAs: "string" }, (request, body: string, done) =>
    body ? parseJson(request, body, done) : done(null, undefined),
  );

  app.addHook("onRequest", async (request) => {
    if (!request.is404 && !request.routeOptions.config.public) request.caller = await identity.identify(request);
  });
  app.setErrorHandler((error, _request, reply) => sendError(reply, publicError(error, log)));
  app.setNotFoundHandler((request) => {
    const known = METHODS.some((method) => app.findRoute({ method, url: request.url }));
    throw known ? new EngineError(405, "Method Not Allowed") : new EngineError(404, "Not Found");
  });

  for (const addRoutes of ROUTES) await addRoutes(app, engine);
  return app;
}

// The OpenAPI document, made from the Zod schemas of the routes' requests and answers.

import swagger from "@fastify/swagger";
import type { FastifySchema, RouteOptions } from "fastify";
import { z } from "zod";
import { stringifyJson } from "../../common/exact-json.ts";
import { VERSION } from "../../common/version.ts";
import type { App } from "../app.ts";
import { errorSchema } from "../errors.ts";
import { invalidRequestSchema } from "../validation.ts";

const REQUEST_PARTS = ["params", "querystring", "headers", "body"] as const;

const UNPROCESSABLE = z.union([invalidRequestSchema, errorSchema]).describe("The request is malformed, or is refused");

const SECURITY_SCHEMES = {
  bearer: { type: "http", scheme: "bearer", description: "An OIDC token, an API key or the service token." },
  subject: {
    type: "apiKey",
    in: "header",
    name: "x-harness-engine-subject",
    description: "Beside the service token: the user that the gateway acts for.",
  },
} as const;

const ANY_CALLER: Record<string, string[]>[] = [{ bearer: [] }, { bearer: [], subject: [] }];

/** The schemas that have an id, from `.meta({ id })`. A recursive one needs an id, since it refers to itself. */
type Components = Record<string, object>;

function toJsonSchema(schema: z.ZodType, io: "input" | "output", components: Components): object {
  const text = JSON.stringify(z.toJSONSchema(schema, { io, unrepresentable: "any" }));
  const { $schema: _dialect, $defs, ...rest } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/'));
  Object.assign(components, $defs);
  return rest;
}

/** A response is the Zod schema of a JSON answer, or OpenAPI's own form with a schema for each media type. */
function describeResponse(response: unknown, components: Components): unknown {
  const { content, ...rest } = (
    response instanceof z.ZodType
      ? { description: response.description ?? "Success", content: { "application/json": { schema: response } } }
      : response
  ) as { content?: Record<string, { schema: unknown }> };
  if (!content) return rest;
  const described = Object.entries(content).map(([type, { schema }]) => [
    type,
    { schema: schema instanceof z.ZodType ? toJsonSchema(schema, "output", components) : schema },
  ]);
  return { ...rest, content: Object.fromEntries(described) };
}

function describeRoute(
  given: FastifySchema,
  { method, url, config }: RouteOptions,
  components: Components,
): FastifySchema {
  const request = REQUEST_PARTS.flatMap((part) =>
    given[part] instanceof z.ZodType ? [[part, toJsonSchema(given[part], "input", components)]] : [],
  );
  const declared = given.response ?? { 200: z.looseObject({}) };
  // A route that declares `4xx` reports every failure in that form, a malformed request included.
  const failures = Object.hasOwn(declared, "4xx")
    ? {}
    : { "4xx": errorSchema, ...(request.length > 0 && { 422: UNPROCESSABLE }) };
  const responses = { ...declared, ...failures };
  const path = url.replace(/^\/api\/v1/, "").match(/[a-z0-9]+/gi) ?? [];
  return {
    operationId: [String(method).toLowerCase(), ...path].join("_"),
    tags: [url.match(/^\/api\/(?:v1\/)?([\w-]+)/)?.[1] ?? "service"],
    security: config?.public ? [] : ANY_CALLER,
    ...given,
    ...Object.fromEntries(request),
    response: Object.fromEntries(
      Object.entries(responses).map(([status, body]) => [status, describeResponse(body, components)]),
    ),
  };
}

/** Comes before the routes. The document itself is made when it is first asked for. */
export async function describeRoutes(app: App): Promise<void> {
  // Fastify would otherwise compile each response schema into a serializer.
  app.setSerializerCompiler(() => (body) => stringifyJson(body));
  const schemas: Components = {};
  await app.register(swagger, {
    convertConstToEnum: false,
    openapi: {
      openapi: "3.1.0",
      info: { title: "Harness Engine", version: VERSION },
      components: { securitySchemes: SECURITY_SCHEMES },
    },
    transform: ({ schema = {}, url, route }) => ({ url, schema: describeRoute(schema, route, schemas) }),
    transformObject(made) {
      const { openapiObject: document } = made as Extract<typeof made, { openapiObject: unknown }>;
      return Object.assign(document, { components: { ...document.components, schemas } });
    },
  });
}

// Checks every JSON answer of an engine in this process against the schema that its route declares.
import { deepStrictEqual } from "node:assert";
import { subscribe } from "node:diagnostics_channel";
import { z } from "zod";

/** Parsing drops the fields that a schema does not name, so an answer that has one differs from its parsed copy. */
export function answerFault(schema: z.ZodType, json: string): string | undefined {
  const answer = JSON.parse(json);
  const { data, error } = schema.safeParse(answer);
  if (error) return z.prettifyError(error);
  try {
    deepStrictEqual(answer, data);
  } catch (difference) {
    return `It has fields that are not declared. ${difference.message}`;
  }
}

subscribe("fastify.initialization", ({ fastify }) => {
  fastify.addHook("onSend", ({ method, routeOptions }, reply, payload, done) => {
    const declared = routeOptions.schema?.response?.[reply.statusCode];
    const schema = declared?.content?.["application/json"]?.schema ?? declared;
    const isJson = payload && !payload.pipe && !String(reply.getHeader("content-type")).startsWith("text/csv");
    const fault = schema instanceof z.ZodType && isJson && answerFault(schema, String(payload));
    // Thrown outside the request, it fails the test run even if no test looks at this answer.
    if (fault) {
      setImmediate(() => {
        throw new Error(`${method} ${routeOptions.url} broke its schema for ${reply.statusCode}:\n${fault}`);
      });
    }
    done();
  });
});

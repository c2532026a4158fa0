import { z } from "zod";
import { bareHost, isLoopback } from "../../network/proxy-routes.ts";
import type { Connections } from "../../services/connections/connections.ts";
import {
  callbackSchema,
  connectionViewSchema,
  connectOutcomeSchema,
  connectSchema,
  revocationSchema,
} from "../../services/connections/schemas.ts";
import { pageSchema } from "../../services/paging.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { pageQuery } from "./requests.ts";

const PATH = "/api/connections";
const params = z.object({ server_id: z.string() });

const SCHEMAS = {
  list: {
    summary: "List your connections to MCP servers",
    querystring: pageQuery,
    response: answers(pageSchema(connectionViewSchema)),
  },
  connect: {
    summary: "Connect your account, or allow an agent to use it",
    body: connectSchema,
    response: answers(connectOutcomeSchema),
  },
  finish: {
    summary: "Finish a consent, with the query that the authorization server sent the browser back with",
    body: callbackSchema,
    response: answers(connectOutcomeSchema),
  },
  revoke: { summary: "Revoke a connection", params, response: answers(revocationSchema) },
  disallow: {
    summary: "Stop an agent from using a connection",
    params: params.extend({ agent_id: z.string() }),
    response: answers(connectionViewSchema),
  },
};

/** The Host header is the client's to choose, so a browser is sent back to it only if it is this machine. */
function loopbackOrigin(host: string): string | undefined {
  const url = URL.parse(`http://${host}`);
  return url && isLoopback(bareHost(url.hostname), url.port) ? url.origin : undefined;
}

export function connectionRoutes(app: App, connections: Connections, publicUrl: string | undefined): void {
  app.get(PATH, { schema: SCHEMAS.list }, async ({ query, caller }) => success(await connections.list(caller, query)));

  app.post(PATH, { schema: SCHEMAS.connect }, async ({ body, caller, host }) =>
    success(await connections.connect(caller, body, publicUrl ?? loopbackOrigin(host))),
  );

  app.post(`${PATH}/callback`, { schema: SCHEMAS.finish }, async ({ body, caller }) =>
    success(await connections.finish(caller, body)),
  );

  app.delete(`${PATH}/:server_id`, { schema: SCHEMAS.revoke }, async ({ params, caller }) =>
    success(await connections.revoke(caller, params.server_id)),
  );

  app.delete(`${PATH}/:server_id/agents/:agent_id`, { schema: SCHEMAS.disallow }, async ({ params, caller }) =>
    success(await connections.disallow(caller, params.server_id, params.agent_id)),
  );
}

// What every measured server talks to: a scripted model, an MCP server, a token issuer and a decision service.
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { FORMATS } from "./model-formats.mjs";

/**
 * @typedef {object} Script What the model does in every turn from now on.
 * @property {string[]} words The answer, a token each.
 * @property {number} [gap] Milliseconds between tokens.
 * @property {number} [toolCalls] Calls, one after another, before the answer.
 * @property {{ name: string, args: object }} [call] Which call. By default, one to the MCP server.
 */

const LOOKUP = {
  name: "lookup",
  description: "Looks a ticket up.",
  inputSchema: { type: "object", properties: { id: { type: "string" } } },
};

/** @type {(count: number) => string[]} */
export const wordsOf = (count) => Array.from({ length: count }, (_, index) => `w${index} `);

/** Keeps to the clock, so that a busy machine does not make the model slower and the server look better. */
function pace(response, frames, gap, ending) {
  const began = performance.now();
  let sent = 0;
  const timer = setInterval(() => {
    const due = Math.min(Math.round((performance.now() - began) / gap), frames.length);
    for (; sent < due; sent += 1) response.write(frames[sent]);
    if (sent < frames.length && !response.destroyed) return;
    clearInterval(timer);
    response.end(ending);
  }, gap);
}

export async function startSurroundings() {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const keys = [{ ...publicKey.export({ format: "jwk" }), kid: "key", alg: "RS256" }];
  const state = {
    /** @type {Script} */ script: { words: [] },
    tools: [LOOKUP],
    toolText: "Open.",
    toolCalls: 0,
    decisions: 0,
    /** @type {((body: object) => void) | undefined} */ onModelRequest: undefined,
  };
  let serial = 0;

  function answerAsModel(format, body, response) {
    state.onModelRequest?.(body);
    const { words, gap, toolCalls = 0, call } = state.script;
    const id = `reply_${++serial}`;
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (toolCalls > 0 && format.resultsThisTurn(body) < toolCalls) {
      const lookup = { name: format.toolNames(body).find((name) => name.endsWith("lookup")), args: { id: "T-1" } };
      return response.end(format.call(id, call ?? lookup));
    }
    const frames = words.map((word) => format.text(id, word));
    response.write(format.opening(id));
    if (gap) return pace(response, frames, gap, format.closing(id));
    for (const frame of frames) response.write(frame);
    response.end(format.closing(id));
  }

  const mcpMethods = {
    initialize: ({ protocolVersion }) => {
      return { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "tickets", version: "1" } };
    },
    "tools/list": () => ({ tools: state.tools }),
    "tools/call": () => {
      state.toolCalls += 1;
      return { content: [{ type: "text", text: state.toolText }] };
    },
  };

  function answerAsMcpServer({ id, method, params }) {
    const result = mcpMethods[method]?.(params);
    return { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "Method not found" } }) };
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const send = (body) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    const [path] = request.url.split("?");
    if (path === "/keys") return send({ keys });
    if (request.method !== "POST") return response.writeHead(405).end();
    const body = await json(request);
    if (FORMATS[path]) return answerAsModel(FORMATS[path], body, response);
    if (path === "/api/authz/v1/decisions") {
      state.decisions += 1;
      return send({ decision: "ALLOW" });
    }
    if (path.endsWith("/batch")) return send({ results: body.ids.map((id) => ({ id, decision: "ALLOW" })) });
    if (path !== "/mcp") return response.writeHead(404).end();
    return body.id === undefined ? response.writeHead(202).end() : send(answerAsMcpServer(body));
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  return Object.assign(state, {
    url,
    /** @type {(subject: string, more?: object) => string} */
    token(subject, more = {}) {
      const now = Math.floor(Date.now() / 1000);
      const claims = { iss: url, aud: "caipe-platform", sub: subject, iat: now, exp: now + 86_400, ...more };
      const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
      const signed = `${encode({ alg: "RS256", kid: "key" })}.${encode(claims)}`;
      return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  });
}

/** @typedef {Awaited<ReturnType<typeof startSurroundings>>} Surroundings */

// The Messages API as the child processes see it: on loopback, and served by the turn that a child is working on.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { z } from "zod";

const PING_MS = 10_000;

export type Block = { type: "text"; text: string } | { type: "tool_use"; id: string; name: string; input: object };

/** Answers a model request, given the system prompt that the child built. */
type Answerer = (system: string) => Promise<Block[]>;

export interface Endpoint {
  url: string;
  /** Whoever shows a token here is answered by its answerer. It is all that a child holds in place of a key. */
  answerers: Map<string, Answerer>;
  close(): Promise<void>;
}

const requestSchema = z.object({ model: z.string(), system: z.array(z.object({ text: z.string() })) });

export function newToken(): string {
  return randomBytes(24).toString("base64url");
}

async function answer(request: IncomingMessage, response: ServerResponse, answerer: Answerer): Promise<void> {
  const { model, system } = requestSchema.parse(await json(request));
  const send = (type: string, fields: object = {}): boolean =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  // The engine counts tokens and condenses history. A child that saw the real counts would start to do so too.
  const usage = { input_tokens: 0, output_tokens: 0 };
  response.writeHead(200, { "content-type": "text/event-stream" });
  send("message_start", { message: { id: `msg_${newToken()}`, role: "assistant", model, content: [], usage } });
  const pings = setInterval(() => send("ping"), PING_MS);
  const blocks = await answerer(system.map(({ text }) => text).join("\n\n")).finally(() => clearInterval(pings));
  for (const [index, block] of blocks.entries()) {
    const [start, delta] =
      block.type === "text"
        ? [{ text: "" }, { type: "text_delta", text: block.text }]
        : [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(block.input) }];
    send("content_block_start", { index, content_block: { ...block, ...start } });
    send("content_block_delta", { index, delta });
    send("content_block_stop", { index });
  }
  const stopReason = blocks.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn";
  send("message_delta", { delta: { stop_reason: stopReason }, usage });
  send("message_stop");
  response.end();
}

export async function openEndpoint(): Promise<Endpoint> {
  const answerers = new Map<string, Answerer>();
  const server = createServer((request, response) => {
    const answerer = answerers.get(String(request.headers["x-api-key"]));
    if (!answerer) response.writeHead(401).end();
    else if (request.url?.split("?")[0] !== "/v1/messages") response.writeHead(404).end();
    else answer(request, response, answerer).catch(() => response.destroy());
  });
  // A child that does not retry must never write to a connection that is being closed for idleness.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    answerers,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

// What a program talks to, beside the surroundings: a model that can take its time or not stream, and an HTTPS site.
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { generate } from "selfsigned";
import { FORMATS } from "./model-formats.mjs";
import { wordsOf } from "./surroundings.mjs";

const WORDS = wordsOf(100);
const format = FORMATS["/v1/chat/completions"];

/** @type {(id: string, text: string | null, name: string, args?: object) => string} A reply that is not streamed. */
function completion(id, text, name, args) {
  const call = { id, type: "function", function: { name, arguments: JSON.stringify(args) } };
  const message = { role: "assistant", content: text, tool_calls: args && [call] };
  const choices = [{ index: 0, message, finish_reason: args ? "tool_calls" : "stop" }];
  const usage = { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 };
  const created = Math.floor(Date.now() / 1000);
  return JSON.stringify({
    id: `chatcmpl-${id}`,
    object: "chat.completion",
    created,
    model: "example-model",
    choices,
    usage,
  });
}

export async function startProgramWorld() {
  const extensions = [{ name: "subjectAltName", altNames: [{ type: 2, value: "localhost" }] }];
  const options = { keyType: "ec", algorithm: "sha256", extensions };
  const { private: key, cert } = await generate([{ name: "commonName", value: "Site" }], options);
  const folder = mkdtempSync(join(tmpdir(), "harness-engine-bench-"));
  const world = {
    /** How long the model takes, in milliseconds. */
    delay: 0,
    /** @type {((step: number) => { text: string | null, args: object }) | undefined} Makes the model call a tool. */
    callAt: undefined,
    /** How many requests have reached the model and the site. */
    requests: 0,
    authority: join(folder, "ca.pem"),
  };
  writeFileSync(world.authority, cert);

  const model = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const { stream, messages, tools } = await json(request);
    // As long as a provider's, and as random.
    const id = `call_${crypto.randomUUID().replaceAll("-", "").slice(0, 24)}`;
    world.requests++;
    if (world.delay) await sleep(world.delay);
    response.writeHead(200, { "content-type": stream ? "text/event-stream" : "application/json" });
    const { text = WORDS.join(""), args } = world.callAt?.((messages.length - 1) / 2) ?? {};
    if (!stream) return response.end(completion(id, text, tools[0].function.name, args));
    response.write(format.opening(id));
    for (const word of WORDS) response.write(format.text(id, word));
    response.end(format.closing(id));
  });
  const site = createSecureServer({ key, cert, keepAliveTimeout: 60_000 }, async (request, response) => {
    await buffer(request);
    world.requests++;
    response.end(WORDS.join(""));
  });
  for (const server of [model, site]) await once(server.listen(0, "127.0.0.1"), "listening");

  return Object.assign(world, {
    modelUrl: `http://127.0.0.1:${model.address().port}/v1`,
    host: `localhost:${site.address().port}`,
    close() {
      for (const server of [model, site]) server.close().closeAllConnections();
      rmSync(folder, { recursive: true });
    },
  });
}

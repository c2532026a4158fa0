// The least that a Node.js server can do for a streamed answer: no caller, agent, history or store.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { json } from "node:stream/consumers";
import { createParser } from "eventsource-parser";

const { HOST, PORT, OPENAI_BASE_URL } = process.env;

async function relay(incoming, response) {
  if (incoming.method === "GET") return response.end();
  const messages = [{ role: "user", content: (await json(incoming)).message }];
  const call = request(`${OPENAI_BASE_URL}/chat/completions`, { method: "POST" });
  const [answer] = await once(call.end(JSON.stringify({ model: "example-model", stream: true, messages })), "response");
  let frames = "";
  const parser = createParser({
    onEvent({ data }) {
      const text = data !== "[DONE]" && JSON.parse(data).choices[0]?.delta.content;
      if (text) frames += `event: content\ndata: ${JSON.stringify({ text, namespace: [] })}\n\n`;
    },
  });
  response.writeHead(200, { "content-type": "text/event-stream" });
  answer.setEncoding("utf8").on("data", (part) => {
    parser.feed(part);
    if (frames) response.write(frames);
    frames = "";
  });
  answer.on("end", () => response.end("event: done\ndata: {}\n\n"));
}

createServer(relay).listen({ host: HOST, port: Number(PORT), backlog: 4096 });

// What notifications are posted to.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

export async function startReceiver() {
  const server = createServer(async (request, response) => {
    const raw = await text(request).catch(() => undefined);
    if (raw === undefined) return;
    const received = { path: request.url, headers: request.headers, raw, body: JSON.parse(raw) };
    receiver.requests.push(received);
    const { status = 200, headers = {} } = (await receiver.answer?.(received)) ?? {};
    response.writeHead(status, headers).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${server.address().port}`;
  const receiver = {
    host,
    url: `http://${host}`,
    requests: [],
    /** Gives `{ status, headers }` for a request. By default each is answered 200. */
    answer: undefined,
    at: (path: string) => receiver.requests.filter((request) => request.path === path),
    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
  return receiver;
}

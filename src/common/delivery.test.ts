import { once } from "node:events";
import { createServer } from "node:http";
import { Duplex } from "node:stream";
import { expect, test } from "vitest";
import { watchDelivery } from "./delivery.ts";

test.each([true, false])("an answer is delivered only if its connection is whole: %s", async (isWhole) => {
  const connection = new Duplex({ read() {}, write: (_bytes, _encoding, done) => done() });
  const server = createServer();
  server.emit("connection", connection);
  connection.push("GET / HTTP/1.1\r\nHost: here\r\n\r\n");
  const [, response] = await once(server, "request");
  const isDelivered = watchDelivery(response);
  if (!isWhole) connection.destroy();
  await once(response.end("Paid"), "close");
  expect([response.writableFinished, isDelivered()]).toEqual([true, isWhole]);
});

import { hash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { expect, it, onTestFinished } from "vitest";
import { Peer, ProtocolError } from "./peer.ts";

async function connected() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const socket = connect(server.address().port, "127.0.0.1");
  const [accepted] = await once(server, "connection");
  server.close();
  const near = new Peer(socket, {}, 4096);
  const far = new Peer(accepted, { ping: () => "pong" }, 4096);
  onTestFinished(() => near.close(new Error("The test is over")));
  return { near, far, socket };
}

it("carries bytes unchanged in both directions, on many channels at once", async () => {
  const { near, far } = await connected();
  far.channels.accept("echo", (stream) => stream.pipe(stream));
  await Promise.all(
    [0, 1, 70_000, 3_000_000].map(async (size) => {
      const sent = randomBytes(size);
      const echoed = await buffer(near.channels.open("echo").end(sent));
      expect(hash("sha256", echoed)).toBe(hash("sha256", sent));
    }),
  );
});

it("holds a writer back while nobody reads its channel, and lets calls pass", async () => {
  const { near, far } = await connected();
  const accepted = new Promise((resolve) => far.channels.accept("sink", resolve));
  const pieces = Array.from({ length: 20_000 }, () => Buffer.alloc(200));
  const sending = pipeline(Readable.from(pieces), near.channels.open("sink"));
  const stream = await accepted;
  for (let round = 0; round < 20; round++) expect(await near.call("ping")).toBe("pong");
  expect(stream.readableLength).toBeLessThan(700_000);
  expect((await buffer(stream.end())).length).toBe(4_000_000);
  await sending;
});

it("breaks a channel that nobody accepts, that the other end destroys, or whose connection is lost", async () => {
  const { near, far } = await connected();
  far.channels.accept("rude", (stream) => stream.destroy());
  far.channels.accept("silent", () => {});
  await expect(text(near.channels.open("unknown"))).rejects.toThrow("Premature close");
  await expect(text(near.channels.open("rude"))).rejects.toThrow("Premature close");
  const waiting = text(near.channels.open("silent"));
  far.close(new Error("Gone"));
  await expect(waiting).rejects.toThrow("Premature close");
});

it("closes the connection of an end that sends past the window", async () => {
  const { far, socket } = await connected();
  far.channels.accept("sink", () => {});
  socket.write('{"channel":1,"opens":"sink"}\n');
  for (let frame = 0; frame < 10; frame++) socket.write(`{"channel":1,"bytes":100000}\n${"x".repeat(100_000)}`);
  expect(await far.closed).toBeInstanceOf(ProtocolError);
});

import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { isSecluded } from "../../src/sandboxes/worker/seclusion.ts";

async function startOutside() {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { server, address: { host: "127.0.0.1", port: server.address().port } };
}

test("a pod that goes on reaching the outside is not secluded", async () => {
  const { address } = await startOutside();
  expect(await isSecluded(address, 300)).toBe(false);
});

test("a pod that is starved of CPU does not take its own delay for silence", async () => {
  const { address } = await startOutside();
  const verdict = isSecluded(address, 0);
  process.nextTick(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100));
  expect(await verdict).toBe(false);
});

test("a policy that comes late is waited for", async () => {
  const { server, address } = await startOutside();
  server.once("connection", () => server.close());
  expect(await isSecluded(address, 60_000)).toBe(true);
});

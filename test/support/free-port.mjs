import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

const HOST = "127.0.0.1";
/** Below the ports that the kernel picks for `listen(0)` and for outgoing connections, which start at 32768 or higher. */
const [FIRST_PORT, LAST_PORT] = [20_000, 26_999];

/**
 * For a program that has to be told its port, or a server that stops during a test. No other test takes the port until
 * this process ends, even while nothing listens on it: a UDP socket of the same number is the lock between processes.
 * @type {() => Promise<number>}
 */
export async function freePort() {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(FIRST_PORT, LAST_PORT + 1);
    const lock = createSocket("udp4").unref();
    try {
      await once(lock.bind(port, HOST), "listening");
      const server = createServer().listen(port, HOST);
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch (error) {
      lock.close();
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EADDRINUSE" || attempt === 100) throw error;
    }
  }
}

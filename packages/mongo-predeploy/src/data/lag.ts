import type { MongoClient } from "mongodb";
import { type Hello, hello } from "../state/cluster.ts";
import { connectToMembers } from "../state/members.ts";

const sampleMilliseconds = 1000;

/**
 * Watches how far the slowest secondary is behind. It asks each member, since the primary's own figure is the
 * majority's, which hides one stalled secondary of two, and `replSetGetStatus` needs more than `readWrite`.
 */
export class LagWatch {
  /** Zero until there is a reading. A member that does not answer is down, not behind. */
  milliseconds = 0;
  readonly #members: MongoClient[];
  #timer?: NodeJS.Timeout;
  #newestWrite = 0;

  constructor(client: MongoClient, server: Hello) {
    this.#members = [...connectToMembers(client, server).values()]; // `hello` needs no login.
    this.#schedule();
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await Promise.all(this.#members.splice(0).map((member) => member.close()));
  }

  #schedule(): void {
    if (this.#members.length > 0) this.#timer = setTimeout(() => this.#sample(), sampleMilliseconds).unref();
  }

  async #sample(): Promise<void> {
    const answers = await Promise.all(this.#members.map((member) => hello(member.db()).catch(() => undefined)));
    const writes = answers.flatMap((answer) => answer?.lastWrite?.lastWriteDate.getTime() ?? []);
    // Against the previous sample, or the first write after an idle spell would look like lag.
    this.milliseconds = Math.max(0, this.#newestWrite - Math.min(...writes));
    this.#newestWrite = Math.max(0, ...writes);
    this.#schedule();
  }
}

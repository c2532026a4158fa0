// Clients that write and read names through whichever pods are ready, and check every answer.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

const clients = 4;

export class Traffic {
  requests = 0;
  /** What each user has to look like, by `_id`. */
  expected;
  #pods = [];
  #running = true;
  #clients;

  constructor(expected) {
    this.expected = expected;
  }

  start() {
    this.#clients = Array.from({ length: clients }, (_, client) => this.#run(client));
  }

  add(url) {
    this.#pods.push({ url, open: 0 });
  }

  /** Sends the pod no more requests, and waits for those that it has. */
  async remove(url) {
    const pod = this.#pods.find((each) => each.url === url);
    this.#pods = this.#pods.filter((each) => each !== pod);
    while (pod.open > 0) await sleep(5);
  }

  async pass(requests) {
    for (const end = this.requests + requests; this.requests < end; ) await sleep(5);
  }

  async stop() {
    this.#running = false;
    await Promise.all(this.#clients);
  }

  /** Each client has users of its own, so it knows what every answer has to be. One write in ten makes a new user. */
  async #run(client) {
    const own = [...this.expected.keys()].filter((id) => id % clients === client);
    for (let turn = 1; this.#running; turn++) {
      if (turn % 10 === 0) own.push(own.at(-1) + clients);
      const id = turn % 10 === 0 ? own.at(-1) : own[(turn * 37) % own.length];
      const user = { name: `Name ${id}.${turn}`, writes: (this.expected.get(id)?.writes ?? 0) + 1 };
      this.expected.set(id, user);
      await this.#check(id, turn, { method: "PUT", body: user.name });
      await this.#check(id, turn + 1);
      await this.#check(own[(turn * 53) % own.length], turn);
      await sleep(5);
    }
  }

  async #check(id, turn, request = {}) {
    const pod = this.#pods[turn % this.#pods.length];
    pod.open++;
    const answer = await (await fetch(`${pod.url}/${id}`, request)).json();
    pod.open--;
    this.requests++;
    assert.deepEqual(answer, this.expected.get(id));
  }
}

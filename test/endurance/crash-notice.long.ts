// npm run crash-notice -- [--runs N] [--faults N]. It measures time, so it wants a machine that is otherwise idle.
import { expect, onTestFinished, test } from "vitest";
import { startMongo } from "../support/mongod.ts";
import { startStack, uniqueId } from "../support/stack.ts";
import { options } from "./support.ts";

const { runs = 50, faults = 5 } = options;

test("the clients of a replica that is killed are told within 6 s", async () => {
  const mongo = await startMongo("three-members");
  const stack = await startStack({ MONGODB_URI: mongo.uri });
  onTestFinished(() => stack.close().then(mongo.stop));
  stack.model.reply = { chunks: ["a", "b"], holdAfter: 1 };
  const { agent_id } = await stack.addAgent();
  const survivor = await stack.spawn();

  const seconds = [];
  for (let fault = 0; fault < faults; fault++) {
    const doomed = await stack.spawn();
    async function follow() {
      const { runId } = await doomed.alice.openChat({ agent_id, conversation_id: uniqueId("chat"), message: "Go." });
      return survivor.alice.openRun(runId);
    }
    const streams = await Promise.all(Array.from({ length: runs }, follow));
    await stack.until(() => streams.every((stream) => stream.text() === "a"));
    const killedAt = performance.now();
    await doomed.kill();
    await Promise.all(streams.map(({ ended }) => ended));
    seconds.push(Math.round(performance.now() - killedAt) / 1000);
    for (const { frames } of streams) expect(frames.at(-1).data.code).toBe("thread_durability_uncertain");
  }
  console.log({ runs, secondsUntilTheLastWasTold: seconds });
  expect(Math.max(...seconds)).toBeLessThan(6);
});

import { expect } from "vitest";
import { deferred } from "../../src/common/deferred.ts";

/** Steers a run twice: while its model asks for a tool, and while it answers. `stack.model` must be the agent's. */
export async function expectSteerable({ model, until }, client, target) {
  const holds = [deferred(), deferred()];
  const [first, second] = holds.map(({ promise }) => ({ holdAfter: 0, release: promise }));
  const before = model.requests.length;
  model.script({ ...first, calls: [{ name: "ls", args: {} }] }, { ...second, chunks: ["A"] }, { chunks: ["B"] });
  const stream = await client.openChat({ ...target, message: "Go." });
  for (const [step, hold] of holds.entries()) {
    await until(() => model.requests.length > before + step);
    const { body } = await client.post("/api/v1/runs", { ...target, message: `Steer ${step}`, on_conflict: "steer" });
    expect(body.data).toMatchObject({ run_id: stream.runId, steered: true });
    hold.resolve();
  }
  await stream.ended;
  expect([stream.text(), stream.events().at(-1)]).toEqual(["AB", "done"]);
  expect(model.requests.slice(before).map(({ messages }) => messages.at(-1).text)).toEqual([
    "Go.",
    "Steer 0",
    "Steer 1",
  ]);
}

// The engine does not hear how a rehearsal went, so a broken one would only be slow.
import { expect, onTestFinished, test } from "vitest";
import { localHarnesses } from "../../src/harnesses/built-in.ts";
import { rehearse } from "../../src/sandboxes/worker/rehearsal.ts";

const children = () => process.getActiveResourcesInfo().filter((kind) => kind === "ProcessWrap");

/** Rehearses the harness, and gives what it asked of each turn. */
async function watch(id, signal?, { beforeTurn, afterTurn } = {}) {
  const harness = localHarnesses({ warmChildren: 1 }).find((each) => each.id === id);
  onTestFinished(() => harness.close());
  await harness.load();
  const turns = [];
  async function drive(turn) {
    const asked = [];
    turns.push(asked);
    const noted = (name) => (given) => asked.push(name) && turn[name](given);
    beforeTurn?.();
    await harness.drive({ ...turn, callModel: noted("callModel"), toolResult: noted("toolResult") });
    afterTurn?.();
  }
  await rehearse({ ...harness, drive }, signal);
  return turns;
}

test.each(["deepagents", "strands", "openai_agents"])("%s rehearses whole turns, tool call and all", async (id) => {
  const turns = await watch(id);
  expect(turns).toEqual([...Array(50).fill(["callModel", "toolResult", "callModel"]), ["callModel"]]);
});

test("Claude rehearses up to the model, and keeps no process", async () => {
  expect(await watch("claude_agent_sdk")).toEqual([["callModel"]]);
  await expect.poll(children).toEqual([]);
});

test("a rehearsal makes way for a real turn", async () => {
  const real = new AbortController();
  expect(await watch("strands", real.signal, { afterTurn: () => real.abort() })).toHaveLength(1);
});

test("Claude's process is not left to start beside a real turn's", async () => {
  const real = new AbortController();
  // The process is there by the next tick, and cannot yet have asked for anything.
  const beforeTurn = () => setImmediate(() => real.abort());
  expect(await watch("claude_agent_sdk", real.signal, { beforeTurn })).toEqual([[]]);
  await expect.poll(children).toEqual([]);
});

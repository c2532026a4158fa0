// The checker that judges the workloads must itself be able to fail, in each of its ways.
import { expect, test } from "vitest";
import { violations } from "../support/workload/checker.ts";

function sound() {
  const run = (id, text) => {
    const events = () => [
      { id: 1, event: "run.started", data: {} },
      { id: 2, event: "content.delta", data: { text } },
      { id: 3, event: "run.completed", data: {} },
    ];
    return { id, live: events(), replay: events() };
  };
  const [first, second] = [run("r1", "[asked:a answered:] end:a;"), run("r2", "[asked:a,b answered:a] end:b;")];
  const turns = [
    { id: "a", runs: [first] },
    { id: "b", runs: [second] },
  ];
  const seen = {
    conversations: [{ id: "c", turns }],
    approvals: new Map([["p", 1]]),
    calls: [{ tool: "pay", id: "p", at: 2 }],
  };
  const say = (text) => [second.live, second.replay].map((events) => Object.assign(events[1].data, { text }));
  return { seen, first, say };
}

test.each([
  [undefined, () => {}],
  ["Call made twice: p", ({ seen }) => seen.calls.push(seen.calls[0])],
  ["Call without approval: p", ({ seen }) => seen.approvals.set("p", 3)],
  ["Done turn lost: a, by b", ({ say }) => say("[asked:a,b answered:] end:b;")],
  ["Message lost: a, by b", ({ say }) => say("[asked:b answered:a] end:b;")],
  ["Done without its answer: b", ({ say }) => say("[asked:a,b answered:a] end:")],
  ["Event 2 changed: r1", ({ first }) => Object.assign(first.replay[1].data, { text: "Other." })],
  ["Events out of order: r1", ({ first }) => first.live.unshift(first.live[0])],
  ["Events missing: r1", ({ first }) => first.live.shift() && first.replay.shift()],
  ["Events after the end, or no end: r1", ({ first }) => first.live.pop()],
  ["Next turn refused: c", ({ seen }) => Object.assign(seen.conversations[0], { complaint: "Next turn refused" })],
])("it reports %s", (violation, spoil) => {
  const parts = sound();
  spoil(parts);
  expect(violations(parts.seen)).toEqual(violation ? [violation] : []);
});

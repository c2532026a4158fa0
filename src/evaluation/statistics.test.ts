import { expect, test } from "vitest";
import { Scoreboard } from "./report.ts";
import { passRate, pValue } from "./statistics.ts";

/** Mulberry32. */
function seeded(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** How often the report calls any variant different from the first. `chances` gives a case's chance on each variant. */
function shareCalledDifferent({ cases, repeats, chances, rounds }) {
  const random = seeded(22);
  const variants = chances(random).map(() => ({ label: "", agent: { harness: {} } }));
  let different = 0;
  for (let round = 0; round < rounds; round++) {
    const board = new Scoreboard(variants, cases);
    for (let at = 0; at < cases; at++) {
      for (const [variant, chance] of chances(random).entries()) {
        for (let repeat = 0; repeat < repeats; repeat++) {
          const status = random() < chance ? "passed" : "failed";
          board.add(at, { variant, status, unanswered: [], usage: {}, duration_ms: 0 });
        }
      }
    }
    if (board.report({ isFinal: true }).some(({ difference }) => difference?.could_be_chance === false)) different++;
  }
  return different / rounds;
}

const alike = (count) => (random) => Array(count).fill(random());

test.each([
  ["100 coin tosses", { cases: 100, repeats: 1, chances: () => [0.5, 0.5] }],
  ["30 cases of unequal difficulty, 5 times", { cases: 30, repeats: 5, chances: alike(2) }],
  ["one case, 20 times", { cases: 1, repeats: 20, chances: alike(2) }],
  ["four variants", { cases: 50, repeats: 2, chances: alike(4) }],
])("identical variants are called different at most once in twenty: %s", (_name, design) => {
  const share = shareCalledDifferent({ ...design, rounds: 1000 });
  expect(share).toBeLessThanOrEqual(0.05);
  expect(share).toBeGreaterThan(0);
});

test("a fall from 90% to 70% over 100 cases is found nine times in ten", () => {
  expect(
    shareCalledDifferent({ cases: 100, repeats: 1, chances: () => [0.9, 0.7], rounds: 4000 }),
  ).toBeGreaterThanOrEqual(0.9);
});

const scores = (passed, count, trials = 1) => Array(count).fill({ passed, trials });

test("it agrees with McNemar's and Fisher's exact tests", () => {
  // One case got better and nine worse: twice (1 + 10) / 1024.
  expect(pValue([...scores(0, 1), ...scores(1, 29)], [...scores(1, 21), ...scores(0, 9)])).toBeCloseTo(22 / 1024, 10);
  // The lady who tasted tea, with three of four right: twice 17 / 70.
  expect(pValue(scores(3, 1, 4), scores(1, 1, 4))).toBeCloseTo(34 / 70, 10);
  expect(pValue(scores(1, 5000), scores(0, 5000))).toBeLessThan(1e-15);
  expect(pValue(scores(1, 10), scores(1, 10))).toBe(1);
});

test("the interval is Wilson's, and repeats that agree do not narrow it", () => {
  const once = passRate([...scores(1, 90), ...scores(0, 10)]);
  expect(once.interval).toEqual([expect.closeTo(0.8256, 3), expect.closeTo(0.9448, 3)]);
  expect(passRate([...scores(5, 90, 5), ...scores(0, 10, 5)])).toEqual(once);
});

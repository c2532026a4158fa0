// A few points of a program's kill matrix, in one kill. `npm run kill-matrix` has them all, on both stores.
import { expect, test } from "vitest";
import { describeBubblewrap } from "../sandboxes/support.ts";
import { outcomeOf, runsOf, violations } from "../support/workload/checker.ts";
import { startProgramMatrix } from "../support/workload/program-kill-matrix.ts";

describeBubblewrap("promise 14", () =>
  test("nothing leaves a sandbox twice, or without its approval, when the engine is killed", async () => {
    const { seen, malformedHistories, killAt } = await startProgramMatrix();
    expect(await killAt([13, 25, 35])).toBe(3);
    expect([violations(seen), malformedHistories]).toEqual([[], []]);
    expect(runsOf(seen).map(outcomeOf)).toContain("thread_durability_uncertain");
    expect(seen.calls.map(({ tool }) => tool)).toContain("pay");
  }),
);

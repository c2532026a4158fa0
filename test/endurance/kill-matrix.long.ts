// npm run kill-matrix
import { expect, onTestFinished, test, vi } from "vitest";
import { Equipment } from "../../src/runtime/equipment.ts";
import { Serving } from "../../src/runtime/programs/serving.ts";
import { describeBubblewrap } from "../sandboxes/support.ts";
import { describeStores } from "../support/stack.ts";
import { outcomeOf, runsOf, tally, violations } from "../support/workload/checker.ts";
import { describeKillMatrix } from "../support/workload/kill-matrix.ts";
import { startProgramMatrix } from "../support/workload/program-kill-matrix.ts";

/** Each conversation has a worker and a program, so only a few share a kill. */
const AT_ONCE = 8;

describeKillMatrix(1);

describeBubblewrap("A program", () => {
  describeStores("killed at each write", (storeEnv) =>
    test("promise 14 holds at every point", async () => {
      const { seen, malformedHistories, killAt } = await startProgramMatrix(storeEnv());
      let points = 0;
      // Until a whole batch of conversations has ended before its points.
      for (let first = 1, reached = AT_ONCE; reached > 0; first += AT_ONCE) {
        reached = await killAt(Array.from({ length: AT_ONCE }, (_, index) => first + index));
        points += reached;
      }
      const outcomes = tally(runsOf(seen).map(outcomeOf));
      const calls = tally(seen.calls.map(({ tool, wire }) => `${tool} by ${wire}`));
      console.log({ points, outcomes, calls });
      expect([violations(seen), malformedHistories]).toEqual([[], []]);
      expect(Object.keys(calls)).toHaveLength(6);
      expect(outcomes.thread_durability_uncertain).toBeGreaterThan(20);
      expect(outcomes.program_diverged).toBeGreaterThan(3);
    }),
  );

  test("is found out by the checker, if the engine that takes over has no record and no gates", async () => {
    const { seen, killAt } = await startProgramMatrix();
    vi.spyOn(Serving.prototype, "records").mockReturnValue([]);
    vi.spyOn(Equipment.prototype, "gateOf").mockReturnValue(undefined);
    onTestFinished(() => void vi.restoreAllMocks());
    await killAt([15, 16, 19, 20]);
    const kinds = tally(violations(seen).map((violation) => violation.split(":")[0]));
    expect(Object.keys(kinds)).toEqual(["Call made on another path", "Call made twice", "Call without approval"]);
  });
});

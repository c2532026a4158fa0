import { expect, test } from "vitest";
import { runConformance } from "../../src/conformance/kit.ts";
import { IS_FULL, PROGRAMS } from "./support.ts";

const environment = { HARNESS_ENGINE_SANDBOX: "process", HARNESS_ENGINE_CODING_PREFIX: process.env.CODING_PREFIX };

test.runIf(IS_FULL).each(PROGRAMS)(
  "$id passes every case of the conformance kit",
  { timeout: 3_600_000 },
  async ({ id }) => {
    const { results } = await runConformance({ id, environment });
    expect(results.filter(({ status }) => status !== "passed")).toEqual([]);
  },
);

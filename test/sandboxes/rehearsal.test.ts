import { expect, test, vi } from "vitest";
import { localHarnesses } from "../../src/harnesses/built-in.ts";
import { rehearse } from "../../src/sandboxes/worker/rehearsal.ts";

const light = localHarnesses({ warmChildren: 0 }).filter(({ defaultLimit }) => !defaultLimit);

// The engine does not hear how a rehearsal went, so a broken one would only be slow.
test.each(light)("$id gets through a rehearsal, tool call and all", async (harness) => {
  const toolResult = vi.fn(async () => ({ text: "Done." }));
  await rehearse({ ...harness, drive: (turn) => harness.drive({ ...turn, toolResult }) });
  expect(toolResult).toHaveBeenCalled();
});
